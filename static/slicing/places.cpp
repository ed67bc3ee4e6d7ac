#include "static/slicing/places.hpp"

#include "static/alias/built_ins.hpp"
#include "static/go/control_flow.hpp"

namespace chanwatch::slicing {

using ir::as;
using ir::Op;
using ir::TypeKind;

std::vector<bool> compiled_blocks(const ir::Function& function) {
  ir::Edges next = ir::successors(function);
  for (ir::BlockId block = 0; block < std::ssize(next); ++block) {
    const auto test = ir::as_if<ir::If>(ir::terminator(function, block));
    const auto comparison = test ? ir::as_if<ir::BinOp>(function.values[test->condition]) : std::nullopt;
    if (const auto known = test ? ir::as_if<ir::Const>(function.values[test->condition]) : std::nullopt) {
      next[block] = {function.blocks[block].next[known->boolean() == true ? 0 : 1]};
    } else if (comparison && function.values[comparison->x].op == Op::Const &&
               function.values[comparison->y].op == Op::Const) {
      next[block].clear();  // A switch on a constant, any of whose cases may be left out.
    }
  }
  std::vector<bool> reached(next.size());
  if (!reached.empty()) {
    ir::mark_reachable(next, 0, reached);
  }
  return reached;
}

Places::Places(const alias::Analysis& analysis)
    : analysis_(analysis),
      program_(analysis.program()),
      shapes_(program_.types.size()),
      globals_(program_.globals.size()) {
  for (ir::FunctionId id = 0; id < std::ssize(program_.functions); ++id) {
    const ir::Function& function = program_.functions[id];
    for (const ir::Value& value : function.values) {
      const auto made = ir::as_if<ir::MakeClosure>(value);
      const ir::FunctionId body = made ? ir::function_of(function, made->function) : ir::none;
      // A method value holds its receiver, and no variable.
      if (made && program_.functions[body].kind != ir::FunctionKind::Wrapper) {
        for (ir::ValueId capture = program_.functions[body].params; const ir::ValueId bound : made->bindings) {
          bindings_[{body, capture++}] = {id, bound};
        }
      }
    }
  }
  for (ir::FunctionId id = 0; id < std::ssize(program_.functions); ++id) {
    if (!is_replaced(id)) {
      read(id);
    } else if (!analysis_.known(id).is_atomic()) {
      // Such as a timer, which is the start of something larger.
      for (const ir::TypeId result : program_.types[program_.functions[id].signature].results) {
        note_cast_to(result);
      }
    }
  }
  for (const std::int32_t global : program_.exposed_globals) {
    globals_[global].aliased = true;
  }
}

bool Places::is_replaced(ir::FunctionId function) const {
  return analysis_.is_built_in(function) || analysis_.known(function).is_atomic();
}

bool Places::is_operated_on(const ir::Function& function, const ir::Value& user, const ir::Use& use) const {
  const ir::FunctionId callee = ir::static_callee(function, user);
  if (callee == ir::none || use.usage != ir::Usage::Argument || use.position != 0) {
    return false;
  }
  const stdlib::Function& known = analysis_.known(callee);
  return known.is_atomic() ? ir::is_call(user, ir::CallMode::Call)
                           : stdlib::is_mutex(known.receiver) && alias::BuiltIns::action_of(known.operation);
}

// A named type stands for itself, so a type that refers to itself ends here.
std::uint64_t Places::shape_of(ir::TypeId id) {
  if (id == ir::none || shapes_[id] != 0) {
    return id == ir::none ? 0 : shapes_[id];
  }
  const ir::Type& type = program_.types[id];
  if (type.underlying != id) {
    return shapes_[id] = absl::HashOf(id);
  }
  const ir::Scalar scalar = ir::scalar_of(program_, id);
  shapes_[id] = 1;
  std::uint64_t hash = absl::HashOf(type.kind, scalar.kind, scalar.bits, scalar.is_signed, type.length,
                                    shape_of(type.elem), shape_of(type.key));
  for (const ir::Field& field : type.fields) {
    hash = absl::HashOf(hash, field.name, shape_of(field.type));
  }
  for (const ir::TypeId result : type.results) {
    hash = absl::HashOf(hash, shape_of(result));
  }
  for (std::size_t index = 0; type.kind == TypeKind::Interface && index < type.methods.size(); ++index) {
    hash += absl::HashOf(program_.selectors[type.methods[index].first].name);
  }
  return shapes_[id] = hash;
}

Places::Name Places::origin(ir::FunctionId function, ir::ValueId address) const {
  Name name{function, address};
  for (auto bound = bindings_.find(name); bound != bindings_.end(); bound = bindings_.find(name)) {
    name = bound->second;
  }
  return program_.functions[name.first].values[name.second].op == Op::Alloc ? name : Name{ir::none, ir::none};
}

PlaceKey Places::key_at(ir::FunctionId id, ir::ValueId address) {
  const ir::Function& function = program_.functions[id];
  const ir::Value& value = function.values[address];
  const ir::TypeId type = program_.types[value.type].elem;
  if (value.op == Op::FieldAddr) {
    const auto access = as<ir::FieldAccess>(value);
    return field_key(program_.types[program_.types[function.values[access.base].type].elem].fields[access.field]);
  }
  if (value.op == Op::IndexAddr) {
    return key(Class::Element, type);
  }
  if (const auto named = ir::as_if<ir::GlobalAddress>(value)) {
    return key(Class::Global, type, named->global);
  }
  const Name variable = origin(id, address);
  return variable.first == ir::none ? key(Class::Pointee, type) : key(Class::Variable, type, absl::HashOf(variable));
}

void Places::read(ir::FunctionId id) {
  const ir::Function& function = program_.functions[id];
  std::vector<bool> reached(function.blocks.size());
  if (!reached.empty()) {
    ir::mark_reachable(ir::successors(function), 0, reached);
  }
  recovery_block_ = static_cast<ir::BlockId>(std::ranges::find(reached, false) - reached.begin());
  compiled_ = compiled_blocks(function);
  const bool is_standard =
      program_.origin_of(function) == ir::Origin::Standard && analysis_.known(id).package != stdlib::Package::Syscall;
  for (ir::ValueId at = 0; at < std::ssize(function.values); ++at) {
    const ir::Value& user = function.values[at];
    for (const ir::Use& use : ir::uses_in(user)) {
      note_use(id, at, use);
      note_error_target(function, user, use);
    }
    if (user.op == Op::MakeInterface) {
      boxed_.insert(function.values[as<ir::Conversion>(user).x].type);
    }
    const bool converts = user.op == Op::Convert || user.op == Op::MultiConvert;
    if (ir::is_builtin(user, ir::BuiltinName::UnsafeSlice) ||
        (converts && program_.types[function.values[as<ir::Conversion>(user).x].type].kind == TypeKind::Unsafe)) {
      note_cast_to(user.type);
    }
    if (!is_standard) {
      note_foreign(function, user);
    }
  }
}

void Places::note_use(ir::FunctionId id, ir::ValueId at, const ir::Use& use) {
  const ir::Function& function = program_.functions[id];
  const ir::Value& user = function.values[at];
  const ir::Value& used = function.values[use.value];
  if (!is_part_address(used) && used.op != Op::Alloc && used.op != Op::Global && used.op != Op::Capture) {
    return;
  }
  if (program_.types[used.type].kind != TypeKind::Pointer) {
    return;
  }
  const bool captures = use.usage == ir::Usage::Bound &&
                        program_.functions[ir::function_of(function, at)].kind != ir::FunctionKind::Wrapper;
  const bool operates = is_operated_on(function, user, use);
  const bool stores = use.usage == ir::Usage::StoredTo || operates;
  const bool passes = !captures && !stores && use.usage != ir::Usage::LoadedFrom &&
                      (use.usage != ir::Usage::Base || !is_part_address(user));
  if (passes) {
    aliased_.insert(key_at(id, use.value));
  }
  const ir::ValueId root = root_of(function, use.value);
  if (const auto named = ir::as_if<ir::GlobalAddress>(function.values[root])) {
    GlobalUse& global = globals_[named->global];
    global.aliased |= passes;
    global.stores += stores ? 1 : 0;
    if (user.op == Op::Store && root == use.value && stores && function.kind == ir::FunctionKind::Initializer) {
      global.initial = {id, as<ir::Store>(user).value};
    }
  } else if (const Name name = origin(id, root); name.first != ir::none) {
    Variable& variable = variables_[name];
    variable.aliased |= passes || operates;
    variable.aliased_when_compiled |= (passes || operates) && name.first == id &&
                                      compiled_[ir::block_of(function, at)] &&
                                      !(user.op == Op::Phi && is_declared(used));
    variable.captured |= captures;
    // After a panic, a result is read whether or not it was set.
    const ir::BlockId block = ir::block_of(function, at);
    variable.varies |= root != use.value || block == recovery_block_;
    variable.stores += stores ? 1 : 0;
    if (name.first == id && !std::exchange(variable.used, true) && use.usage == ir::Usage::StoredTo &&
        ir::block_of(function, at) == ir::block_of(function, root)) {
      variable.first_value = as<ir::Store>(user).value;
    }
  }
}

void Places::note_error_target(const ir::Function& function, const ir::Value& user, const ir::Use& use) {
  const auto named = ir::as_if<ir::FunctionValue>(function.values[use.value]);
  if (!named || !analysis_.known(named->function).has(stdlib::AssignsError)) {
    return;
  }
  const bool is_called = user.op == Op::Call && use.usage == ir::Usage::Called;
  const ir::Value& target = is_called ? function.values[as<ir::Call>(user).arguments.back()] : user;
  const ir::TypeId pointer =
      is_called && target.op == Op::MakeInterface ? function.values[as<ir::Conversion>(target).x].type : ir::none;
  if (pointer != ir::none && program_.types[pointer].kind == TypeKind::Pointer) {
    error_targets_.insert(shape(program_.types[pointer].elem));
  } else {
    any_gets_errors_ = true;
  }
}

void Places::note_foreign(const ir::Function& function, const ir::Value& value) {
  const auto pointee = [&](ir::TypeId type) {
    return program_.types[type].kind == TypeKind::Pointer ? program_.types[type].elem : ir::none;
  };
  const auto give = [&](ir::TypeId type) {
    if (type != ir::none) {
      given_itself_.insert(shape(type));
      ir::holds(program_, type, [&](ir::TypeId part) {
        given_away_.insert(shape(part));
        return false;
      });
    }
  };
  if (value.op == Op::Convert || value.op == Op::MultiConvert) {
    const ir::TypeId from = function.values[as<ir::Conversion>(value).x].type;
    if (program_.types[value.type].kind == TypeKind::Unsafe) {
      give(pointee(from));
    }
  } else if (ir::is_builtin(value, ir::BuiltinName::UnsafeSlice)) {
    give(pointee(function.values[as<ir::Builtin>(value).arguments[0]].type));
  } else if (const ir::FunctionId callee = ir::static_callee(function, value);
             callee != ir::none && is_replaced(callee) &&
             program_.origin_of(program_.functions[callee]) != ir::Origin::Standard) {
    for (const ir::ValueId argument : as<ir::Call>(value).arguments) {
      give(pointee(function.values[argument].type));
    }
  }
}

void Places::note_cast_to(ir::TypeId reference) {
  if (const ir::Type& type = program_.types[reference];
      type.kind == TypeKind::Pointer || type.kind == TypeKind::Slice) {
    cast_to_.insert(shape(type.elem));
  }
}

Places::Storage Places::storage(ir::FunctionId function, ir::ValueId address) const {
  const Name name = origin(function, address);
  if (name.first == ir::none) {
    return Storage::Memory;
  }
  const auto found = variables_.find(name);
  const Variable variable = found == variables_.end() ? Variable{} : found->second;
  if (variable.aliased || !variable.captured) {
    return variable.aliased ? Storage::Memory : Storage::Local;
  }
  const TypeKind kind = program_.types[program_.types[program_.functions[function].values[address].type].elem].kind;
  return variable.stores == 1 && variable.first_value != ir::none && !variable.varies && kind != TypeKind::Struct &&
                 kind != TypeKind::Array
             ? Storage::Constant
             : Storage::Memory;
}

bool Places::has_no_alias(ir::FunctionId function, ir::ValueId address) const {
  const auto found = variables_.find(origin(function, address));
  return found != variables_.end() && !found->second.aliased_when_compiled;
}

ir::ValueId Places::constant_of(ir::FunctionId function, ir::ValueId alloc) const {
  return variables_.at(Name{function, alloc}).first_value;
}

bool Places::is_never_nil(std::int32_t id, int depth) const {
  const GlobalUse& global = globals_[id];
  if (global.aliased || global.stores != 1 || global.initial.first == ir::none || depth > 4) {
    return false;
  }
  const ir::Function& function = program_.functions[global.initial.first];
  const ir::Value& value = function.values[global.initial.second];
  if (const auto load = ir::as_if<ir::Load>(value)) {
    const auto other = ir::as_if<ir::GlobalAddress>(function.values[load->address]);
    return other && is_never_nil(other->global, depth + 1) &&
           program_.globals[other->global].package != program_.globals[id].package;
  }
  return value.op == Op::MakeInterface || value.op == Op::Alloc ||
         stdlib::callee(program_, function, value).has(stdlib::NeverNil);
}

}  // namespace chanwatch::slicing
