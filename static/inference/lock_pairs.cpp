#include "static/inference/lock_pairs.hpp"

#include <algorithm>
#include <array>

namespace chanwatch::inference {
namespace {

using ir::Op;

constexpr std::array<std::pair<std::string_view, std::string_view>, 3> lock_for_unlock{
    {{"sync.(*Mutex).Unlock", "sync.(*Mutex).Lock"},
     {"sync.(*RWMutex).Unlock", "sync.(*RWMutex).Lock"},
     {"sync.(*RWMutex).RUnlock", "sync.(*RWMutex).RLock"}}};

std::int32_t block_of(const ir::Function& function, ir::ValueId value) {
  const auto holds = [&](const ir::Block& block) { return block.first <= value && value < block.end; };
  return static_cast<std::int32_t>(std::ranges::find_if(function.blocks, holds) - function.blocks.begin());
}

bool dominates(const ir::Function& function, ir::ValueId first, ir::ValueId second) {
  const std::int32_t avoided = block_of(function, first);
  const std::int32_t goal = block_of(function, second);
  if (avoided == goal) {
    return first < second;
  }
  std::vector<bool> seen(function.blocks.size());
  for (std::vector<std::int32_t> open{0}; !open.empty();) {
    const std::int32_t block = open.back();
    open.pop_back();
    if (block != avoided && !seen[block]) {
      seen[block] = true;
      open.insert(open.end(), function.blocks[block].next.begin(), function.blocks[block].next.end());
    }
  }
  return !seen[goal];
}

// Whether the variable at this address is only read, here and in closures, by all but the instruction `setter`.
bool is_only_read(const ir::Program& program, const ir::Function& function, ir::ValueId variable, ir::ValueId setter) {
  for (ir::ValueId at = 0; at < std::ssize(function.values); ++at) {
    const ir::Value& user = function.values[at];
    for (ir::ValueId index = 0; index < std::ssize(user.operands); ++index) {
      if (user.operands[index] != variable || user.op == Op::Load || (at == setter && index == 0)) {
        continue;
      }
      if (user.op != Op::MakeClosure) {
        return false;
      }
      const ir::Function& closure = program.functions[function.values[user.operands[0]].numbers[0]];
      if (closure.blocks.empty() || !is_only_read(program, closure, closure.params + index - 1, ir::none)) {
        return false;
      }
    }
  }
  return true;
}

// SSA keeps a captured variable in memory, even if it is set only where it is declared. Until then it is nil, which
// cannot be locked.
bool is_set_once(const ir::Program& program, ir::FunctionId id, ir::ValueId variable) {
  const ir::Function& function = program.functions[id];
  if (function.values[variable].op == Op::Capture && function.parent != ir::none) {
    const std::vector<ir::Value>& outer = program.functions[function.parent].values;
    const auto maker = std::ranges::find_if(outer, [&](const ir::Value& value) {
      return value.op == Op::MakeClosure && outer[value.operands[0]].numbers[0] == id;
    });
    return maker != outer.end() &&
           is_set_once(program, function.parent, maker->operands[variable - function.params + 1]);
  }
  if (function.values[variable].op != Op::Alloc) {
    return false;
  }
  for (ir::ValueId at = variable; at < function.blocks[block_of(function, variable)].end; ++at) {
    if (function.values[at].op == Op::Store && function.values[at].operands[0] == variable) {
      return is_only_read(program, function, variable, at);
    }
  }
  return false;
}

bool is_same_address(const ir::Program& program, ir::FunctionId id, ir::ValueId first, ir::ValueId second) {
  const ir::Value& one = program.functions[id].values[first];
  const ir::Value& other = program.functions[id].values[second];
  if (first == second || one.op != other.op || one.numbers != other.numbers) {
    return first == second;
  }
  switch (one.op) {
    case Op::Global:
      return true;
    case Op::FieldAddr:
      return is_same_address(program, id, one.operands[0], other.operands[0]);
    case Op::IndexAddr:
      return one.operands[1] == other.operands[1] && is_same_address(program, id, one.operands[0], other.operands[0]);
    case Op::Load:
      return one.operands[0] == other.operands[0] && is_set_once(program, id, one.operands[0]);
    default:
      return false;
  }
}

}  // namespace

LockPairs find_lock_pairs(const ir::Program& program, ir::FunctionId id) {
  const ir::Function& function = program.functions[id];
  LockPairs pairs;
  if (function.kind == ir::FunctionKind::Wrapper) {
    return pairs;  // No frame would show that it is under way.
  }
  std::vector<std::pair<ir::ValueId, std::string_view>> calls;
  for (ir::ValueId at = 0; at < std::ssize(function.values); ++at) {
    const ir::Value& call = function.values[at];
    if (call.op == Op::Call && function.values[call.operands[0]].op == Op::Function) {
      const std::string& callee = program.functions[function.values[call.operands[0]].numbers[0]].name;
      if (callee.starts_with("sync.")) {
        calls.emplace_back(at, callee);
      }
    }
  }
  for (const auto& [unlock, name] : calls) {
    const auto rule = std::ranges::find(lock_for_unlock, name, [](const auto& names) { return names.first; });
    const ir::CallMode mode = function.values[unlock].mode();
    // What the body of a range-over-func loop defers outlives the body's frame.
    if (rule == lock_for_unlock.end() || mode == ir::CallMode::Go ||
        (mode == ir::CallMode::Defer && function.kind == ir::FunctionKind::LoopBody)) {
      continue;
    }
    for (const auto& [lock, lock_name] : calls) {
      if (lock_name == rule->second && function.values[lock].mode() == ir::CallMode::Call &&
          is_same_address(program, id, function.values[lock].operands[1], function.values[unlock].operands[1]) &&
          dominates(function, lock, unlock)) {
        pairs[lock] = pairs[unlock] = lock + 1;
      }
    }
  }
  return pairs;
}

}  // namespace chanwatch::inference
