#include "static/futures/symbolic/memory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace chanwatch::futures {
namespace {

using ir::TypeKind;
using Kind = Datum::Kind;
using State = Object::State;

constexpr int deepest_pointer = 3;
constexpr std::int64_t most_appended = 64;
constexpr int length_bits = 48;  // No address space holds a longer slice.
constexpr std::int32_t whole = -1;

Datum& part_of(Datum& content, const std::vector<std::int32_t>& fields) {
  Datum* part = &content;
  for (const std::int32_t field : fields) {
    if (part->kind != Kind::Tuple) {
      throw Unsupported{"it uses a field of a library's struct"};
    }
    part = &part->parts[field];
  }
  return *part;
}

template <typename Make>
Datum tuple_of(const GoTypes& types, ir::TypeId type, const Make& make) {
  Datum tuple{Kind::Tuple, type};
  std::ranges::transform(types[type].fields, std::back_inserter(tuple.parts), make, &ir::Field::type);
  return tuple;
}

std::int32_t first_field(const Datum& pointer) { return pointer.fields.empty() ? whole : pointer.fields[0]; }

}  // namespace

Datum Memory::opaque(ir::TypeId type, const expr& is_set, bool is_harmless) const {
  return {.kind = Kind::Opaque, .type = type, .terms = {is_set}, .is_harmless = is_harmless};
}

const expr& Memory::term_of(const Datum& datum) const {
  if (datum.kind != Kind::Scalar) {
    throw Unsupported{fmt::format("this use of a {} is not followed", types.name(datum.type))};
  }
  return datum.terms[0];
}

expr Memory::in_range(const expr& term, ir::TypeId type) {
  if (const ir::Scalar width = types.scalar(type); width.is_integer()) {
    const expr limit = logic_.power_of_two(width.bits - (width.is_signed ? 1 : 0));
    return term >= (width.is_signed ? -limit : logic_.number(0)) && term < limit;
  }
  return types.sort(type) == Sort::Bool ? term >= 0 && term <= 1 : logic_.always(true);
}

Datum Memory::zero(Path& path, ir::TypeId type) {
  const ir::Type& shape = types[type];
  const expr nothing = logic_.number(0);
  if (types.is_group(type)) {
    set(path.last_made_group, (path.last_made_group - 1).simplify());
    return scalar(type, path.last_made_group);
  }
  if (types.sort(type)) {
    return scalar(type, nothing);
  }
  if ((shape.kind == TypeKind::Struct || shape.kind == TypeKind::Tuple) && !types.is_library_struct(type)) {
    return tuple_of(types, type, [&](ir::TypeId field) { return zero(path, field); });
  }
  if (shape.kind == TypeKind::Slice) {
    return {Kind::Slice, shape.elem, {nothing, nothing}};
  }
  return shape.kind == TypeKind::Pointer ? Datum{Kind::Pointer, shape.elem, {nothing}}
                                         : opaque(type, nothing, shape.kind != TypeKind::Array || types.is_plain(type));
}

Datum Memory::any(Path& path, ir::TypeId type, const Source& source, int depth) {
  const ir::Type& shape = types[type];
  if (types.sort(type)) {
    const expr term = logic_.fresh(false, source.doubt);
    path.facts.push_back(in_range(term, type));
    return scalar(type, term);
  }
  if ((shape.kind == TypeKind::Struct || shape.kind == TypeKind::Tuple) && !types.is_library_struct(type)) {
    return tuple_of(types, type, [&](ir::TypeId field) { return any(path, field, source, depth); });
  }
  if (shape.kind == TypeKind::Slice) {
    const expr length = logic_.fresh(false, source.doubt);
    path.facts.push_back(length >= 0 && length <= logic_.power_of_two(length_bits));
    const std::int32_t object = add_object(path, {source.state, "[]", shape.elem, elements(shape.elem, &source)});
    return {Kind::Slice, shape.elem, {logic_.number(0), length}, {}, object};
  }
  if (source.has_future && types.is_logger_or_generator(type)) {
    return opaque(type, logic_.number(1), true);
  }
  const bool is_pointer = shape.kind == TypeKind::Pointer;
  const bool is_library =
      is_pointer ? types.is_library_struct(shape.elem) && !types.is_mutex(shape.elem) : types.is_library_struct(type);
  const expr is_set =
      logic_.fresh(false, source.is_harmless ? source.doubt : fmt::format("whether a {} is nil", types.name(type)));
  if (!is_pointer || is_library || depth == deepest_pointer || types[shape.elem].kind == TypeKind::Array) {
    return opaque(type, is_set,
                  is_library || shape.kind == TypeKind::Basic || (source.is_harmless && shape.kind != TypeKind::Map));
  }
  Datum content = any(path, shape.elem, source, depth + 1);
  return {
      Kind::Pointer, shape.elem, {is_set}, {}, add_object(path, {source.state, "", shape.elem, std::move(content)})};
}

