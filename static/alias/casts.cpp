#include "static/alias/casts.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "static/alias/uses.hpp"

namespace chanwatch::alias {

using ir::as;
using ir::Op;
using ir::TypeKind;

void Casts::convert(ir::ValueId conversion) {
  // It casts a timer's channel only for the runtime, whose timers are built in.
  if (analysis_.library_[analysis_.instances_[instance_].function].is(stdlib::Operation::PassTimerChannel)) {
    return;
  }
  const ir::ValueId source = as<ir::Conversion>(function_.values[conversion]).x;
  const Operand to = analysis_.operand(instance_, conversion);
  const Operand from = analysis_.operand(instance_, source);
  const ir::Type& target = program_.types[to.type];
  if (target.kind == TypeKind::Unsafe && analysis_.layout_.width(from.type) == 0) {
    make_unsafe(to, conversion);
  } else if (program_.types[from.type].kind != TypeKind::Unsafe || target.kind == TypeKind::Unsafe) {
    graph_.copy(to.node, from.node, std::min(analysis_.layout_.width(to.type), analysis_.layout_.width(from.type)));
  } else if (to.node != no_node) {
    const TypeKind pointee = program_.types[target.elem].kind;
    view(to, from.node, pointee == TypeKind::Array);
    if (pointee == TypeKind::Func && points_at_plain_integers(source) && analysis_.may_expose_anything(instance_)) {
      analysis_.unbounded_ = function_.name + " makes a function from an address";
    }
  } else if (target.kind == TypeKind::Pointer || !is_only_compared(function_, conversion)) {
    lose(from.node);
    if (!analysis_.may_expose_anything(instance_)) {
      return;
    }
    // A reflect.Value that is made by hand may be of anything.
    if (analysis_.layout_.is_reflection(to.type)) {
      escapes_.expose_everything();
    } else if (target.kind != TypeKind::Pointer) {
      if (is_kept_as_integer(program_, function_, conversion)) {
        escapes_.hide_objects(from.node);
      }
    } else if (!is_only_read_through(function_, conversion)) {
      // Plain data that is written over a pointer may be an address that was kept anywhere.
      for (const NodeId base : bases_of(source)) {
        graph_.watch(base, [&escapes = escapes_](Location location) { escapes.hide_contents(location); });
      }
    }
  }
}

void Casts::make_unsafe(Operand to, ir::ValueId conversion) {
  graph_.insert(to.node, Heap::opaque);
  if (!analysis_.may_expose_anything(instance_)) {
    return;
  }
  const ir::ValueId source = as<ir::Conversion>(function_.values[conversion]).x;
  const bool is_pointer = program_.types[function_.values[source].type].kind == TypeKind::Pointer;
  if (is_pointer) {
    note_origin(source);
  }
  if (points_at_integers(program_, function_, source) ||
      (!is_pointer && !restores_pointer(program_, function_, conversion))) {
    graph_.insert(to.node, Heap::forged);
  }
  for (const NodeId base : bases_of(source)) {
    stay_forged(to.node, base);
  }
}

std::vector<NodeId> Casts::bases_of(ir::ValueId address) {
  std::vector<NodeId> bases;
  for (const ir::ValueId origin : origins_of(function_, address)) {
    if (program_.types[function_.values[origin].type].kind == TypeKind::Unsafe) {
      bases.push_back(analysis_.node(instance_, origin));
    }
  }
  return bases;
}

bool Casts::points_at_plain_integers(ir::ValueId pointer) const {
  if (function_.values[pointer].op != Op::Convert) {
    return false;
  }
  const ir::TypeId source = function_.values[as<ir::Conversion>(function_.values[pointer]).x].type;
  return analysis_.layout_.width(source) == 0 && program_.types[source].kind == TypeKind::Pointer &&
         points_at_integers(program_, function_, pointer);
}

void Casts::offset(NodeId to, NodeId from) {
  lose(from);
  // An offset from nil is a whole address.
  graph_.insert(to, from == no_node ? Heap::forged : Heap::opaque);
  stay_forged(to, from);
}

void Casts::stay_forged(NodeId to, NodeId from) {
  graph_.watch(from, [&graph = graph_, to](Location location) {
    if (location == Heap::forged) {
      graph.insert(to, location);
    }
  });
}

void Casts::note_origin(ir::ValueId pointer) {
  escapes_.note_interior_cast(enclosing(pointer));
  // Clearing a flag in a reflect.Value opens an unexported field.
  if (analysis_.layout_.is_reflection(function_.values[pointer].type)) {
    escapes_.expose_everything();
  }
}

void Casts::span(Operand slice, ir::ValueId call) {
  const ir::ValueId first = as<ir::Builtin>(function_.values[call]).arguments[0];
  if (slice.node != no_node) {
    view(slice, analysis_.node(instance_, first), true);
  } else if (analysis_.may_expose_anything(instance_)) {
    note_origin(first);
  }
}

void Casts::lose(NodeId pointer) {
  graph_.watch(pointer, [&escapes = escapes_, exposed = analysis_.may_expose_anything(instance_)](Location location) {
    escapes.escape_object(location, exposed);
  });
}

void Casts::view(Operand to, NodeId from, bool as_array) {
  const ir::TypeId pointee = program_.types[to.type].elem;
  const bool is_unsafe = program_.types[pointee].kind == TypeKind::Unsafe;
  const bool exposed = analysis_.may_expose_anything(instance_);
  graph_.watch(from, [=, &analysis = analysis_, &graph = graph_, &escapes = escapes_](Location location) {
    Heap& heap = analysis.heap_;
    if (as_array ? heap.holds_array(location, pointee) : heap.holds(location, pointee)) {
      graph.insert(to.node, location);
      return;
    }
    // Arithmetic from a field that has no cell can arrive at any value of the type, escaped or not.
    const bool is_unplaced = heap.object_at(location).kind == ObjectKind::Opaque;
    if (is_unplaced && !is_unsafe) {
      graph.copy(to.node, heap.every_value_of(pointee));
    }
    escapes.escape_object(location, exposed);
    escapes.take_escaped(to.node, to.type);
    if (!exposed) {
      return;
    }
    escapes.expose(pointee);
    if (!is_unplaced) {
      reinterpret(analysis, location, pointee);
    } else if (analysis.layout_.is_active(pointee)) {
      escapes.expose_interior_casts();
      if (location == Heap::forged) {
        escapes.hide(pointee);
      }
    } else if (location == Heap::forged) {
      const Location words = heap.add({.type = pointee});
      for (const Layout::Part& part : analysis.layout_.parts(pointee)) {
        if (analysis.program_.types[part.type].kind == TypeKind::Unsafe) {
          graph.insert(graph.content(words + part.offset), Heap::forged);
        }
      }
      graph.insert(to.node, words);
    }
  });
}

// What a cast can do beyond opening fields: take a closure apart, or call a method under another name.
void Casts::reinterpret(Analysis& analysis, Location location, ir::TypeId type) {
  const HeapObject& object = analysis.heap_.object_at(location);
  const std::vector<Layout::Part>& before = analysis.layout_.parts(object.type);
  const std::vector<Layout::Part>& after = analysis.layout_.parts(type);
  const auto is_function = [&](const Layout::Part& part) {
    return analysis.program_.types[part.type].kind == TypeKind::Func;
  };
  const auto is_interface_missing_from = [&](const std::vector<Layout::Part>& parts) {
    return [&analysis, &parts](const Layout::Part& part) {
      const ir::Type& own = analysis.program_.types[part.type];
      return own.kind == TypeKind::Interface && !own.methods.empty() &&
             std::ranges::count(parts, part.type, &Layout::Part::type) == 0;
    };
  };
  for (const Layout::Part& part : before) {
    const NodeId content = analysis.graph_.content(object.first + part.offset);
    if (is_function(part) && object.first + part.offset == location && std::ranges::none_of(after, is_function)) {
      analysis.graph_.watch(content, [&analysis](Location closure) {
        for (const Operand& capture : analysis.captures_of(closure)) {
          analysis.escapes_.escape(capture.node, capture.type);
          analysis.escapes_.expose(capture.type);
        }
      });
    } else if (is_interface_missing_from(after)(part) &&
               std::ranges::any_of(after, is_interface_missing_from(before))) {
      analysis.graph_.copy(analysis.retyped_boxes_, content);
      analysis.graph_.insert(analysis.methods_renamed_, Heap::opaque);
    }
  }
}

NodeId Casts::enclosing_any(ir::TypeId pointee) {
  NodeId& known = analysis_.enclosing_[ir::innermost_element(program_, pointee)];
  if (known == no_node) {
    known = graph_.add_nodes(1);
  }
  return known;
}

// The objects into which a pointer or slice that has no cell may point.
NodeId Casts::enclosing(ir::ValueId pointer) {
  while (analysis_.layout_.width(function_.values[pointer].type) == 0 && selects_part(function_.values[pointer])) {
    pointer = as<ir::Part>(function_.values[pointer]).base;
  }
  const ir::Value& value = function_.values[pointer];
  if (analysis_.layout_.width(value.type) > 0) {
    return analysis_.node(instance_, pointer);
  }
  const ir::TypeId pointee = program_.types[value.type].elem;
  const bool is_whole = value.op == Op::Alloc || value.op == Op::Global || value.op == Op::MakeSlice;
  return is_whole || pointee == ir::none ? no_node : enclosing_any(pointee);
}

void Casts::note_inner_pointers() {
  if (program_.origin_of(function_) == ir::Origin::Standard) {
    return;
  }
  for (const ir::Value& user : function_.values) {
    // An atomic.Pointer keeps the pointer that it is given. The others only work on a place.
    if (const stdlib::Function callee = stdlib::callee(program_, function_, user);
        callee.is_atomic() && callee.receiver != stdlib::Type::AtomicPointer) {
      continue;
    }
    for (const ir::Use& use : ir::uses_in(user)) {
      if (!passes_on(user, use) || !selects_part(function_.values[use.value])) {
        continue;
      }
      const ir::TypeId type = function_.values[use.value].type;
      if (analysis_.layout_.width(type) == 0 && program_.types[type].elem != ir::none) {
        graph_.copy(enclosing_any(program_.types[type].elem), enclosing(use.value));
      }
    }
  }
}

void Casts::note_uses_of_code() {
  if (program_.origin_of(function_) == ir::Origin::Standard) {
    return;
  }
  for (const ir::Value& call : function_.values) {
    if (stdlib::callee(program_, function_, call).is(stdlib::Operation::CodeAddress) &&
        program_.packages[function_.package].imports_unsafe) {
      analysis_.unbounded_ = function_.name + " looks up the addresses of functions";
    }
    // A compiler at run time only makes memory executable, and a guard for secrets only makes it writable.
    const std::uint64_t protection = protection_set_by(program_, function_, call);
    analysis_.makes_writable_ |= (protection & PROT_WRITE) != 0;
    analysis_.makes_executable_ |= (protection & PROT_EXEC) != 0;
    if (protection != 0 && analysis_.makes_writable_ && analysis_.makes_executable_) {
      analysis_.unbounded_ = function_.name + " lets the program rewrite its own code";
    }
  }
}

}  // namespace chanwatch::alias
