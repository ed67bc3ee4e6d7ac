#include "projection/synthesis/go_names.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <vector>

namespace chanwatch::protocol {
namespace {

bool is_keyword(std::string_view word) {
  static const std::set<std::string_view> keywords{
      "break",  "case",   "chan",   "const",     "continue", "default", "defer", "else",    "fallthrough",
      "for",    "func",   "go",     "goto",      "if",       "import",  "map",   "package", "range",
      "return", "select", "struct", "interface", "switch",   "type",    "var"};
  return keywords.contains(word);
}

}  // namespace

bool has_only(std::string_view text, std::string_view signs) {
  return std::ranges::all_of(text, [&](char letter) {
    return absl::ascii_isalnum(letter) || letter == '_' || signs.find(letter) != std::string_view::npos;
  });
}

std::string camel_case(std::string_view words) {
  std::string joined;
  for (std::string word : std::vector<std::string>(absl::StrSplit(
           absl::StrReplaceAll(std::string(words), {{"'", "_prime"}}), absl::ByAnyChar("_.-~"), absl::SkipEmpty()))) {
    word.front() = absl::ascii_toupper(word.front());
    joined += word;
  }
  return joined;
}

std::string GoScope::unique(const std::string& wanted) {
  std::string name = wanted;
  while (is_keyword(name) || !taken_.insert(name).second) {
    name = wanted + (absl::ascii_isdigit(wanted.back()) ? "_" : "") + std::to_string(++clashes_[wanted] + 1);
  }
  return name;
}

std::string GoScope::exported(std::string_view words) {
  const std::string name = camel_case(words);
  return unique(name.empty() || absl::ascii_isdigit(name.front()) ? "M" + name : name);
}

std::string GoScope::unexported(std::string_view words) {
  std::string name = camel_case(words);
  if (name.empty() || absl::ascii_isdigit(name.front())) {
    return unique("v" + name);
  }
  name.front() = absl::ascii_tolower(name.front());
  return unique(name);
}

bool is_go_package_name(const std::string& name) {
  return !name.empty() && absl::ascii_isalpha(name.front()) && has_only(name, "") && !is_keyword(name) &&
         name != "main" && name != "init" && name != "documentation";
}

std::string go_package_for(std::string_view protocol_name) {
  const std::string name = absl::AsciiStrToLower(camel_case(protocol_name));
  return is_go_package_name(name) ? name : "protocol" + name;
}

}  // namespace chanwatch::protocol
