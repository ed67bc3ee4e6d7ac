// How values look from outside the function: to another goroutine, to the standard library and to the future.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "static/futures/memory.hpp"

namespace chanwatch::futures {

using ir::TypeKind;
using Kind = Datum::Kind;
using State = Object::State;

void Memory::share(Path& path, const Datum& datum) {
  for (const Datum& part : datum.parts) {
    share(path, part);
  }
  if (datum.kind == Kind::Timer) {
    path.heap[datum.object].state = State::Stale;
    return;
  }
  // The other goroutine takes what it gets for whole objects that only functions with futures can change.
  if (datum.kind == Kind::Opaque && !datum.terms.empty()) {
    const ir::Type& shape = types[datum.type];
    if (types.is_service(datum.type) && !logic_.must(path, datum.terms[0] != 0)) {
      throw Obstacle{fmt::format("it shares a {} that may be nil", types.name(shape.elem))};
    }
    if (shape.kind == TypeKind::Slice || (shape.kind == TypeKind::Map && datum.is_harmless) ||
        (shape.kind == TypeKind::Pointer && (!types.is_library_struct(shape.elem) || types.is_mutex(shape.elem)))) {
      throw Obstacle{fmt::format("it shares a {} that is not followed", types.name(datum.type))};
    }
  }
  if (datum.object == no_object) {
    return;
  }
  Object& object = object_of(path, datum);
  if (object.state == State::Wild) {
    throw Obstacle{"it shares memory that other code can change"};
  }
  if (datum.kind == Kind::Pointer && (!datum.fields.empty() || datum.terms.size() > 1)) {
    throw Obstacle{"it shares a pointer to a field or an element"};
  }
  if (std::exchange(object.state, State::Shared) == State::Own) {
    share(path, object.content);
  }
}

bool Memory::is_harmless(const Path& path, const Datum& datum) const {
  if (datum.kind == Kind::Pointer) {
    return datum.object == no_object ? datum.parts.empty() && !types.has_own_methods(datum.type)
                                     : types.is_library_struct(datum.type);
  }
  if (datum.kind == Kind::Closure || datum.kind == Kind::Timer || types.has_own_methods(datum.type)) {
    return false;
  }
  if (datum.kind == Kind::Slice && datum.object != no_object) {
    // Some of those functions write to bytes.
    const Object& object = path.heap[datum.object];
    const std::optional<Width> width = types.width(datum.type);
    return object.state != State::Stale && (!width || width->bits != 8) && is_harmless(path, object.content);
  }
  return datum.kind == Kind::Opaque
             ? datum.is_harmless
             : std::ranges::all_of(datum.parts, [&](const Datum& part) { return is_harmless(path, part); });
}

// A future has no pointers, and sees what they point to.
Datum Memory::followed(Path& path, Datum datum, bool stops_at_struct, View& view) {
  for (std::size_t depth = 0; datum.kind == Kind::Pointer && depth <= path.heap.size(); ++depth) {
    if (datum.object == no_object) {
      throw Obstacle{datum.parts.empty() ? "it passes on a nil pointer, which a future cannot describe"
                                         : "it passes on a slice of pointers, which is not followed"};
    }
    view.needs.push_back(datum.terms[0] != 0);
    if (stops_at_struct && types[datum.type].kind == TypeKind::Struct) {
      break;
    }
    datum = load(path, datum);
  }
  return datum;
}

Datum Memory::member(Path& path, const Datum& datum, const std::string& name, View& view) {
  const Datum owner = followed(path, datum, true, view);
  const std::vector<ir::Field>& fields = types[owner.type].fields;
  const auto field = std::ranges::find(fields, name, &ir::Field::name);
  if (field == fields.end() || (owner.kind != Kind::Tuple && owner.kind != Kind::Pointer)) {
    throw Obstacle{fmt::format("{} has no field {} that a future can see", types.name(owner.type), name)};
  }
  const auto index = static_cast<std::int32_t>(field - fields.begin());
  return owner.kind == Kind::Tuple ? owner.parts[index] : field_address(path, owner, index);
}

void Memory::view(Path& path, const Datum& datum, TypeId type, View& view) {
  const Type& wanted = spec_.types[type];
  if (wanted.sort == Sort::Struct) {
    for (const auto& [name, id] : wanted.fields) {
      this->view(path, member(path, datum, name, view), id, view);
    }
    return;
  }
  const Datum value = followed(path, datum, false, view);
  if (value.kind == Kind::Scalar && types.sort(value.type) == wanted.sort) {
    view.terms.push_back(value.terms[0]);
    return;
  }
  if (value.kind != Kind::Slice || wanted.sort != Sort::Slice) {
    throw Obstacle{fmt::format("its future has {} where the code has {}", wanted.name,
                               value.kind == Kind::Slice   ? "a slice"
                               : value.kind == Kind::Timer ? "a timer"
                                                           : types.name(value.type))};
  }
  view.terms.insert(view.terms.end(), {value.terms[1], value.terms[0]});
  const Source changing{value.object == no_object ? "" : unsteadiness(object_of(path, value), -1)};
  this->view(path,
             value.object == no_object ? elements(value.type, nullptr)
             : changing.doubt.empty()  ? Datum(path.heap[value.object].content)
                                       : elements(value.type, &changing),
             wanted.element, view);
}

Memory::View Memory::arguments(Path& path, const Tie& tie, const std::vector<Datum>& roots) {
  View seen;
  for (std::size_t i = 0; i < tie.arguments.size(); ++i) {
    const Argument& argument = tie.arguments[i];
    const Parameter& parameter = spec_.futures[tie.future].parameters[i];
    if ((argument.root == ir::none || argument.is_length) && parameter.type != basic(Sort::Int)) {
      throw Obstacle{fmt::format("the comment gives a number for {}, which is not an int", parameter.name)};
    }
    if (argument.root == ir::none) {
      seen.terms.push_back(logic_.number(argument.constant));
      continue;
    }
    Datum value = roots[argument.root];
    for (const std::string& field : argument.fields) {
      value = member(path, value, field, seen);
    }
    if (!argument.is_length) {
      view(path, value, parameter.type, seen);
      continue;
    }
    value = followed(path, value, false, seen);
    if (value.kind != Kind::Slice) {
      throw Obstacle{fmt::format("the comment gives {} the length of what is not a slice", parameter.name)};
    }
    seen.terms.push_back(value.terms[1]);
  }
  return seen;
}

}  // namespace chanwatch::futures
