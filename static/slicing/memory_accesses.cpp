#include <numeric>

#include "static/slicing/function_slicer.hpp"

namespace chanwatch::slicing {
namespace {

constexpr std::uint64_t largest_local = 1024;  // The compiler moves large variables to the heap.

}  // namespace

FunctionSlicer::Access FunctionSlicer::access(ir::ValueId address) {
  const ir::Value& place = value(address);
  if (!is_part_address(place)) {
    const auto global = ir::as_if<ir::GlobalAddress>(place);
    const ir::TypeId type = type_of(address).elem;
    const bool is_given = type != ir::none && context_.places.is_given_away(type) &&
                          !stdlib::synchronises(stdlib::package_of(program_, type)) &&
                          (!global || context_.places.is_global_aliased(global->global));
    return {.root = address,
            .stable = !is_given,
            .name = global ? std::string_view(program_.globals[global->global].name) : ""};
  }
  const ir::ValueId base = ir::as<ir::Part>(place).base;
  const ir::TypeId part = type_of(address).elem;
  Access found = access(base);
  if (place.op == ir::Op::IndexAddr) {
    found.stride = std::gcd<std::uint64_t>(found.stride, types_.bytes().size(part));
    found.stable = false;
    return found;
  }
  const ir::TypeId whole = type_of(base).elem;
  const std::int32_t field = ir::as<ir::FieldAccess>(place).field;
  found.offset += types_.bytes().offset(whole, field);
  found.first_leaf += types_.first_leaf(whole, field);
  found.name = program_.types[whole].fields[field].name;
  found.stable = found.stable && !(context_.places.is_given_itself(part) &&
                                   context_.places.is_aliased(context_.places.key_at(id_, address)));
  return found;
}

Places::Storage FunctionSlicer::storage(ir::ValueId root) const {
  if (value(root).op != ir::Op::Alloc && value(root).op != ir::Op::Capture) {
    return Places::Storage::Memory;
  }
  const Places::Storage found = context_.places.storage(id_, root);
  if (found != Places::Storage::Local) {
    return found;
  }
  // After a panic, a result has whatever was last stored in it.
  const bool is_read_later =
      recovery_ != ir::none && recovery_ < std::ssize(function_.blocks) &&
      std::ranges::any_of(
          std::span(function_.values).first(function_.blocks[recovery_].end).subspan(function_.blocks[recovery_].first),
          [&](const ir::Value& user) { return ir::uses(user, root); });
  return is_read_later || types_.bytes().size(type_of(root).elem) > largest_local ? Places::Storage::Memory : found;
}

// The alias analysis knows nothing of memory that leads to no channel, lock or code. But such memory can lead to a
// flag, or hold a reflect.Value, so reflection is taken to reach all of it that is not in an unexported field.
FunctionSlicer::Flags FunctionSlicer::shared(ir::ValueId address) const {
  const ir::Type& type = type_of(address);
  const alias::Layout& layout = context_.analysis.layout();
  if (type.kind == ir::TypeKind::Chan || layout.width(type.elem) + layout.width(type.key) > 0) {
    return context_.sites.is_shared(id_, address) ? slice::Instruction::Shared : 0;
  }
  const auto field = ir::as_if<ir::FieldAccess>(value(address));
  const bool is_hidden = field && !program_.types[type_of(field->base).elem].fields[field->field].open &&
                         !context_.places.is_aliased(context_.places.key_at(id_, address));
  const bool has_numbers = type.elem != ir::none && types_.kind(type.elem) == slice::Kind::Slice &&
                           types_.kind(program_.types[type.elem].elem) == slice::Kind::Scalar;
  return is_hidden || has_numbers ? 0 : slice::Instruction::Shared;
}

FunctionSlicer::Flags FunctionSlicer::load_flags(ir::ValueId address, const slice::Cell& cell) const {
  const bool may_get_error =
      (cell.flags & slice::Cell::Aliased) != 0 && context_.places.may_get_error(static_cast<ir::TypeId>(cell.type) - 1);
  return may_get_error ? shared(address) : 0;
}

TypeTable::Cells FunctionSlicer::made_as(ir::ValueId address, TypeTable::Cells cells) {
  const slice::Run makers = cells.empty() ? 0 : context_.sites.makers(id_, address);
  std::ranges::for_each(cells, [&](slice::Cell& cell) { cell.makers = makers; });
  return cells;
}

TypeTable::Cells FunctionSlicer::element_cells(ir::ValueId slice) {
  const ir::TypeId element = type_of(slice).elem;
  return made_as(slice, types_.leaves_at(element, context_.places.key(Places::Class::Element, element), 0,
                                         types_.bytes().size(element)));
}

void FunctionSlicer::emit_alloc(ir::ValueId at) {
  if (storage(at) == Places::Storage::Local) {
    const Operands variable = operands(at);
    emitter_.emit({.op = slice::Op::Move}, Operands(variable.size(), slice::constant(0)), variable);
  } else if (storage(at) == Places::Storage::Memory) {
    pending_.emplace_back().alloc = at;
    add_witnesses(pending_.back());
  }
}

// A constructor may have a method fill the object in, as a context gets its parent. The object is then followed if one
// of the arguments is, which are kept in a cell that nothing reads.
void FunctionSlicer::add_witnesses(Pending& object) {
  const ir::ValueId end = function_.blocks[ir::block_of(function_, object.alloc)].end;
  ir::ValueId variable = ir::none;  // If closures capture it.
  const auto is_object = [&](ir::ValueId root) {
    const auto load = ir::as_if<ir::Load>(value(root));
    return root == object.alloc || (load && load->address == variable);
  };
  for (ir::ValueId at = object.alloc; at < end; ++at) {
    if (const auto store = ir::as_if<ir::Store>(value(at)); store && store->value == object.alloc) {
      variable = store->address;
    }
    const auto call = ir::as_if<ir::Call>(value(at));
    if (!call || call->arguments.empty() || !is_object(root_of(function_, call->arguments[0]))) {
      continue;
    }
    for (const ir::ValueId argument : call->arguments) {
      if (argument < function_.params && slice::is_leaf(types_.kind(value(argument).type))) {
        object.witnesses.push_back(operand(argument));
      }
    }
    return;
  }
}

// An object is made before anything can see it. Once it has a value it is also made before any call, as a frame that
// waits there may have nothing but the object.
void FunctionSlicer::emit_pending(const ir::Value& next) {
  const bool ends_block =
      next.op == ir::Op::If || next.op == ir::Op::Jump || next.op == ir::Op::Return || next.op == ir::Op::Panic;
  const bool waits = next.is_call() || next.op == ir::Op::Send || next.op == ir::Op::Receive ||
                     next.op == ir::Op::Select || next.op == ir::Op::RunDefers;
  const auto is_due = [&](const Pending& object) {
    const bool is_result = recovery_ != ir::none && context_.places.has_no_alias(id_, object.alloc);
    return ends_block || (waits && (!object.values.empty() || is_result)) ||
           std::ranges::any_of(ir::uses_in(next), [&](const ir::Use& use) {
             return use.usage != ir::Usage::StoredTo && !(use.usage == ir::Usage::Base && is_part_address(next)) &&
                    root_of(function_, use.value) == object.alloc;
           });
  };
  std::erase_if(pending_, [&](const Pending& object) {
    if (!is_due(object)) {
      return false;
    }
    TypeTable::Cells cells = object.cells;
    Operands values = object.values;
    values.insert(values.end(), object.witnesses.begin(), object.witnesses.end());
    cells.resize(values.size());
    emitter_.emit({.op = slice::Op::New, .x = types_.add(cells)}, std::move(values), operands(object.alloc));
    return true;
  });
}

void FunctionSlicer::emit_load(ir::ValueId at) {
  const ir::ValueId address = ir::as<ir::Load>(value(at)).address;
  const ir::TypeId type = value(at).type;
  const Access place = access(address);
  if (storage(place.root) == Places::Storage::Constant || types_.leaves(type).empty()) {
    return;
  }
  const Operands results = operands(at);
  const bool is_scalar = types_.kind(type) == slice::Kind::Scalar;
  const auto give_unknown = [&] { emitter_.emit({.op = slice::Op::Move}, {slice::unknown}, results); };
  if (storage(place.root) == Places::Storage::Local) {
    if (is_scalar && place.root != address) {
      return give_unknown();
    }
    const Operands variable = operands(place.root);
    const auto first = variable.begin() + place.first_leaf;
    return emitter_.emit({.op = slice::Op::Move}, {first, first + results.size()}, results);
  }
  const auto global = ir::as_if<ir::GlobalAddress>(value(address));
  if (is_scalar && !(place.stable && (global || value(address).op == ir::Op::FieldAddr))) {
    return give_unknown();
  }
  const PlaceKey key = context_.places.key_at(id_, address);
  TypeTable::Cells cells = is_scalar ? TypeTable::Cells{types_.cell_at(type, key, place.offset, place.stride)}
                                     : made_as(address, types_.leaves_at(type, key, place.offset, place.stride));
  const slice::Operand base = operand(place.root);
  const slice::TextId name = context_.tables.text(is_scalar ? place.name : "");
  for (std::size_t index = 0; index < cells.size(); ++index) {
    cells[index].flags |= is_scalar ? slice::Cell::Stable : 0U;
    cells[index].flags |= global && slice::is_leaf(types_.kind(type)) && context_.places.is_never_nil(global->global)
                              ? slice::Cell::NeverNil
                              : 0U;
    emitter_.emit({.op = slice::Op::Load,
                   .flags = is_scalar ? Flags{0} : load_flags(address, cells[index]),
                   .x = types_.add(cells[index]),
                   .subject = name},
                  {base}, {results[index]});
  }
}

void FunctionSlicer::emit_store(ir::ValueId at) {
  const auto store = ir::as<ir::Store>(value(at));
  const ir::TypeId type = type_of(store.address).elem;
  const slice::Kind kind = types_.kind(type);
  const Access place = access(store.address);
  // No flag is read from an element.
  const bool is_element = kind == slice::Kind::Scalar && value(store.address).op == ir::Op::IndexAddr;
  if (storage(place.root) == Places::Storage::Constant || kind == slice::Kind::Plain || is_element) {
    return;
  }
  Operands values = operands(store.value);
  values.resize(types_.leaves(type).size(), slice::constant(0));
  if (storage(place.root) == Places::Storage::Local) {
    const Operands variable = operands(place.root);
    for (std::size_t index = 0; index < values.size() && (kind != slice::Kind::Scalar || place.root == store.address);
         ++index) {
      const slice::Operand leaf = variable[place.first_leaf + index];
      place.stride == 0 ? emitter_.emit({.op = slice::Op::Move}, {values[index]}, {leaf})
                        : emitter_.emit({.op = slice::Op::Join}, {values[index], leaf}, {leaf});
    }
    return;
  }
  const PlaceKey key = context_.places.key_at(id_, store.address);
  TypeTable::Cells cells = types_.leaves_at(type, key, place.offset, place.stride);
  if (const auto object = std::ranges::find(pending_, place.root, &Pending::alloc); object != pending_.end()) {
    for (std::size_t index = 0; index < cells.size(); ++index) {
      object->cells.push_back(cells[index]);
      object->values.push_back(values[index]);
    }
    return;
  }
  const slice::Operand base = operand(place.root);
  cells = std::ranges::any_of(values, slice::is_register) ? made_as(store.address, std::move(cells)) : cells;
  const slice::Cell whole = types_.cell_at(type, key, place.offset, place.stride);
  if (kind == slice::Kind::Scalar) {
    return emitter_.store(base, whole, values[0]);
  }
  if ((kind == slice::Kind::Struct || kind == slice::Kind::Array) && slice::is_register(base)) {
    emitter_.emit({.op = slice::Op::Overwrite, .x = types_.add(whole)}, {base});
  }
  const Flags flags = std::ranges::any_of(values, slice::is_register) ? shared(store.address) : 0;
  for (std::size_t index = 0; index < cells.size(); ++index) {
    emitter_.store(base, cells[index], values[index], flags);
  }
}

TypeTable::Cells FunctionSlicer::cells_behind(ir::ValueId holder, Places::Class part) {
  const ir::TypeId whole = value(holder).type;
  const ir::Type& type = program_.types[whole];
  const ir::TypeId held = part == Places::Class::MapKey ? type.key : type.elem;
  const std::uint64_t of_map = part == Places::Class::Message ? 0 : context_.places.shape(whole);
  TypeTable::Cells cells =
      types_.leaves_at(held, context_.places.key(part, held, of_map), 0, types_.bytes().size(held));
  for (slice::Cell& cell : cells) {
    cell.flags |= part == Places::Class::Message ? slice::Cell::InChannel : slice::Cell::InMap;
    cell.whole = TypeTable::id(whole);
  }
  return made_as(holder, std::move(cells));
}

void FunctionSlicer::emit_map_access(ir::ValueId at) {
  const ir::Value& each = value(at);
  const ir::ValueId map = each.op == ir::Op::Next ? ir::as<ir::Range>(value(ir::as<ir::Next>(each).range)).collection
                          : each.op == ir::Op::MapUpdate ? ir::as<ir::MapUpdate>(each).map
                                                         : ir::as<ir::IndexAccess>(each).base;
  const Operands results = each.op == ir::Op::MapUpdate ? Operands() : operands(at);
  std::vector<bool> loaded(results.size());
  if (type_of(map).kind == ir::TypeKind::Map) {
    const auto use = [&](Places::Class part, const auto& emit_leaf) {
      for (std::size_t index = 0; const slice::Cell& cell : cells_behind(map, part)) {
        emit_leaf(index++, cell);
      }
    };
    const auto load = [&](Places::Class part, std::size_t first, std::size_t count) {
      use(part, [&](std::size_t index, const slice::Cell& cell) {
        if (index < count) {
          loaded[first + index] = true;
          emitter_.emit({.op = slice::Op::Load, .x = types_.add(cell)}, {operand(map)}, {results[first + index]});
        }
      });
    };
    const auto store = [&](Places::Class part, const Operands& values) {
      use(part, [&](std::size_t index, const slice::Cell& cell) {
        if (index < values.size() && slice::is_register(values[index])) {
          emitter_.store(operand(map), cell, values[index], shared(map));
        }
      });
    };
    if (const auto update = ir::as_if<ir::MapUpdate>(each)) {
      store(Places::Class::MapKey, operands(update->key));
      store(Places::Class::MapElement, operands(update->value));
    } else if (each.op == ir::Op::Lookup) {
      load(Places::Class::MapElement, 0, results.size());
    } else {
      load(Places::Class::MapKey, types_.first_leaf(each.type, 1), types_.leaf_count(each.type, 1));
      load(Places::Class::MapElement, types_.first_leaf(each.type, 2), types_.leaf_count(each.type, 2));
    }
  }
  for (std::size_t index = 0; index < results.size(); ++index) {
    if (!loaded[index]) {
      emitter_.emit({.op = slice::Op::Move}, {slice::unknown}, {results[index]});
    }
  }
}

// The result is the same array, or a new one that has the old elements too.
void FunctionSlicer::emit_append(ir::ValueId at) {
  const std::span<const ir::ValueId> slices = ir::as<ir::Builtin>(value(at)).arguments;
  copy_elements(slices[0], slices[1]);
  TypeTable::Cells cells;
  Operands values;
  for (const ir::ValueId source : slices) {
    for (const slice::Cell& cell : element_cells(source)) {
      cells.push_back(cell);
      values.push_back(emitter_.load(operand(source), cell, load_flags(source, cell) | slice::Instruction::Tries));
    }
  }
  const slice::Operand grown = emitter_.compute({.op = slice::Op::New, .x = types_.add(cells)}, std::move(values),
                                                TypeTable::id(value(at).type));
  emitter_.emit({.op = slice::Op::Join}, {operand(slices[0]), grown}, operands(at));
}

// With no source, the elements are cleared.
void FunctionSlicer::copy_elements(ir::ValueId to, ir::ValueId from) {
  const ir::TypeId element = type_of(to).elem;
  const PlaceKey key = context_.places.key(Places::Class::Element, element);
  const std::uint32_t stride = types_.bytes().size(element);
  if (!slice::is_leaf(types_.kind(element)) && slice::is_register(operand(to))) {
    emitter_.emit({.op = slice::Op::Overwrite, .x = types_.add(types_.cell_at(element, key, 0, stride))},
                  {operand(to)});
  }
  const TypeTable::Cells sources = from == ir::none ? TypeTable::Cells() : element_cells(from);
  for (std::size_t index = 0; const slice::Cell& cell : element_cells(to)) {
    const slice::Operand copied =
        index < sources.size()
            ? emitter_.load(operand(from), sources[index++], load_flags(from, cell) | slice::Instruction::Tries)
            : slice::constant(0);
    emitter_.store(operand(to), cell, copied, shared(to));
  }
}

}  // namespace chanwatch::slicing
