#include "base/source_text.hpp"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/printable.hpp"

namespace chanwatch::lex {
namespace {

// What its line has before the offset.
std::string_view lead_of(std::string_view text, std::size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return before.substr(before.rfind('\n') + 1);
}

std::string shown(std::string_view text) { return printable(absl::StrReplaceAll(std::string(text), {{"\t", " "}})); }

}  // namespace

std::string_view without_byte_order_mark(std::string_view bytes) {
  return bytes.substr(bytes.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

std::string normalised(std::string_view bytes) {
  const std::string_view text = without_byte_order_mark(bytes);
  return absl::StrReplaceAll({text.data(), text.size()}, {{"\r\n", "\n"}, {"\r", "\n"}});
}

std::size_t width_of(std::string_view text) { return std::ranges::count_if(text, starts_character); }

std::size_t column_of(std::string_view text, std::size_t offset) { return width_of(lead_of(text, offset)) + 1; }

std::string line_with_caret(std::string_view text, std::size_t offset, std::uint32_t line) {
  constexpr std::size_t context_bytes = 100;
  const std::string_view lead = lead_of(text, offset);
  const std::string before = shown(lead.substr(lead.size() - std::min(lead.size(), context_bytes)));
  const std::string_view after = text.substr(offset, context_bytes);
  return fmt::format("{:5} | {}{}\n      | {}^", line, before, shown(after.substr(0, after.find('\n'))),
                     std::string(width_of(before), ' '));
}

}  // namespace chanwatch::lex
