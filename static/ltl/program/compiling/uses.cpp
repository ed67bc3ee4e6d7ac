#include "static/ltl/program/compiling/uses.hpp"

#include <algorithm>

#include "static/ltl/program/compiling/library.hpp"

namespace chanwatch::data {

Uses::Uses(Compiler& compiler, const ir::Function& function)
    : compiler_(compiler),
      function_(function),
      needed_(function.values.size()),
      escapes_(function.values.size()),
      skipped_(function.values.size()),
      replaced_(function.values.size()) {
  const ir::ValueId first = function.blocks.front().first;
  const ir::ValueId end = function.blocks.back().end;
  for (ir::ValueId id = first; id < end; ++id) {
    if (at(id).op == ir::Op::Store) {
      stores_[root(at(id).operands[0])].push_back(id);
    }
  }
  for (ir::ValueId id = first; id < end; ++id) {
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
  return at(whole).op != ir::Op::Alloc || (escapes(whole) && !is_literal(at(whole)));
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
  return is_valid_address(value.operands[0]) &&
         (value.op == ir::Op::FieldAddr || at(value.operands[1]).op == ir::Op::Const);
}

// It neither panics nor changes anything, so it is needed only if its result is.
bool Uses::is_pure(ir::ValueId id) const {
  const ir::Value& value = at(id);
  const auto is_constant = [&](std::size_t operand) { return at(value.operands[operand]).op == ir::Op::Const; };
  const auto is_positive = [&](std::size_t operand) {
    const auto& texts = at(value.operands[operand]).texts;
    return is_constant(operand) && !texts.empty() && parse_constant(texts[0]).value_or(0) > 0;
  };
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
      const std::string& op = value.texts[0];
      const ir::TypeId type = at(value.operands[0]).type;
      const bool may_panic = compiler_.types.integer(type) && (op == "/" || op == "%" || op == "<<" || op == ">>");
      return compiler_.types[type].kind == ir::TypeKind::Basic && (!may_panic || is_positive(1));
    }
    case ir::Op::Alloc:
      return is_unobserved(id);
    case ir::Op::FieldAddr:
    case ir::Op::IndexAddr:
      return is_valid_address(id);
    case ir::Op::Load:
      return is_valid_address(value.operands[0]) || at(value.operands[0]).op == ir::Op::Capture;
    case ir::Op::Store:
      return is_unobserved(root(value.operands[0])) && is_valid_address(value.operands[0]);
    case ir::Op::Slice:
      return is_unobserved(value.operands[0]) && std::ranges::count(value.operands, ir::none) == 3;
    case ir::Op::Call:
      return callee_of(value) != nullptr &&
             (only_observes(*callee_of(value)) || (draws_at_random(*callee_of(value)) && is_positive(1)));
    default:
      return false;
  }
}

bool Uses::has_no_effect(const ir::Value& call) const {
  const ir::Function* callee = callee_of(call);
  if (callee == nullptr) {
    return call.op == ir::Op::Builtin && (call.texts[0] == "print" || call.texts[0] == "println");
  }
  if (callee->name.starts_with("fmt.Fprint")) {
    const ir::Value& writer = at(call.operands[1]);
    if (writer.op != ir::Op::MakeInterface || compiler_.types.name(at(writer.operands[0]).type) != "*os.File") {
      return false;
    }
  }
  const Effect effect = effect_of(*callee);
  const bool initialises =
      callee->name.ends_with(".init") && compiler_.program.origin_of(*callee) == ir::Origin::Standard;
  return initialises || effect == Effect::None ||
         (effect == Effect::Formats && compiler_.formatting.is_harmless(function_, call));
}

void Uses::find_inputs() {
  for (const auto& [variable, stores] : stores_) {
    const ir::Value& value = at(variable);
    const Variable* input = compiler_.input_at(value);
    const bool is_local = value.op == ir::Op::Alloc;
    if (input == nullptr ||
        (is_local ? declaration_of(value) != Declared::WithValue : function_.kind != ir::FunctionKind::Initializer)) {
      continue;
    }
    replace(at(stores.front()).operands[1]);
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
  for (const ir::ValueId operand : at(value).operands) {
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
    const ir::Value& value = at(id);
    const bool dereferences = value.op == ir::Op::Load || value.op == ir::Op::Store || root(id) != id;
    const std::size_t count = skipped_[id] ? 0 : inputs_.contains(id) ? 1 : value.operands.size();
    for (std::size_t i = 0; i < count; ++i) {
      if (const ir::ValueId operand = value.operands[i]; operand != ir::none) {
        work.push_back(operand);
        if (i != 0 || !dereferences) {
          escapes_[root(operand)] = true;
        }
      }
    }
  }
}

}  // namespace chanwatch::data
