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

// SSA keeps a captured variable in memory, even if it is set only where it is declared. Until then it is nil, which
// cannot be locked.
bool is_set_once(const ir::Program& program, ir::FunctionId id, ir::ValueId variable) {
  const ir::Function& function = program.functions[id];
  if (function.values[variable].op == Op::Capture) {
    const ir::ValueId binding = ir::binding_of(program, id, variable);
    return binding != ir::none && is_set_once(program, function.parent, binding);
  }
  if (function.values[variable].op != Op::Alloc) {
    return false;
  }
  for (ir::ValueId at = variable; at < function.blocks[ir::block_of(function, variable)].end; ++at) {
    if (const auto store = ir::as_if<ir::Store>(function.values[at]); store && store->address == variable) {
      return std::ranges::all_of(ir::users_of(function, variable), [&](ir::ValueId user) {
        return user == at ? ir::only_assigns(function.values[at], variable)
                          : ir::only_reads(program, function, user, variable);
      });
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
