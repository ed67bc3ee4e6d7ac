#include "static/fragments/scope/printing.hpp"

#include "static/fragments/facts/patterns.hpp"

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
  const std::string_view text = format.op == ir::Op::Const ? as<ir::Const>(format).text : std::string_view();
  for (std::size_t at = text.find('%'); at < text.size(); at = text.find('%', at + 1)) {
    at = text.find_first_not_of("+- .0123456789", at + 1);
    if (at >= text.size() || std::string_view("#[*\\").find(text[at]) != std::string_view::npos) {
      break;
    }
    verbs += text[at] == '%' ? "" : text.substr(at, 1);
  }
  return verbs;
}

// The method that is all that printing the operand calls, if that is sure.
ir::SelectorId printing_method(const Catalog& catalog, ir::TypeId type, char verb) {
  if (type == ir::none || std::string_view("vsqxX").find(verb) == std::string_view::npos) {
    return ir::none;
  }
  ir::SelectorId selector = selector_named(catalog, type, "Error");
  selector = selector == ir::none ? selector_named(catalog, type, "String") : selector;
  if (selector == ir::none || selector_named(catalog, type, "Format") != ir::none) {
    return ir::none;
  }
  const ir::Type& signature = catalog.type(catalog.program().selectors[selector].signature);
  const bool fits =
      signature.fields.empty() && signature.results.size() == 1 && catalog.type(signature.results[0]).name == "string";
  return fits && !catalog.is_standard(method_of(catalog.program(), type, selector)) ? selector : ir::none;
}

void lose_if_it_prints_itself(Heap& heap, NodeId interface, Spot at) {
  heap.sets().watch(interface, [=, &heap](Atom tag) {
    if (std::set<ir::TypeId> seen; tag.kind == Atom::Kind::Type && prints_itself(heap.catalog(), tag.id, seen)) {
      heap.exposure().expose_methods(tag.id);
      heap.sets().watch(interface + 1, [=, &heap](Atom payload) {
        if (payload.kind == Atom::Kind::Inside && heap[payload.id].type == tag.id) {
          heap.escape(payload, at, Reach::Lost);
        }
      });
    }
  });
}

}  // namespace

void apply_printing(CallResolver& calls, Heap& heap, const Call& call, Target& target) {
  const Catalog& catalog = heap.catalog();
  const ir::Function& caller = heap.tree().function(call.at.instance);
  const ir::Value& value = caller.values[call.at.value];
  const std::span<const ir::ValueId> given = as<ir::AnyCall>(value).arguments;
  for (const Operand argument : target.arguments) {
    if (catalog.type(argument.type).kind != TypeKind::Slice) {
      heap.lose(argument, call.at);
      continue;
    }
    const bool is_plain_call = static_callee(caller, value) == target.function && call.mode == ir::CallMode::Call &&
                               target.intrinsic != Intrinsic::NewError;
    const auto listed = is_plain_call ? listed_arguments(caller, given.back()) : std::nullopt;
    if (!listed) {
      const std::span<const Lane> lanes = catalog.shapes().lanes(catalog.type(argument.type).elem);
      const NodeId printed = heap.sets().add_nodes(lanes);
      heap.load(printed, heap.elements_of(argument.node, call.at), 0, lanes, call.at);
      lose_if_it_prints_itself(heap, printed, call.at);
      continue;
    }
    const std::string verbs = catalog.library(target.function).has(stdlib::TakesFormat)
                                  ? verbs_of(caller.values[given[given.size() - 2]])
                                  : std::string(listed->size(), 'v');
    for (std::size_t index = 0; index < listed->size(); ++index) {
      const NodeId printed = heap.tree().node({call.at.instance, (*listed)[index]});
      const ir::TypeId type = boxed_in(caller, caller.values[(*listed)[index]]);
      const ir::SelectorId method = index < verbs.size() ? printing_method(catalog, type, verbs[index]) : ir::none;
      if (method == ir::none) {
        lose_if_it_prints_itself(heap, printed, call.at);
      } else {
        target.printed.push_back(calls.add({.at = call.at, .callee = printed, .selector = method, .recovered = true}));
      }
    }
  }
}

}  // namespace chanwatch::fragments
