#include "static/termination/variables.hpp"

#include <algorithm>
#include <charconv>

namespace chanwatch::termination {
namespace {

using ir::Op;
using ir::ValueId;

struct User {
  ValueId value;
  std::size_t operand;
};

std::vector<User> users_of(const ir::Function& function, ValueId used) {
  std::vector<User> users;
  for (ValueId id = 0; id < std::ssize(function.values); ++id) {
    for (std::size_t operand = 0; operand < function.values[id].operands.size(); ++operand) {
      if (function.values[id].operands[operand] == used) {
        users.push_back({id, operand});
      }
    }
  }
  return users;
}

ir::FunctionId closed_over(const ir::Function& function, const ir::Value& closure) {
  return function.values[closure.operands[0]].numbers[0];
}

bool only_reads(const ir::Program& program, const ir::Function& function, User user) {
  const ir::Value& value = function.values[user.value];
  if (value.op != Op::MakeClosure) {
    return value.op == Op::Load;
  }
  const ir::Function& closure = program.functions[closed_over(function, value)];
  return !closure.blocks.empty() &&
         std::ranges::all_of(users_of(closure, closure.params + static_cast<ValueId>(user.operand) - 1),
                             [&](User inner) { return only_reads(program, closure, inner); });
}

bool writes(const ir::Function& function, User user) {
  return function.values[user.value].op == Op::Store && user.operand == 0;
}

// Whether a phi's operands are variables that are each made and set up just before it, once the last is done with.
bool joins_copies(const ir::Program& program, const ir::Function& function, const LoopNest& nest, ValueId phi) {
  const ir::Value& join = function.values[phi];
  for (std::size_t way = 0; way < join.operands.size(); ++way) {
    const ValueId copy = join.operands[way];
    const BlockId block = join.numbers[way];
    if (function.values[copy].op != Op::Alloc || nest.block_of(copy) != block ||
        function.blocks[block].next.size() != 1) {
      return false;
    }
    const auto sets_up = [&](User user) {
      return user.value == phi ||
             (nest.block_of(user.value) == block && (writes(function, user) || only_reads(program, function, user)));
    };
    const auto comes_later = [&](User user) { return nest.block_of(user.value) == block && user.value > copy; };
    if (!std::ranges::all_of(users_of(function, copy), sets_up) ||
        std::ranges::any_of(users_of(function, phi), comes_later)) {
      return false;
    }
  }
  return true;
}

// Of a variable that a function makes, or has itself captured.
Captured study_variable(const ir::Program& program, ir::FunctionId id, ValueId address) {
  const ir::Function& function = program.functions[id];
  const ir::Value& variable = function.values[address];
  if (variable.op == Op::Capture) {
    return study_capture(program, id, address);
  }
  const LoopNest nest(function);
  if (variable.op != Op::Alloc && (variable.op != Op::Phi || !joins_copies(program, function, nest, address))) {
    return {};
  }
  Captured captured{.is_fixed = true};
  bool shared = variable.op == Op::Phi;
  for (const User user : users_of(function, address)) {
    const ir::Value& value = function.values[user.value];
    const bool beside = nest.block_of(user.value) == nest.block_of(address);
    if (writes(function, user) && beside && !shared) {
      captured.integer = constant_of(function.values[value.operands[1]]);
    } else if (!only_reads(program, function, user)) {
      return {};
    }
    shared |= beside && value.op == Op::MakeClosure;
  }
  return captured;
}

}  // namespace

std::optional<std::int64_t> constant_of(const ir::Value& value) {
  if (value.op != Op::Const || value.texts.empty()) {
    return std::nullopt;
  }
  const std::string& text = value.texts[0];
  std::int64_t number = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  return failure == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

std::vector<ValueId> find_cells(const ir::Program& program, const ir::Function& function, const LoopNest& nest) {
  std::vector<ValueId> cells(function.values.size(), ir::none);
  for (ValueId id = 0; id < std::ssize(function.values); ++id) {
    const ir::Value& value = function.values[id];
    const auto is_private = [&](User user) { return writes(function, user) || only_reads(program, function, user); };
    if ((value.op == Op::Alloc || (value.op == Op::Phi && joins_copies(program, function, nest, id))) &&
        std::ranges::all_of(users_of(function, id), is_private)) {
      cells[id] = id;
      for (const ValueId copy : value.operands) {
        cells[copy] = id;
      }
    }
  }
  return cells;
}

Captured study_capture(const ir::Program& program, ir::FunctionId function, ValueId capture) {
  const ir::Function& closure = program.functions[function];
  if (closure.parent == ir::none) {
    return {};
  }
  const ir::Function& parent = program.functions[closure.parent];
  for (const ir::Value& value : parent.values) {
    if (value.op == Op::MakeClosure && closed_over(parent, value) == function) {
      return study_variable(program, closure.parent, value.operands[1 + capture - closure.params]);
    }
  }
  return {};
}

}  // namespace chanwatch::termination