// A slice of pointers to structs holds whether each is set, and as its one part a copy of what each points to. The
// originals are shared, so a copy is read only where nothing writes.
Datum Memory::elements(ir::TypeId type, const Source* source, bool is_top) {
  if (const ir::TypeId target = types[type].elem; is_top && types[type].kind == TypeKind::Pointer &&
                                                  types[target].kind == TypeKind::Struct &&
                                                  !types.is_library_struct(target) && !types.holds_sync(target) &&
                                                  (source == nullptr || source->state == State::Shared)) {
    const expr is_set = source == nullptr ? logic_.zeros() : logic_.fresh(true, "whether a pointer in a slice is nil");
    return {Kind::Pointer, target, {is_set}, {elements(target, source, false)}};
  }
  if (types.holds_sync(type)) {
    throw Unsupported{"WaitGroups and mutexes in a slice or an array are not followed"};
  }
  if (types.sort(type)) {
    return {Kind::Scalar, type, {source == nullptr ? logic_.zeros() : logic_.fresh(true, source->doubt)}};
  }
  if (types[type].kind != TypeKind::Struct || types.is_library_struct(type)) {
    return {.type = type, .is_harmless = source == nullptr || types[type].kind == TypeKind::Basic};
  }
  return tuple_of(types, type, [&](ir::TypeId field) { return elements(field, source, false); });
}

Datum Memory::allocate(Path& path, ir::TypeId type, const std::string& label) {
  if (types.is_group(type)) {
    return zero(path, type);
  }
  if (types[type].kind == TypeKind::Array) {
    return make_slice(path, types[type].elem, logic_.number(types[type].length));
  }
  Datum content = zero(path, type);
  return {Kind::Pointer, type, {logic_.number(1)}, {}, add_object(path, {State::Own, label, type, std::move(content)})};
}

Datum Memory::make_slice(Path& path, ir::TypeId element, const expr& length) {
  Datum content = elements(element, nullptr);
  if (content.kind == Kind::Pointer && z3::eq(length, logic_.number(0))) {
    // So that "none is nil" stays an equality of arrays as it grows, which an invariant can say.
    set(content.terms[0], z3::const_array(length.get_sort(), logic_.number(1)));
  }
  return {Kind::Slice,
          element,
          {logic_.number(0), length},
          {},
          add_object(path, {State::Own, "[]", element, std::move(content)})};
}

Object& Memory::object_of(Path& path, const Datum& datum) const {
  if ((datum.kind != Kind::Pointer && datum.kind != Kind::Slice) || datum.object == no_object) {
    throw Unsupported{fmt::format("what this {} refers to is not followed", types.name(datum.type))};
  }
  if (path.heap[datum.object].state == State::Stale) {
    throw Unsupported{"it uses a slice that was appended to, which the longer one may overlap"};
  }
  return path.heap[datum.object];
}

Datum Memory::field_address(Path& path, Datum pointer, std::int32_t field) {
  Object& object = object_of(path, pointer);
  pointer.type = types[pointer.type].fields[field].type;
  pointer.fields.push_back(field);
  if (!types.is_group(pointer.type)) {
    return pointer;
  }
  return object.state == State::Exposed ? any(path, pointer.type, {why_it_may_change(object, whole)})
                                        : part_of(object.content, pointer.fields);
}

