#include <algorithm>

#include "static/fragments/scope.hpp"
#include "static/fragments/sources.hpp"

namespace chanwatch::fragments {
namespace {

using ir::TypeKind;

ir::SelectorId selector_named(const Catalog& catalog, ir::TypeId type, std::string_view name) {
  for (const auto& [selector, method] : catalog.type(type).methods) {
    if (catalog.program().selectors[selector].name == name) {
      return selector;
    }
  }
  return ir::none;
}

// Whether printing a value of the type may call one of its methods, or of its parts'.
bool prints_itself(const Catalog& catalog, ir::TypeId id, std::set<ir::TypeId>& seen) {
  if (id == ir::none || !seen.insert(id).second) {
    return false;
  }
  const ir::Type& type = catalog.type(id);
  const auto has_method = [&](std::string_view name) { return selector_named(catalog, id, name) != ir::none; };
  if (type.kind == TypeKind::Interface ||
      std::ranges::any_of(std::array{"String", "Error", "Format", "GoString"}, has_method)) {
    return true;
  }
  return type.kind != TypeKind::Chan && type.kind != TypeKind::Func &&
         (prints_itself(catalog, type.elem, seen) || prints_itself(catalog, type.key, seen) ||
          std::ranges::any_of(type.fields, [&](const ir::Field& field) {
            return field.open && prints_itself(catalog, field.type, seen);
          }));
}

// The verb of each operand, as far as the format is plain.
std::string verbs_of(const ir::Value& format) {
  std::string verbs;
  const std::string_view text =
      format.op == ir::Op::Const && !format.texts.empty() ? format.texts[0] : std::string_view();
  for (std::size_t at = text.find('%'); at < text.size(); at = text.find('%', at + 1)) {
    at = text.find_first_not_of("+- .0123456789", at + 1);
    if (at >= text.size() || std::string_view("#[*\\").find(text[at]) != std::string_view::npos) {
      break;
    }
    verbs += text[at] == '%' ? "" : text.substr(at, 1);
  }
  return verbs;
}

}  // namespace

void Scope::print(const Call& call, Target& target) {
  const ir::Function& caller = catalog_.function(instances_[call.at.instance].function);
  const ir::Value& value = caller.values[call.at.value];
  for (const Operand argument : target.arguments) {
    if (catalog_.type(argument.type).kind != TypeKind::Slice) {
      lose(argument, call.at);
      continue;
    }
    const bool is_plain_call = static_callee(caller, value) == target.function && call.mode == ir::CallMode::Call &&
                               target.intrinsic != Intrinsic::NewError;
    const auto listed = is_plain_call ? listed_arguments(caller, value.operands.back()) : std::nullopt;
    if (!listed) {
      const std::span<const Lane> lanes = shapes_.lanes(catalog_.type(argument.type).elem);
      const NodeId printed = sets_.add_nodes(lanes);
      load(printed, elements_of(argument.node, call.at), 0, lanes, call.at);
      lose_if_it_prints_itself(printed, call.at);
      continue;
    }
    const std::string verbs = catalog_.library(target.function).has(stdlib::TakesFormat)
                                  ? verbs_of(caller.values[value.operands[value.operands.size() - 2]])
                                  : std::string(listed->size(), 'v');
    for (std::size_t index = 0; index < listed->size(); ++index) {
      if (index >= verbs.size() || !call_printing_method(call, target, (*listed)[index], verbs[index])) {
        lose_if_it_prints_itself(node({call.at.instance, (*listed)[index]}), call.at);
      }
    }
  }
}

// Returns whether it is sure that printing the operand is just that one call.
bool Scope::call_printing_method(const Call& call, Target& target, ir::ValueId printed, char verb) {
  const Spot boxed{call.at.instance, printed};
  if (catalog_.value(site(boxed)).op != ir::Op::MakeInterface ||
      std::string_view("vsqxX").find(verb) == std::string_view::npos) {
    return false;
  }
  const ir::TypeId type = operand(boxed, 0).type;
  ir::SelectorId selector = selector_named(catalog_, type, "Error");
  selector = selector == ir::none ? selector_named(catalog_, type, "String") : selector;
  if (selector == ir::none || selector_named(catalog_, type, "Format") != ir::none) {
    return false;
  }
  const ir::FunctionId method = method_of(catalog_.program(), type, selector);
  const ir::Type& signature = catalog_.type(catalog_.program().selectors[selector].signature);
  if (!signature.fields.empty() || signature.results.size() != 1 ||
      catalog_.type(signature.results[0]).name != "string" || catalog_.is_standard(method)) {
    return false;
  }
  target.printed.push_back(add_call({.at = call.at, .callee = node(boxed), .selector = selector, .recovered = true}));
  return true;
}

void Scope::lose_if_it_prints_itself(NodeId interface, Spot at) {
  sets_.watch(interface, [=, this](Atom tag) {
    if (std::set<ir::TypeId> seen; tag.kind == Atom::Kind::Type && prints_itself(catalog_, tag.id, seen)) {
      expose_methods(tag.id);
      sets_.watch(interface + 1, [=, this](Atom payload) {
        if (payload.kind == Atom::Kind::Inside && objects_[payload.id].type == tag.id) {
          escape(payload, at, Reach::Lost);
        }
      });
    }
  });
}

}  // namespace chanwatch::fragments
