#include "projection/protocol/go_names.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>

#include "projection/protocol/library.hpp"

namespace chanwatch::protocol {
namespace {

bool is_keyword(std::string_view word) {
  static const std::set<std::string_view> keywords{
      "break",  "case",   "chan",   "const",     "continue", "default", "defer", "else",    "fallthrough",
      "for",    "func",   "go",     "goto",      "if",       "import",  "map",   "package", "range",
      "return", "select", "struct", "interface", "switch",   "type",    "var"};
  return keywords.contains(word);
}

bool has_only(std::string_view text, std::string_view signs) {
  return std::ranges::all_of(text, [&](char letter) {
    return absl::ascii_isalnum(letter) || letter == '_' || signs.find(letter) != std::string_view::npos;
  });
}

std::string_view counterpart_of(std::string_view java) {
  static const std::map<std::string_view, std::string_view> types{
      {"String", "string"}, {"Integer", "int"},  {"Long", "int64"},     {"Short", "int16"},   {"Byte", "byte"},
      {"Boolean", "bool"},  {"boolean", "bool"}, {"Double", "float64"}, {"Float", "float32"}, {"Character", "rune"}};
  const auto known = types.find(java.starts_with("java.lang.") ? java.substr(java.rfind('.') + 1) : java);
  return known != types.end() ? known->second : built_in_type(java);
}

}  // namespace

std::string camel_case(std::string_view words) {
  std::string joined;
  for (std::string word :
       std::vector<std::string>(absl::StrSplit(std::string(words), absl::ByAnyChar("_."), absl::SkipEmpty()))) {
    word.front() = absl::ascii_toupper(word.front());
    joined += word;
  }
  return joined;
}

std::string GoScope::unique(const std::string& wanted) {
  std::string name = wanted;
  for (std::size_t number = 2; is_keyword(name) || !taken_.insert(name).second; ++number) {
    name = wanted + (absl::ascii_isdigit(wanted.back()) ? "_" : "") + std::to_string(number);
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
         name != "main" && name != "init";
}

std::string go_package_for(std::string_view protocol_name) {
  const std::string name = absl::AsciiStrToLower(camel_case(protocol_name));
  return is_go_package_name(name) ? name : "protocol" + name;
}

std::optional<GoType> go_type_of(const Type& type) {
  if (!type.declaration || type.declaration->schema != "go") {
    const std::string_view known = counterpart_of(type.declaration ? type.declaration->external : type.name);
    return known.empty() ? std::nullopt : std::optional(GoType{std::string(known)});
  }
  const syntax::Declaration& declared = *type.declaration;
  const bool is_imported = declared.external.find('.') != std::string::npos;
  if (declared.external.empty() || !has_only(declared.external, ".*[]{} <-") ||
      (is_imported && (declared.origin.empty() || !has_only(declared.origin, "./-~")))) {
    throw Error(declared.name.place.text() + ": this names no Go type, or no package for it",
                R"(declare it as in: type <go> "*big.Int" from "math/big" as Amount;)");
  }
  return GoType{declared.external, is_imported ? declared.origin : ""};
}

}  // namespace chanwatch::protocol