Datum Memory::element_address(const Datum& slice, const expr& index) {
  return {Kind::Pointer, slice.type, {logic_.number(1), (slice.terms[0] + index).simplify()}, {}, slice.object};
}

// Empty if the place keeps its value.
std::string Memory::why_it_may_change(const Object& object, std::int32_t field) const {
  const bool is_named = !object.label.empty() && object.label != "[]";
  if (object.state == State::Exposed) {
    return is_named ? "the package variable " + object.label : "memory that other code can change";
  }
  const ir::TypeId type = object.type;
  const bool changes = object.state == State::Shared && std::ranges::any_of(changes_, [&](const auto& change) {
                         const auto& [its_type, label, its_field] = change;
                         return its_type == type && (label == object.label || label.empty() || object.label.empty()) &&
                                (its_field == field || its_field == whole || field == whole);
                       });
  if (!changes) {
    return {};
  }
  return fmt::format("{}, which is written after goroutines share it", field != whole ? types[type].fields[field].name
                                                                       : is_named     ? object.label
                                                                                      : "memory");
}

Datum Memory::load(Path& path, const Datum& pointer) {
  Object& object = object_of(path, pointer);
  if (pointer.kind == Kind::Slice) {
    return copy_of_array(path, pointer);
  }
  if (types.holds_sync(pointer.type)) {
    throw Unsupported{"it copies a WaitGroup or a mutex"};
  }
  if (const std::string doubt = why_it_may_change(object, first_field(pointer)); !doubt.empty()) {
    return any(path, pointer.type, {doubt, object.state});
  }
  const Datum& part = part_of(object.content, pointer.fields);
  return pointer.terms.size() == 1 ? part : element_at(path, part, pointer.terms[1]);
}

// The value of an array is a slice that nothing writes to.
Datum Memory::copy_of_array(Path& path, Datum array) {
  const Object original = object_of(path, array);
  if (!types.sort(array.type) || !why_it_may_change(original, whole).empty()) {
    throw Unsupported{"a copy of this array is not followed"};
  }
  array.object = add_object(path, {State::Own, original.label, original.type, original.content});
  return array;
}

Datum Memory::element_at(Path& path, const Datum& arrays, const expr& index) {
  if (arrays.kind == Kind::Opaque) {
    return opaque(arrays.type, logic_.fresh(false, "an element of a slice"),
                  arrays.is_harmless && types[arrays.type].kind != TypeKind::Map);
  }
  if (arrays.kind == Kind::Pointer) {
    Datum pointer{Kind::Pointer, arrays.type, {z3::select(arrays.terms[0], index).simplify()}};
    pointer.object = add_object(path, {State::Shared, "", arrays.type, element_at(path, arrays.parts[0], index)});
    return pointer;
  }
  Datum element{arrays.kind, arrays.type};
  for (const expr& array : arrays.terms) {
    element.terms.push_back(z3::select(array, index).simplify());
    path.facts.push_back(in_range(element.terms[0], arrays.type));
  }
  for (const Datum& part : arrays.parts) {
    element.parts.push_back(element_at(path, part, index));
  }
  return element;
}

void Memory::store(Path& path, const Datum& pointer, const Datum& value) {
  Object& object = object_of(path, pointer);
  if (pointer.kind == Kind::Slice) {
    if (object.state != State::Own || value.kind != Kind::Slice) {
      throw Unsupported{"this assignment to a whole array is not followed"};
    }
    object.content = object_of(path, value).content;
    return;
  }
  if (types.holds_sync(pointer.type)) {
    throw Unsupported{"it overwrites a WaitGroup or a mutex"};
  }
  if (object.state != State::Own && !types.is_plain(pointer.type)) {
    throw Unsupported{fmt::format("it stores a {} where other goroutines can reach it", types.name(pointer.type))};
  }
  if (object.state != State::Own) {  // An argument of main may point to a package variable.
    changes_.emplace(object.type, object.label, first_field(pointer));
  } else if (pointer.terms.size() == 1) {
    part_of(object.content, pointer.fields) = value;
  } else {
    put(path, part_of(object.content, pointer.fields), pointer.terms[1], value);
  }
}

