#include "static/inference/lock_pairs.hpp"

#include <algorithm>

#include "static/go/control_flow.hpp"
#include "static/go/data_flow.hpp"
#include "static/go/library.hpp"

namespace chanwatch::inference {
namespace {

using ir::as;
using ir::Op;
using stdlib::Operation;

// Whether the variable at this address is only read, here and in closures, by all but the instruction `setter`.
bool is_only_read(const ir::Program& program, const ir::Function& function, ir::ValueId variable, ir::ValueId setter) {
  for (ir::ValueId at = 0; at < std::ssize(function.values); ++at) {
    for (const auto [used, usage, position] : ir::uses_in(function.values[at])) {
      if (used != variable || usage == ir::Usage::LoadedFrom || (at == setter && usage == ir::Usage::StoredTo)) {
        continue;
      }
      if (usage != ir::Usage::Bound) {
        return false;
      }
      const ir::Function& closure = program.functions[ir::function_of(function, at)];
      if (closure.blocks.empty() || !is_only_read(program, closure, closure.params + position, ir::none)) {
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
    const ir::Function& outer = program.functions[function.parent];
    const auto maker = std::ranges::find_if(outer.values, [&](const ir::Value& value) {
      return value.op == Op::MakeClosure && ir::function_of(outer, as<ir::MakeClosure>(value).function) == id;
    });
    return maker != outer.values.end() &&
           is_set_once(program, function.parent, as<ir::MakeClosure>(*maker).bindings[variable - function.params]);
  }
  if (function.values[variable].op != Op::Alloc) {
    return false;
  }
  for (ir::ValueId at = variable; at < function.blocks[ir::block_of(function, variable)].end; ++at) {
    if (const auto store = ir::as_if<ir::Store>(function.values[at]); store && store->address == variable) {
      return is_only_read(program, function, variable, at);
    }
  }
  return false;
}

bool is_same_address(const ir::Program& program, ir::FunctionId id, ir::ValueId first, ir::ValueId second) {
  const ir::Value& one = program.functions[id].values[first];
  const ir::Value& other = program.functions[id].values[second];
  if (first == second || one.op != other.op) {
    return first == second;
  }
  const auto has_same_base = [&] {
    return is_same_address(program, id, as<ir::Part>(one).base, as<ir::Part>(other).base);
  };
  switch (one.op) {
    case Op::Global:
      return as<ir::GlobalAddress>(one).global == as<ir::GlobalAddress>(other).global;
    case Op::FieldAddr:
      return as<ir::FieldAccess>(one).field == as<ir::FieldAccess>(other).field && has_same_base();
    case Op::IndexAddr:
      return as<ir::IndexAccess>(one).index == as<ir::IndexAccess>(other).index && has_same_base();
    case Op::Load:
      return as<ir::Load>(one).address == as<ir::Load>(other).address &&
             is_set_once(program, id, as<ir::Load>(one).address);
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
  std::vector<std::pair<ir::ValueId, Operation>> calls;
  for (ir::ValueId at = 0; at < std::ssize(function.values); ++at) {
    if (const stdlib::Function callee = stdlib::callee(program, function, function.values[at]);
        stdlib::is_mutex(callee.receiver)) {
      calls.emplace_back(at, callee.operation);
    }
  }
  for (const auto& [unlock, releases] : calls) {
    const auto release = as<ir::Call>(function.values[unlock]);
    // What the body of a range-over-func loop defers outlives the body's frame.
    if ((releases != Operation::Unlock && releases != Operation::ReadUnlock) || release.mode == ir::CallMode::Go ||
        (release.mode == ir::CallMode::Defer && function.kind == ir::FunctionKind::LoopBody)) {
      continue;
    }
    for (const auto& [lock, takes] : calls) {
      const auto take = as<ir::Call>(function.values[lock]);
      if (takes == (releases == Operation::Unlock ? Operation::Lock : Operation::ReadLock) &&
          take.mode == ir::CallMode::Call && is_same_address(program, id, take.arguments[0], release.arguments[0]) &&
          !ir::leads_to(function, ir::none, unlock, lock)) {
        pairs[lock] = pairs[unlock] = lock + 1;
      }
    }
  }
  return pairs;
}

}  // namespace chanwatch::inference
