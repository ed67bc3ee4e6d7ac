#include "static/ltl/program/compiling/uses.hpp"

#include "static/ltl/program/compiling/initialisation.hpp"
#include "static/ltl/program/compiling/library.hpp"

namespace chanwatch::data {

Uses::Uses(Compiler& compiler, const ir::Function& function)
    : compiler_(compiler),
      function_(function),
      needed_(function.values.size()),
      escapes_(function.values.size()),
      skipped_(function.values.size()),
      replaced_(function.values.size()) {
  if (function.blocks.empty()) {
    return;
  }
  const ir::ValueId first = function.blocks.front().first;
  const ir::ValueId end = function.blocks.back().end;
  for (ir::ValueId id = first; id < end; ++id) {
    if (const auto store = as_if<ir::Store>(at(id))) {
      stores_[root(store->address)].push_back(id);
    }

    skipped_[id] = at(id).is_call() && has_no_effect(at(id));
  }
  find_inputs();
  for (ir::ValueId id = first; id < end; ++id) {
    if (!replaced_[id] && !skipped_[id] && !is_pure(id)) {
      need(id);
    }
  }
}

bool Uses::is_shared(ir::ValueId address) const {
  const ir::ValueId whole = root(address);
  return at(whole).op != ir::Op::Alloc || (escapes(whole) && !effects::is_literal(at(whole)));
}

// A variable that matters only if the program reads it.
bool Uses::is_unobserved(ir::ValueId value) const {
  return at(value).op == ir::Op::Alloc && compiler_.mirror_of(at(value)) == 0 &&
         compiler_.input_at(at(value)) == nullptr;
}

bool Uses::is_valid_address(ir::ValueId address) const {
  const ir::Value& value = at(address);
  if (root(address) == address) {
    return value.op == ir::Op::Alloc || value.op == ir::Op::Global;
  }
  return is_valid_address(as<ir::Part>(value).base) &&
         (value.op == ir::Op::FieldAddr || at(as<ir::IndexAccess>(value).index).op == ir::Op::Const);
}

// It neither panics nor changes anything, so it is needed only if its result is.
bool Uses::is_pure(ir::ValueId id) const {
  const ir::Value& value = at(id);
  const auto is_positive = [&](ir::ValueId number) { return ir::integer_constant(at(number)) > 0; };
  switch (value.op) {
    case ir::Op::Extract:
    case ir::Op::Field:
    case ir::Op::UnOp:
    case ir::Op::Convert:
    case ir::Op::ChangeType:
    case ir::Op::ChangeInterface:
    case ir::Op::MakeInterface:
      return true;
    case ir::Op::BinOp: {
      using enum ir::Operator;
      const auto binary = as<ir::BinOp>(value);
      const ir::TypeId type = at(binary.x).type;
      const bool may_panic = compiler_.types.integer(type) && (binary.op == Divide || binary.op == Remainder ||
                                                               binary.op == ShiftLeft || binary.op == ShiftRight);
      return compiler_.types[type].kind == ir::TypeKind::Basic && (!may_panic || is_positive(binary.y));
    }
    case ir::Op::Alloc:
      return is_unobserved(id);
    case ir::Op::FieldAddr:
    case ir::Op::IndexAddr:
      return is_valid_address(id);
    case ir::Op::Load:
      return is_valid_address(as<ir::Load>(value).address) || at(as<ir::Load>(value).address).op == ir::Op::Capture;
    case ir::Op::Store:
      return is_unobserved(root(as<ir::Store>(value).address)) && is_valid_address(as<ir::Store>(value).address);
    case ir::Op::Slice:
      return is_unobserved(as<ir::Slice>(value).base) && ir::uses_in(value).size() == 1;  // It has no bounds.
    case ir::Op::Call: {
      const stdlib::Function callee = stdlib::callee(compiler_.program, function_, value);
      return callee.has(stdlib::OnlyObserves) ||
             (draws_at_random(callee) && is_positive(as<ir::Call>(value).arguments[0]));
    }
    default:
      return false;
  }
}

bool Uses::has_no_effect(const ir::Value& call) const {
  const ir::Program& program = compiler_.program;
  const ir::FunctionId id = ir::static_callee(function_, call);
  if (id == ir::none) {
    return is_builtin(call, ir::BuiltinName::Print) || is_builtin(call, ir::BuiltinName::Println);
  }
  const ir::Function& callee = program.functions[id];
  const stdlib::Function known = stdlib::lookup(program, callee);
  if (known.is(stdlib::Operation::Fprint)) {
    const ir::Value& writer = at(as<ir::Call>(call).arguments[0]);
    if (writer.op != ir::Op::MakeInterface ||
        stdlib::pointee_of(program, at(as<ir::Conversion>(writer).x).type) != stdlib::Type::File) {
      return false;
    }
  }
  return (initialises(program, callee) && program.origin_of(callee) == ir::Origin::Standard) ||
         known.has(stdlib::NoEffect) ||
         (only_formats(program, callee) && compiler_.formatting.is_harmless(function_, call));
}

void Uses::find_inputs() {
  for (const auto& [variable, stores] : stores_) {
    const ir::Value& value = at(variable);
    const Variable* input = compiler_.input_at(value);
    const bool is_local = value.op == ir::Op::Alloc;
    if (input == nullptr || (is_local ? as<ir::Alloc>(value).declared != ir::Declaration::WithValue
                                      : function_.kind != ir::FunctionKind::Initializer)) {
      continue;
    }
    replace(as<ir::Store>(at(stores.front())).value);
    if (is_local) {
      inputs_[stores.front()] = input;
    } else {
      replaced_[stores.front()] = true;  // It was chosen before any initializer ran.
    }
  }
}

void Uses::replace(ir::ValueId value) {
  if (value == ir::none || replaced_[value] || at(value).op == ir::Op::Alloc || at(value).op == ir::Op::Receive ||
      at(value).op == ir::Op::Select) {
    return;
  }
  replaced_[value] = true;
  for (const ir::ValueId operand : at(value).uses()) {
    replace(operand);
  }
}

void Uses::need(ir::ValueId first) {
  for (std::vector<ir::ValueId> work{first}; !work.empty();) {
    const ir::ValueId id = work.back();
    work.pop_back();
    if (needed_[id]) {
      continue;
    }
    needed_[id] = true;
    if (is_unobserved(id) && stores_.contains(id)) {
      work.insert(work.end(), stores_[id].begin(), stores_[id].end());
    }
    for (const auto& [operand, usage, position] : ir::uses_in(at(id))) {
      if (skipped_[id] || (usage == ir::Usage::Stored && inputs_.contains(id))) {
        continue;
      }
      work.push_back(operand);
      if (usage != ir::Usage::LoadedFrom && usage != ir::Usage::StoredTo &&
          (usage != ir::Usage::Base || root(id) == id)) {
        escapes_[root(operand)] = true;
      }
    }
  }
}

}  // namespace chanwatch::data
