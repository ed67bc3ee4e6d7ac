#include "monitor/instances/evaluator.hpp"

// What fmt, encoding/json, errors and sort can do with a value: go through its exported fields, call the methods of
// what they find, and for some, assign there. Whatever other reflection is given is lost.
namespace chanwatch::instances {

using slice::Kind;
using slice::Reflection;

constexpr int deepest_in_a_word = 16;

void Evaluator::offer(const Reference& box, Reflection how) {
  if (Pool& pool = how == Reflection::CopiesError ? assignable_ : revealed_; sets_.absorb(pool.boxes, sets_.of(box))) {
    agenda_.wake(pool.watchers);
  }
}

// The structs and arrays between a value of one word and that word have no place in memory.
void Evaluator::offer_parts(const Reference& box, Reflection how) {
  Reference part = box;
  for (int depth = 0; typing_.type(part.type).kind >= Kind::Struct && depth < deepest_in_a_word; ++depth) {
    const slice::Type& type = typing_.type(part.type);
    part.type = type.kind == Kind::Array || type.fields == 0 ? type.element : code_.run(type.fields)[1];
    if (typing_.only_word(part.type)) {
      offer(part, how);
    }
  }
  if (typing_.type(part.type).kind >= Kind::Struct) {
    objects_.lose(box.node);
  }
}

void Evaluator::reveal_box(const Reference& box, Reflection how) {
  const Kind kind = typing_.type(box.type).kind;
  // A struct that is assigned takes its unexported fields along.
  if (box.type == 0 || (how != Reflection::Reads && kind >= Kind::Struct)) {
    return objects_.lose(box.node);
  }
  offer(box, how);
  if (how == Reflection::CopiesError) {
    // It may be the target.
    objects_.overwrite(box.address(), typing_.type(typing_.type(box.type).element).size);
  } else if (box.form == Reference::Form::Indirect) {
    reveal_place(box.address(), box.type, how);
  } else if (const std::optional<slice::Cell> word = typing_.only_word(box.type)) {
    offer_parts(box, how);
    reveal_leaf(sets_.of(box.address()), word->type, how);
  }
}

void Evaluator::reveal_leaf(Value value, slice::TypeId id, Reflection how) {
  const slice::Type& type = typing_.type(id);
  for (const Reference& each : sets_.members(value)) {
    if (type.kind == Kind::Interface) {
      reveal_box(each, how);
      continue;
    }
    if (typing_.only_word(id)) {
      offer(each.boxed(id, Reference::Form::Direct), how);
    }
    if (type.kind == Kind::Slice && how == Reflection::Assigns && typing_.type(type.element).kind >= Kind::Struct) {
      objects_.lose(each.node);
    } else if (type.kind == Kind::Pointer || type.kind == Kind::Slice) {
      reveal_place(each.moved(0, type.kind == Kind::Slice ? typing_.type(type.element).size : 0), type.element, how);
    } else if (type.kind == Kind::Map &&
               places_revealed_.emplace(each.boxed(id, Reference::Form::Direct), id, how).second) {
      agenda_.add([this, each, id, how] { read_map(each, id, how); });
    }
  }
}

void Evaluator::reveal_place(const Reference& place, slice::TypeId type, Reflection how) {
  if (objects_.is_frame(place.node)) {
    objects_.lose(place.node);
  } else if (!objects_.offset(sets_.of(place), 0, 0).is_empty() && places_revealed_.emplace(place, type, how).second) {
    agenda_.add([this, place, type, how] { read_place(place, type, how); });
  }
}

void Evaluator::read_place(const Reference& place, slice::TypeId id, Reflection how) {
  const slice::Type& type = typing_.type(id);
  agenda_.spend();
  if (how == Reflection::Assigns) {
    objects_.overwrite(place, type.size);
  }
  if (type.methods != 0 && type.kind != Kind::Interface && type.kind > Kind::Scalar) {
    offer(place.boxed(id, Reference::Form::Indirect), Reflection::Reads);
  }
  if (type.pointer != 0) {
    offer(place.boxed(type.pointer, Reference::Form::Direct), Reflection::Reads);
  }
  if (type.kind == Kind::Array) {
    reveal_place(place.moved(0, typing_.type(type.element).size), type.element, how);
  }
  for (auto fields = code_.run(type.fields); !fields.empty(); fields = fields.subspan(3)) {
    if (fields[2] != 0) {
      reveal_place(place.moved(fields[0], 0), fields[1], how);
    }
  }
  if (slice::is_leaf(type.kind) && type.kind != Kind::Container && type.leaves != 0) {
    reveal_leaf(objects_.load(sets_.of(place), code_.cells[code_.run(type.leaves)[0]]), id, how);
  }
}

void Evaluator::read_map(const Reference& map, slice::TypeId id, Reflection how) {
  for (const slice::TypeId part : {typing_.type(id).key, typing_.type(id).element}) {
    const slice::Type& type = typing_.type(part);
    for (const slice::CellId leaf :
         type.kind == Kind::Scalar ? std::span<const slice::CellId>() : code_.run(type.leaves)) {
      slice::Cell cell = code_.cells[leaf];
      cell.flags |= slice::Cell::InMap;
      cell.whole = id;
      const Value held = objects_.load(sets_.of(map), cell);
      // A method would be called on a copy that has no place.
      const bool is_copied = type.kind >= Kind::Struct || (type.kind == Kind::Slice && type.methods != 0);
      is_copied ? objects_.lose(held) : reveal_leaf(held, cell.type, how);
    }
  }
}

void Evaluator::swap_elements(const Reference& box) {
  const slice::Type& type = typing_.type(box.type);
  if (type.kind != Kind::Slice || code_.run(type.leaves).size() != 1) {
    return objects_.lose(box.node);
  }
  const Value elements = objects_.offset(unbox(box).at(0), 0, typing_.type(type.element).size);
  for (const Reference& place : sets_.members(elements)) {
    objects_.overwrite(place, typing_.type(type.element).size);
    for (const slice::CellId leaf : code_.run(typing_.type(type.element).leaves)) {
      objects_.store(sets_.of(place), code_.cells[leaf], objects_.load(sets_.of(place), code_.cells[leaf]), false);
    }
  }
}

}  // namespace chanwatch::instances
