#include "static/fragments/facts/patterns.hpp"
#include "static/fragments/scope/calls.hpp"

namespace chanwatch::fragments {
namespace {

using ir::CallMode;
using ir::TypeKind;
using Kind = Object::Kind;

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

// Adds the calls that printing makes of its operands' String and Error methods. Where those are not sure, the operand
// escapes.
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

NodeId load_named(Heap& heap, Operand pointer, std::string_view name, Spot at) {
  const ir::TypeId whole = heap.catalog().type(pointer.type).elem;
  const std::size_t field = field_named(heap.catalog().type(whole), name);
  const std::span<const Lane> lanes = heap.catalog().shapes().lanes(heap.catalog().type(whole).fields.at(field).type);
  const NodeId loaded = heap.sets().add_nodes(lanes);
  heap.load(loaded, pointer.node, heap.catalog().shapes().offset(whole, field), lanes, at);
  return loaded;
}

// A *Timer or *Ticker keeps the timer in its field C, even where Go leaves that nil.
void apply_timer(CallResolver& calls, Heap& heap, Call& call, Target& target) {
  Sets& sets = heap.sets();
  const ir::TypeId result = heap.catalog().type(heap.catalog().function(target.function).signature).results[0];
  const ObjectId timer = heap.add_primitive(Primitive::Timer, call.at);
  target.object = sets.add_node(LaneKind::Reference);
  sets.add(target.object, {Atom::Kind::Inside, timer});
  ObjectId returned = timer;
  if (heap.catalog().type(result).kind == ir::TypeKind::Pointer) {
    returned = heap.add_storage(heap.catalog().type(result).elem, call.at);
    sets.copy(heap.cell(returned, 0, {LaneKind::Reference}), target.object);
  }
  if (call.result.type != ir::none) {
    sets.add(call.result.node, {Atom::Kind::Inside, returned});
  }
  // Tick returns nil unless its period is positive. The source is asked first, as most periods are too large for an
  // atom.
  const ir::ValueId given = as<ir::AnyCall>(heap.tree().value(call.at)).arguments.back();
  if (target.intrinsic == Intrinsic::Tick && call.result.type != ir::none &&
      integer_constant(heap.tree().value({call.at.instance, given})).value_or(0) <= 0) {
    sets.watch(target.arguments[0].node, [&sets, channel = call.result.node](Atom period) {
      if (period.kind != Atom::Kind::Known || period.id <= 0) {
        sets.add(channel, {Atom::Kind::Known});
      }
    });
  }
  if (target.intrinsic == Intrinsic::AfterFunc) {
    const Operand function = target.arguments[1];
    target.nested = calls.add({.at = call.at, .mode = CallMode::Go, .callee = function.node});
    // Whoever can reset the timer can run the function.
    heap.add_late_check([=, &heap] {
      if (heap[timer].reach != Reach::Inside) {
        heap.lose(function, heap[timer].made, heap[timer].reach);
      }
    });
  }
}

// A context's payload is its Done channel.
void apply_context(Heap& heap, Call& call, Target& target) {
  Sets& sets = heap.sets();
  using enum Intrinsic;
  const NodeId result = call.result.node;
  target.object = sets.add_node(LaneKind::Reference);
  if (target.intrinsic != Background) {
    const NodeId context = target.function == ir::none ? call.callee : target.arguments[0].node;
    if (target.function != ir::none && target.intrinsic != Cancel) {
      // Package context calls the methods of the program's own kind of context.
      sets.watch(context, [&heap, at = call.at](Atom tag) {
        if (tag.kind == Atom::Kind::Type) {
          heap.escape(tag, at, Reach::Lost);
        }
      });
    }
    sets.watch(context + 1, [&heap, &sets, &target, at = call.at](Atom atom) {
      const Object* object = atom.kind == Atom::Kind::Inside ? &heap[atom.id] : nullptr;
      if (target.intrinsic == Cancel) {
        if (object != nullptr && object->kind == Kind::Canceller) {
          sets.add(target.object, {Atom::Kind::Inside, object->parent});
        }
      } else if (object == nullptr || object->primitive == Primitive::Context) {
        sets.add(target.object, atom);
      } else if (target.function != ir::none) {
        heap.escape(atom, at, Reach::Lost);  // The program's own kind of context.
        sets.add(target.object, {Atom::Kind::Outside, Sets::any_symbol});
      }
    });
  }
  switch (heap.catalog().shapes().width(call.result.type) == 0 ? None : target.intrinsic) {
    case Background:
      sets.add(result + 1, {});
      return sets.add(result, {Atom::Kind::Context});
    case WithValue:
      heap.lose(target.arguments[1], call.at);
      heap.lose(target.arguments[2], call.at);
      sets.copy(result + 1, target.object);
      return sets.add(result, {Atom::Kind::Context});
    case ContextDone:
      return sets.copy(result, target.object);
    case ContextErr:
      sets.add(result, {});
      sets.add(result, {Atom::Kind::Foreign});
      return sets.add(result + 1, heap.sentinel(ir::none, call.at));
    case WithCancel:
    case WithDeadline: {
      const ObjectId context = heap.add_primitive(Primitive::Context, call.at);
      heap[context].self_ending = target.intrinsic == WithDeadline;
      sets.watch(target.object, [=, &heap](Atom parent) {
        heap[context].self_ending |=
            parent.is_unknown() || (parent.kind == Atom::Kind::Inside && heap[parent.id].self_ending);
      });
      sets.add(result, {Atom::Kind::Context});
      sets.add(result + 1, {Atom::Kind::Inside, context});
      sets.add(result + 2, {Atom::Kind::Cancel});
      return sets.add(result + 3, {Atom::Kind::Inside,
                                   heap.add_object({.kind = Kind::Canceller, .made = call.at, .parent = context})});
    }
    default:
      return;
  }
}

void apply_atomic(Heap& heap, const Call& call, const Target& target) {
  using enum Intrinsic;
  Sets& sets = heap.sets();
  const Operand pointer = target.arguments[0];
  const ir::TypeId type = heap.catalog().type(pointer.type).elem;
  const std::span<const Lane> lanes = heap.catalog().shapes().lanes(type);
  const Operand stored{sets.add_nodes(lanes), type};
  const NodeId held = sets.add_nodes(lanes);
  heap.load(held, pointer.node, 0, lanes, call.at);
  if (target.intrinsic != AtomicLoad) {
    target.intrinsic == AtomicAdd ? sets.derive(stored.node, target.arguments[1].node)
                                  : sets.copy(stored.node, target.arguments.back().node);
    heap.store(pointer.node, 0, stored, call.at);
  }
  if (heap.catalog().shapes().width(call.result.type) > 0) {
    target.intrinsic == AtomicCompareAndSwap ? sets.compare(call.result.node, held) : sets.copy(call.result.node, held);
  }
}

}  // namespace

void apply_intrinsic(CallResolver& calls, Heap& heap, Call& call, Target& target) {
  Sets& sets = heap.sets();
  using enum Intrinsic;
  target.kind = Target::Kind::Intrinsic;
  const Spot at = call.at;
  const std::vector<Operand>& arguments = target.arguments;
  const NodeId result = call.result.node;
  const bool has_result = heap.catalog().shapes().width(call.result.type) > 0;
  const auto mark_used = [&] {
    sets.watch(target.object, [&heap](Atom atom) {
      if (atom.kind == Atom::Kind::Inside) {
        heap[atom.id].used = true;
      }
    });
  };
  if (acts_on_receiver(target.intrinsic) || target.intrinsic == Close) {
    target.object = arguments[0].node;
    mark_used();
    if (has_result) {
      sets.compare(result, target.object);
    }
    if (target.intrinsic == OnceDo) {
      target.nested = calls.add({.at = at, .callee = arguments[1].node});
    }
    return;
  }
  switch (target.intrinsic) {
    case CondWait: {
      const NodeId locker = load_named(heap, arguments[0], "L", at);
      target.locker_box = locker + 1;
      target.locker = sets.add_node(LaneKind::Reference);
      sets.watch(locker + 1, [=, &heap, &sets, &target](Atom atom) {
        const ir::TypeId type = atom.kind == Atom::Kind::Inside ? heap[atom.id].type : ir::none;
        if (is_mutex(stdlib::pointee_of(heap.catalog().program(), type))) {
          sets.copy(target.locker, heap.cell(atom.id, 0, {LaneKind::Reference}));
        } else if (atom.kind != Atom::Kind::Known) {
          heap.escape(atom, at, Reach::Lost);
          sets.add(target.locker, {Atom::Kind::Outside, Sets::any_symbol});
        }
      });
      [[fallthrough]];
    }
    case Signal:
    case Broadcast:
      target.object = load_named(heap, arguments[0], "notify", at);
      return mark_used();
    case StopTimer:
    case ResetTimer:
      target.object = load_named(heap, arguments[0], "C", at);
      if (has_result) {
        sets.compare(result, target.object);
      }
      return mark_used();
    case NewTimer:
    case NewTicker:
    case After:
    case Tick:
    case AfterFunc:
      return apply_timer(calls, heap, call, target);
    case Background:
    case WithCancel:
    case WithDeadline:
    case WithValue:
    case ContextDone:
    case ContextErr:
    case Cancel:
      return apply_context(heap, call, target);
    case AtomicLoad:
    case AtomicStore:
    case AtomicAdd:
    case AtomicSwap:
    case AtomicCompareAndSwap:
      return apply_atomic(heap, call, target);
    case ErrorsIs:
      heap.lose(arguments[0], at);  // It may have Is and Unwrap methods.
      heap.lose(arguments[1], at);
      if (has_result) {
        sets.compare(result, arguments[0].node);
      }
      return;
    case NewError:
      if (has_result) {
        sets.add(result, {Atom::Kind::Foreign});
        sets.add(result + 1, heap.symbol(at, LaneKind::Payload));
      }
      return apply_printing(calls, heap, call, target);
    case Prints:
    case Fatal:
    case Panics:
      apply_printing(calls, heap, call, target);
      [[fallthrough]];
    default:
      return heap.add_symbols(call.result, at);
  }
}

}  // namespace chanwatch::fragments
