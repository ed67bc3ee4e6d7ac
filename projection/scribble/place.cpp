#include "projection/scribble/place.hpp"

#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/printable.hpp"

namespace chanwatch::protocol {
namespace {

constexpr std::size_t context_bytes = 100;

std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string shown(std::string_view text) { return printable(absl::StrReplaceAll(std::string(text), {{"\t", " "}})); }

// What its line has before it.
std::string_view lead_of(const Place& place) {
  const std::size_t start = place.source->line_starts[place.position().line - 1];
  return std::string_view(place.source->text).substr(start, place.offset - start);
}

}  // namespace

std::shared_ptr<const Source> make_source(std::string path, std::string_view bytes) {
  Source source{std::move(path),
                absl::StrReplaceAll(absl::StripPrefix({bytes.data(), bytes.size()}, "\xef\xbb\xbf"),
                                    {{"\r\n", "\n"}, {"\r", "\n"}}),
                {0}};
  for (std::size_t at = 0; (at = source.text.find('\n', at)) != std::string::npos;) {
    source.line_starts.push_back(++at);
  }
  return std::make_shared<const Source>(std::move(source));
}

Position Place::position() const {
  const auto line = std::ranges::upper_bound(source->line_starts, offset) - source->line_starts.begin();
  return {source->path, static_cast<std::uint32_t>(line)};
}

std::string Place::text() const {
  return fmt::format("{}:{}:{}", source->path, position().line, width_of(lead_of(*this)) + 1);
}

std::string Place::excerpt(std::string_view label) const {
  const std::string_view lead = lead_of(*this);
  const std::string before = shown(lead.substr(lead.size() - std::min(lead.size(), context_bytes)));
  const std::string_view rest = std::string_view(source->text).substr(offset, context_bytes);
  return fmt::format("     --> {}\n{:5} | {}{}\n      | {}^{}{}\n", printable(text()), position().line, before,
                     shown(rest.substr(0, rest.find('\n'))), std::string(width_of(before), ' '),
                     label.empty() ? "" : " ", printable(label));
}

std::string IllFormed::describe() const {
  std::string text =
      fmt::format("{}: {}\n{}", run.empty() ? "ill-formed" : "unsafe", printable(reason), place.excerpt(""));
  for (const Remark& remark : related) {
    text += remark.place.excerpt(remark.text);
  }
  text += run.empty() ? "" : "      = a run that goes wrong:\n";
  for (std::size_t number = 0; const Remark& step : run) {
    text += fmt::format("{:10}. {} (line {})\n", ++number, printable(step.text), step.place.position().line);
  }
  return text;
}

void Effort::spend(std::size_t amount) {
  if (amount > left_) {
    throw Error(fmt::format("{}: the protocol is too large to {}", place_.text(), task_),
                "split it into protocols that run as separate sessions");
  }
  left_ -= amount;
}

}  // namespace chanwatch::protocol
