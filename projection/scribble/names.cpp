// Every name is bound, and is of the right sort.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/printable.hpp"
#include "projection/scribble/library.hpp"

namespace chanwatch::protocol {
namespace {

using syntax::Name;
using Sort = syntax::Statement::Sort;

constexpr std::size_t most_roles = 64;

void require_distinct(const std::vector<Name>& names, std::string_view complaint) {
  std::set<std::string_view> seen;
  for (const Name& name : names) {
    if (!seen.insert(name.text).second) {
      throw IllFormed(name.place, fmt::format("{} {}", name.text, complaint));
    }
  }
}

class NameCheck {
 public:
  NameCheck(const Unit& unit, const syntax::Protocol& protocol) : unit_(unit), protocol_(protocol) {}

  void check() {
    if (protocol_.roles.size() < 2) {
      throw IllFormed(protocol_.name.place, "a protocol needs at least two roles");
    }
    if (protocol_.roles.size() > most_roles || protocol_.parameters.size() > most_roles) {
      throw Error(fmt::format("{}: a protocol may have {} roles and as many parameters", protocol_.name.place.text(),
                              most_roles),
                  "let one role stand for those that act alike, in a session each");
    }
    require_distinct(protocol_.roles, "is declared twice");
    std::vector<Name> parameters;
    std::ranges::transform(protocol_.parameters, std::back_inserter(parameters), &syntax::Parameter::name);
    require_distinct(parameters, "is declared twice");
    check(protocol_.body);
  }

 private:
  // Nothing if it is not declared.
  std::optional<bool> is_signature(const Name& name) const {
    for (const syntax::Parameter& parameter : protocol_.parameters) {
      if (parameter.name.text == name.text) {
        return parameter.is_signature;
      }
    }
    const syntax::Declaration* declaration = unit_.declaration_named(name.text);
    return declaration == nullptr ? std::nullopt : std::optional(declaration->is_signature);
  }

  // nuscr needs no declarations.
  void check_name(const Name& name, bool of_signature) const {
    const std::optional<bool> declared = is_signature(name);
    if (declared && *declared != of_signature) {
      throw IllFormed(name.place,
                      name.text + (of_signature ? " is a type, not a message" : " is a message, not a type"));
    }
    if (!declared && unit_.module.name && (of_signature || built_in_type(name.text).empty())) {
      throw IllFormed(name.place,
                      of_signature ? fmt::format("no sig declares {0}; a message with no payload is {0}()", name.text)
                                   : fmt::format("the type {} is not declared", name.text));
    }
  }

  void check(const syntax::Message& message) const {
    if (!message.payload) {
      return check_name(message.label, true);
    }
    if (message.label.text.find('.') != std::string::npos) {
      throw IllFormed(message.label.place, "a label has no dots");
    }
    for (const syntax::Field& field : *message.payload) {
      check_name(field.type, false);
    }
  }

  void check_call(const syntax::Statement& call) const {
    const syntax::Protocol& called = *unit_.protocol_named(call.name).protocol;
    for (const auto& [wanted, given, noun] : {std::tuple(called.roles.size(), call.roles.size(), "role"),
                                              {called.parameters.size(), call.messages.size(), "argument"}}) {
      if (wanted != given) {
        throw IllFormed(call.name.place,
                        fmt::format("{} takes {}, and is given {}", call.name.text, counted(wanted, noun), given),
                        {{called.name.place, "declared here"}});
      }
    }
    for (std::size_t index = 0; const syntax::Message& argument : call.messages) {
      if (const syntax::Parameter& parameter = called.parameters[index++]; parameter.is_signature) {
        check(argument);
      } else if (argument.payload) {
        throw IllFormed(argument.label.place, parameter.name.text + " is a type, and is given a message");
      } else {
        check_name(argument.label, false);
      }
    }
  }

  void check_roles(const syntax::Statement& statement) const {
    for (const Name& role : statement.roles) {
      if (std::ranges::count(protocol_.roles, role.text, &Name::text) == 0) {
        throw IllFormed(role.place, fmt::format("{} is not a role of {}", role.text, protocol_.name.text));
      }
      if (statement.sort == Sort::Message && &role != statement.roles.data() && role.text == statement.roles[0].text) {
        throw IllFormed(role.place, role.text + " sends to itself");
      }
    }
    require_distinct(statement.roles, "is named twice");
  }

  void check(const syntax::Block& block) {
    for (const syntax::Statement& statement : block) {
      if (statement.sort == Sort::Do) {
        check_call(statement);
      } else if (!statement.messages.empty()) {
        check(statement.messages.front());
      }
      check_roles(statement);
      if (statement.sort == Sort::Continue && std::ranges::count(loops_, statement.name.text) == 0) {
        throw IllFormed(statement.name.place, fmt::format("this is not inside a `rec {}`", statement.name.text));
      }
      loops_.push_back(statement.sort == Sort::Rec ? statement.name.text : "");
      for (const syntax::Block& inner : statement.blocks) {
        check(inner);
      }
      loops_.pop_back();
    }
  }

  const Unit& unit_;
  const syntax::Protocol& protocol_;
  std::vector<std::string> loops_;
};

}  // namespace

std::string_view built_in_type(std::string_view name) {
  static constexpr std::array<std::string_view, 21> of_go{
      "any",   "bool", "byte", "complex128", "complex64", "error",  "float32", "float64", "int",   "int16",  "int32",
      "int64", "int8", "rune", "string",     "uint",      "uint16", "uint32",  "uint64",  "uint8", "uintptr"};
  const auto* known = std::ranges::find(of_go, name);
  return known != of_go.end() ? *known : name == "unit" ? "struct{}" : "";
}

void check_names(const Unit& unit) {
  for (const syntax::Protocol& protocol : unit.module.protocols) {
    NameCheck(unit, protocol).check();
  }
}

}  // namespace chanwatch::protocol