void Memory::put(Path& path, Datum& arrays, const expr& index, const Datum& value) {
  if (arrays.kind == Kind::Pointer) {
    if (value.kind != Kind::Pointer) {
      throw Unsupported{"it puts a pointer that is not followed in a slice"};
    }
    share(path, value);
    const expr flags = z3::store(arrays.terms[0], index, logic_.flag(value.terms[0] != 0));
    if (!logic_.must(path, flags == arrays.terms[0])) {
      set(arrays.terms[0], flags);
    }
    if (value.object != no_object) {
      put(path, arrays.parts[0], index, path.heap[value.object].content);
    }
    return;
  }
  if (arrays.kind == Kind::Scalar) {
    set(arrays.terms[0], z3::store(arrays.terms[0], index, term_of(value)));
  } else if (arrays.kind == Kind::Opaque && !is_harmless(path, value)) {
    if (types[arrays.type].kind != TypeKind::Interface) {
      throw Unsupported{"it puts a pointer, a function or a value with methods in a slice, or in a variadic call"};
    }
    arrays.is_harmless = false;  // Nothing can be done with it any more, other than printing.
  }
  for (std::size_t i = 0; i < arrays.parts.size(); ++i) {
    put(path, arrays.parts[i], index, value.parts.at(i));
  }
}

// Go may or may not reuse the array, so the old slice must not be used again.
Datum Memory::append(Path& path, const Datum& slice, const Datum& more) {
  std::int64_t count = 0;
  if (slice.kind != Kind::Slice || more.kind != Kind::Slice || !more.terms[1].is_numeral_i64(count) ||
      count > most_appended) {
    throw Unsupported{"it appends a slice of unknown length"};
  }
  Datum longer = make_slice(path, slice.type, logic_.number(0));
  set(longer.terms[1], (slice.terms[1] + more.terms[1]).simplify());
  if (slice.object != no_object) {
    if (object_of(path, slice).state != State::Own) {
      throw Unsupported{"it appends to a slice that other goroutines can reach"};
    }
    path.heap[longer.object].content = path.heap[slice.object].content;
    set(longer.terms[0], slice.terms[0]);
  }
  for (int i = 0; i < count; ++i) {
    store(path, element_address(longer, slice.terms[1] + i), load(path, element_address(more, logic_.number(i))));
  }
  if (slice.object != no_object) {
    path.heap[slice.object] = {State::Stale};
  }
  path.facts.push_back(longer.terms[1] <= logic_.power_of_two(length_bits));
  return longer;
}

Datum Memory::elements_of(Path& path, const Datum& slice) {
  if (slice.object == no_object) {
    return elements(slice.type, nullptr);
  }
  const Source changing{why_it_may_change(object_of(path, slice), whole)};
  return changing.doubt.empty() ? path.heap[slice.object].content : elements(slice.type, &changing);
}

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
    if (types.is_logger_or_generator(datum.type) && !logic_.must(path, datum.terms[0] != 0)) {
      throw Unsupported{fmt::format("it shares a {} that may be nil", types.name(shape.elem))};
    }
    if (shape.kind == TypeKind::Slice || (shape.kind == TypeKind::Map && datum.is_harmless) ||
        (shape.kind == TypeKind::Pointer && (!types.is_library_struct(shape.elem) || types.is_mutex(shape.elem)))) {
      throw Unsupported{fmt::format("it shares a {} that is not followed", types.name(datum.type))};
    }
  }
  if (datum.object == no_object) {
    return;
  }
  Object& object = object_of(path, datum);
  if (object.state == State::Exposed) {
    throw Unsupported{"it shares memory that other code can change"};
  }
  if (datum.kind == Kind::Pointer && (!datum.fields.empty() || datum.terms.size() > 1)) {
    throw Unsupported{"it shares a pointer to a field or an element"};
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
    return object.state != State::Stale && types.scalar(datum.type).bits != 8 && is_harmless(path, object.content);
  }
  return datum.kind == Kind::Opaque
             ? datum.is_harmless
             : std::ranges::all_of(datum.parts, [&](const Datum& part) { return is_harmless(path, part); });
}

}  // namespace chanwatch::futures
