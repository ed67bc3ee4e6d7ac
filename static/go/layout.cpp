#include "static/go/layout.hpp"

#include "static/go/types.hpp"

namespace chanwatch::ir {
namespace {

bool has_fields(const Type& type) { return type.kind == TypeKind::Struct || type.kind == TypeKind::Tuple; }
std::uint64_t aligned(std::uint64_t size, std::uint64_t to) { return (size + to - 1) / to * to; }

Layout::Shape shape_in_bytes(const Program& program, TypeId type) {
  constexpr std::uint32_t word = 8;
  const auto of = [](std::uint32_t size, std::uint32_t alignment) {
    return Layout::Shape{size, Layout::Inside::Nothing, alignment};
  };
  switch (const Scalar scalar = scalar_of(program, type); scalar.kind) {
    case Scalar::Kind::Bool:
      return of(1, 1);
    case Scalar::Kind::Integer:
    case Scalar::Kind::Float:
      return of(scalar.bits / 8, scalar.bits / 8);
    case Scalar::Kind::Complex:
      return of(scalar.bits / 8, scalar.bits / 16);
    case Scalar::Kind::String:
      return of(2 * word, word);
    default:
      break;
  }
  const TypeKind kind = program.types[type].kind;
  if (kind == TypeKind::Array || has_fields(program.types[type])) {
    return {};
  }
  return of((kind == TypeKind::Slice ? 3 : kind == TypeKind::Interface ? 2 : 1) * word, word);
}

}  // namespace

Layout Layout::in_bytes(const Program& program) {
  return {program, [&](TypeId type) { return shape_in_bytes(program, type); }, true};
}

Layout::Layout(const Program& program, const std::function<Shape(TypeId)>& shape_of, bool pads_end)
    : types_(program.types), entries_(types_.size()) {
  for (TypeId id = 0; id < std::ssize(types_); ++id) {
    entries_[id] = {.first_offset = static_cast<std::uint32_t>(offsets_.size()), .shape = shape_of(id)};
    offsets_.resize(offsets_.size() + (has_fields(types_[id]) ? types_[id].fields.size() : 0));
  }
  for (TypeId id = 0; id < std::ssize(types_); ++id) {
    measure(id, pads_end);
  }
}

const Layout::Entry& Layout::measure(TypeId id, bool pads_end) {
  Entry& entry = entries_[id];
  if (std::exchange(entry.measured, true)) {
    return entry;
  }
  const Type& type = types_[id];
  std::uint64_t size = entry.shape.own;
  const auto add = [&](TypeId part, std::uint64_t times) {
    const Entry& added = measure(part, pads_end);
    const std::uint64_t start = aligned(size, added.shape.alignment);
    entry.shape.alignment = std::max(entry.shape.alignment, added.shape.alignment);
    size = times != 0 && added.size > largest / times ? largest : std::min(start + (added.size * times), largest);
    return start;
  };
  if (type.kind == TypeKind::Array && entry.shape.inside != Inside::Nothing) {
    add(type.elem, entry.shape.inside == Inside::OneElement ? 1 : type.length);
  }
  for (std::size_t field = 0; has_fields(type) && field < type.fields.size(); ++field) {
    offsets_[entry.first_offset + field] = shows(id, field) ? add(type.fields[field].type, 1) : size;
  }
  // So that the address of a last field of no size is not that of the next object.
  if (pads_end && has_fields(type) && size > 0 && field_size(id, type.fields.size() - 1) == 0) {
    ++size;
  }
  entry.size = std::min(aligned(size, entry.shape.alignment), largest);
  return entry;
}

bool Layout::shows(TypeId type, std::size_t field) const {
  const Inside inside = entries_[type].shape.inside;
  return inside != Inside::Nothing && (inside != Inside::OpenFields || types_[type].fields[field].open);
}

std::uint64_t Layout::field_size(TypeId type, std::size_t field) const {
  return shows(type, field) ? size(types_[type].fields[field].type) : 0;
}

void Layout::walk(const Part& whole, const std::function<void(const Part&)>& visit) const {
  if (size(whole.type) == 0) {
    return;
  }
  visit(whole);
  const Type& type = types_[whole.type];
  if (type.kind == TypeKind::Array && size(type.elem) != 0) {
    for (std::uint64_t at = entries_[whole.type].shape.own; at < size(whole.type); at += size(type.elem)) {
      walk({whole.offset + at, type.elem, whole.owner, whole.field, true}, visit);
    }
  }
  const bool is_struct = type.kind == TypeKind::Struct;
  for (std::int32_t field = 0; has_fields(type) && field < std::ssize(type.fields); ++field) {
    if (shows(whole.type, field)) {
      walk({whole.offset + offset(whole.type, field), type.fields[field].type,
            is_struct ? type.underlying : whole.owner, is_struct ? field : whole.field, whole.repeated},
           visit);
    }
  }
}

}  // namespace chanwatch::ir
