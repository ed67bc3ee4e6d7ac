#include "static/alias/uses.hpp"

#include <algorithm>

#include "static/alias/meanings.hpp"

namespace chanwatch::alias {
namespace {

using ir::Op;
using ir::TypeKind;
using ir::ValueId;

const ir::Block& block_of(const ir::Function& function, ValueId instruction) {
  return *std::ranges::upper_bound(function.blocks, instruction, {}, &ir::Block::end);
}

ValueId whole_of(const ir::Function& function, ValueId address) {
  while (address != ir::none && selects_part(function.values[address])) {
    address = function.values[address].operands[0];
  }
  return address;
}

bool publishes(const ir::Function& function, const ir::Value& user, ValueId variable) {
  for (std::size_t index = 0; index < user.operands.size(); ++index) {
    if (passes_on(user, index) && whole_of(function, user.operands[index]) == variable) {
      return true;
    }
  }
  return false;
}

bool is_arithmetic(const ir::Value& value) {
  return value.op == Op::BinOp || value.op == Op::Convert || value.op == Op::ChangeType ||
         (value.op == Op::Builtin && value.texts[0] == "Add");
}

// Whether `is_origin` holds for the value, or for one from which it is worked out by the instructions from `first` on.
template <typename IsOrigin>
bool comes_from(const ir::Function& function, ValueId value, ValueId first, IsOrigin is_origin) {
  std::vector<bool> seen(function.values.size());
  for (std::vector<ValueId> open{value}; !open.empty();) {
    const ValueId at = open.back();
    open.pop_back();
    if (at < first || seen[at]) {
      continue;
    }
    seen[at] = true;
    if (is_origin(function.values[at])) {
      return true;
    }
    if (is_arithmetic(function.values[at])) {
      open.insert(open.end(), function.values[at].operands.begin(), function.values[at].operands.end());
    }
  }
  return false;
}

}  // namespace

bool passes_on(const ir::Value& user, std::size_t operand) {
  return user.op != Op::Load && !selects_part(user) && (user.op != Op::Store || operand != 0);
}

bool initialises(const ir::Function& function, ValueId store) {
  const ValueId variable = whole_of(function, function.values[store].operands[0]);
  if (function.values[variable].op != Op::Alloc) {
    return function.values[variable].op == Op::Global && function.kind == ir::FunctionKind::Initializer;
  }
  // Follows every path from where the variable is made, until it is made anew.
  std::vector<bool> seen(2 * function.blocks.size());
  for (std::vector<std::pair<ValueId, bool>> open{{variable + 1, false}}; !open.empty();) {
    auto [at, published] = open.back();
    open.pop_back();
    const ir::Block& block = block_of(function, at);
    for (; at < block.end && at != variable; ++at) {
      if (at == store && published) {
        return false;
      }
      published = published || publishes(function, function.values[at], variable);
    }
    for (const std::int32_t next : block.next) {
      if (const std::size_t state = 2 * next + (published ? 1 : 0); at == block.end && !seen[state]) {
        seen[state] = true;
        open.emplace_back(function.blocks[next].first, published);
      }
    }
  }
  return true;
}

bool is_only_compared(const ir::Function& function, ValueId value) {
  return std::ranges::all_of(function.values, [&](const ir::Value& user) {
    return std::ranges::count(user.operands, value) == 0 ||
           (user.op == Op::BinOp && (user.texts[0] == "<" || user.texts[0] == ">" || user.texts[0].ends_with('=')));
  });
}

bool restores_pointer(const ir::Program& program, const ir::Function& function, ValueId conversion) {
  // Whatever can wait or call leaves time for a proof while the address is only an integer.
  ValueId first = conversion;
  for (const ValueId start = block_of(function, conversion).first; first > start;) {
    const Op op = function.values[--first].op;
    if (op == Op::Call || op == Op::Invoke || op == Op::Send || op == Op::Receive || op == Op::Select) {
      break;
    }
  }
  return comes_from(function, function.values[conversion].operands[0], first, [&](const ir::Value& value) {
    if (value.op != Op::Call && value.op != Op::Convert) {
      return false;
    }
    const ir::Value& operand = function.values[value.operands[0]];
    return value.op == Op::Convert ? program.types[operand.type].kind == TypeKind::Unsafe
                                   : operand.op == Op::Function &&
                                         meaning_of(program.functions[operand.numbers[0]]) == Meaning::GivesAddress;
  });
}

bool points_at_integers(const ir::Program& program, const ir::Function& function, ValueId pointer) {
  return comes_from(function, pointer, 0, [&](const ir::Value& value) {
    if (value.type == ir::none || program.types[value.type].kind != TypeKind::Pointer) {
      return false;
    }
    const ir::Type* pointee = &program.types[program.types[value.type].elem];
    while (pointee->kind == TypeKind::Array || (pointee->kind == TypeKind::Struct && !pointee->fields.empty())) {
      pointee = &program.types[pointee->kind == TypeKind::Array ? pointee->elem : pointee->fields[0].type];
    }
    return pointee->kind == TypeKind::Basic && program.types[pointee->underlying].name != "string";
  });
}

}  // namespace chanwatch::alias
