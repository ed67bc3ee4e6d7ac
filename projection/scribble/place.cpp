#include "projection/scribble/place.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/printable.hpp"
#include "base/source_text.hpp"

namespace chanwatch::protocol {

std::shared_ptr<const Source> make_source(std::string path, std::string_view bytes) {
  Source source{std::move(path), lex::normalised(bytes), {0}};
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
  return fmt::format("{}:{}:{}", source->path, position().line, lex::column_of(source->text, offset));
}

std::string Place::excerpt(std::string_view label) const {
  return fmt::format("     --> {}\n{}{}{}\n", printable(text()),
                     lex::line_with_caret(source->text, offset, position().line), label.empty() ? "" : " ",
                     printable(label));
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
