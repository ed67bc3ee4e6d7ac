#include "static/fragments/scope/library_calls.hpp"

#include "static/fragments/scope/printing.hpp"

namespace chanwatch::fragments {
namespace {

using ir::CallMode;
using Kind = Object::Kind;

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
