#include "monitor/instances/evaluator.hpp"

// Reflection in general can do anything with a value's exported parts. The unexported ones it can only copy, as part of
// a struct, so those stay followed: they go to the cells that stand for all other memory.
namespace chanwatch::instances {
namespace {

using slice::Kind;

constexpr int deepest_nesting = 64;

}  // namespace

void Evaluator::escape(Value value, slice::TypeId id) {
  const slice::Type& type = typing_.type(id);
  for (const Reference& each : sets_.members(value)) {
    agenda_.spend();
    if (each.form != Reference::Form::Address) {
      escape_box(each);
    } else if (id != 0 && (type.kind == Kind::Pointer || type.kind == Kind::Slice)) {
      escape_place(each.moved(0, type.kind == Kind::Slice ? typing_.type(type.element).size : 0), type.element);
    } else {
      objects_.lose(each.node);
    }
  }
}

void Evaluator::escape_box(const Reference& box) {
  if (box.type == 0) {
    objects_.lose(box.node);
  } else if (box.form == Reference::Form::Indirect) {
    escape_place(box.address(), box.type);
  } else if (const std::optional<slice::Cell> word = typing_.only_word(box.type);
             word && !objects_.give_up_number(box)) {
    escape(sets_.of(box.address()), word->type);
  }
}

void Evaluator::escape_place(const Reference& place, slice::TypeId id) {
  const slice::Type& type = typing_.type(id);
  if (objects_.is_lost(place.node) || !places_revealed_.emplace(place, id, slice::Reflection::Escapes).second) {
    return;
  }
  if (objects_.is_frame(place.node) || (type.flags & slice::Type::Exposed) != 0) {
    return objects_.lose(place.node);
  }
  if (type.kind == Kind::Scalar) {
    return objects_.overwrite(place, type.size);
  }
  objects_.note_escape(place.node);
  agenda_.add([this, place, id, &type] {
    for (const slice::CellId leaf : code_.run(type.leaves)) {
      objects_.store({}, code_.cells[leaf], objects_.load_own(place, code_.cells[leaf]), false);
    }
    escape_exported(place, id, 0);
  });
}

void Evaluator::escape_exported(const Reference& place, slice::TypeId id, int depth) {
  const slice::Type& type = typing_.type(id);
  agenda_.spend(depth < deepest_nesting ? 1 : UINT32_MAX);
  if (agenda_.spent() > INT32_MAX) {
    return;
  }
  if (type.kind == Kind::Array) {
    escape_exported(place.moved(0, typing_.type(type.element).size), type.element, depth + 1);
  }
  for (auto fields = code_.run(type.fields); !fields.empty(); fields = fields.subspan(3)) {
    if (fields[2] != 0) {
      escape_exported(place.moved(fields[0], 0), fields[1], depth + 1);
    }
  }
  if (slice::is_leaf(type.kind) && type.kind != Kind::Container && type.leaves != 0) {
    escape(objects_.load_own(place, code_.cells[code_.run(type.leaves)[0]]), id);
  }
}

}  // namespace chanwatch::instances
