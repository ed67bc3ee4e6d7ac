#include "projection/synthesis/go_types.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "base/go_names.hpp"
#include "projection/scribble/library.hpp"

namespace chanwatch::protocol {
namespace {

constexpr const char* type_signs = "*[]{} <-";

std::string_view counterpart_of(std::string_view java) {
  static const std::map<std::string_view, std::string_view> types{
      {"String", "string"}, {"Integer", "int"},    {"Long", "int64"},     {"Short", "int16"},    {"Byte", "byte"},
      {"Boolean", "bool"},  {"Double", "float64"}, {"Float", "float32"},  {"Character", "rune"}, {"boolean", "bool"},
      {"long", "int64"},    {"short", "int16"},    {"double", "float64"}, {"float", "float32"},  {"char", "rune"}};
  const auto known = types.find(java.starts_with("java.lang.") ? java.substr(java.rfind('.') + 1) : java);
  return known != types.end() ? known->second : built_in_type(java);
}

[[noreturn]] void refuse(const syntax::Declaration& declared, std::string_view why) {
  throw Error(fmt::format("{}: {}", declared.name.place.text(), why),
              R"(declare it as in: type <go> "*big.Int" from "math/big" as Amount;)");
}

}  // namespace

GoTypes::GoTypes(const Protocol& protocol, GoScope& top) {
  std::set<std::uint32_t> used;
  for (const Machine::Node& node : protocol.global.states) {
    for (const Transition& transition : node.transitions) {
      for (std::size_t index = 0;
           transition.verb != Verb::Disconnect && index < protocol.messages[transition.message].payload.size();
           ++index) {
        used.insert(protocol.messages[transition.message].payload[index].type);
      }
    }
  }
  for (const std::uint32_t id : used) {
    const auto& [name, declaration] = protocol.types[id];
    texts_[id] = declaration && declaration->schema == "go"
                     ? declared_text(*declaration, top)
                     : std::string(counterpart_of(declaration ? declaration->external : name));
  }
  for (auto& [id, text] : texts_) {
    if (const std::string& name = protocol.types[id].name; text.empty()) {
      text = top.exported(name + "_value");
      declarations_ +=
          fmt::format("\n// {0} is any value, as no <go> declaration says what {1} is.\ntype {0} = any\n", text, name);
    }
  }
}

// An exported name is of the declared package or, if there is none, of the generated one.
std::string GoTypes::declared_text(const syntax::Declaration& declared, GoScope& top) {
  const std::string& written = declared.external;
  if (written.empty() || !has_only(written, std::string(type_signs) + ".") || !has_only(declared.origin, "./-~")) {
    refuse(declared, "this is no Go type and import path");
  }
  std::string text;
  std::string qualifier;
  for (std::size_t at = 0; at < written.size();) {
    const std::size_t end = std::max(at + 1, std::min(written.find_first_of(type_signs, at), written.size()));
    const bool is_sign = std::string_view(type_signs).find(written[at]) != std::string_view::npos;
    std::string word = written.substr(at, is_sign ? 1 : end - at);
    at += word.size();
    if (const std::size_t dot = word.find('.'); dot != std::string::npos) {
      if (declared.origin.empty() || (!qualifier.empty() && qualifier != word.substr(0, dot))) {
        refuse(declared, "a type may name one package, whose path follows `from`");
      }
      qualifier = word.substr(0, dot);
      word.erase(0, dot + 1);
    }
    if (declared.origin.empty()) {
      top.reserve(word);
    } else if (!word.empty() && absl::ascii_isupper(word.front())) {
      const auto [package, added] = packages_.try_emplace(declared.origin);
      if (added) {
        package->second = top.unexported(!qualifier.empty() ? std::string_view(qualifier) : base_name(declared.origin));
      }
      text += package->second + ".";
    }
    text += word;
  }
  return text;
}

std::string GoTypes::imports() const {
  std::string lines;
  for (const auto& [path, name] : packages_) {
    // Only the standard library's packages are sure to be named after their folders.
    const bool is_plain = name == base_name(path) && path.find('.') == std::string::npos;
    lines += fmt::format("\t{}\"{}\"\n", is_plain ? "" : name + " ", path);
  }
  return lines;
}

}  // namespace chanwatch::protocol
