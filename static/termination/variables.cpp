#include "static/termination/variables.hpp"

#include <algorithm>

#include "static/go/control_flow.hpp"
#include "static/go/data_flow.hpp"

namespace chanwatch::termination {
namespace {

using ir::Op;
using ir::ValueId;

bool keeps_private(const ir::Program& program, const ir::Function& function, ValueId user, ValueId address) {
  return only_assigns(function.values[user], address) || only_reads(program, function, user, address);
}

// An Alloc, or a phi of variables that are each made and set up just before it, once the last is done with.
bool is_variable(const ir::Program& program, const ir::Function& function, ValueId id) {
  if (function.values[id].op != Op::Phi) {
    return function.values[id].op == Op::Alloc;
  }
  const auto phi = as<ir::Phi>(function.values[id]);
  return std::ranges::all_of(phi.blocks, [&](ir::BlockId block) {
    const ValueId copy = phi.from(block);
    const auto is_here = [&](ValueId each) { return ir::block_of(function, each) == block; };
    const auto sets_up = [&](ValueId user) {
      return user == id || (is_here(user) && keeps_private(program, function, user, copy));
    };
    return function.values[copy].op == Op::Alloc && is_here(copy) && function.blocks[block].next.size() == 1 &&
           std::ranges::all_of(ir::users_of(function, copy), sets_up) &&
           std::ranges::none_of(ir::users_of(function, id), [&](ValueId user) { return is_here(user) && user > copy; });
  });
}

// Of a variable that a function makes, or has itself captured.
Captured analyse_variable(const ir::Program& program, ir::FunctionId id, ValueId address) {
  const ir::Function& function = program.functions[id];
  if (!is_variable(program, function, address)) {
    return function.values[address].op == Op::Capture ? analyse_capture(program, id, address) : Captured{};
  }
  Captured captured{.is_fixed = true};
  bool shared = function.values[address].op == Op::Phi;
  for (const ValueId user : ir::users_of(function, address)) {
    const ir::Value& value = function.values[user];
    const bool beside = ir::block_of(function, user) == ir::block_of(function, address);
    if (only_assigns(value, address) && beside && !shared) {
      captured.integer = ir::integer_constant(function.values[as<ir::Store>(value).value]);
    } else if (!only_reads(program, function, user, address)) {
      return {};
    }
    shared |= beside && value.op == Op::MakeClosure;
  }
  return captured;
}

}  // namespace

std::vector<ValueId> find_cells(const ir::Program& program, const ir::Function& function) {
  std::vector<ValueId> cells(function.values.size(), ir::none);
  for (ValueId id = 0; id < std::ssize(function.values); ++id) {
    const auto is_private = [&](ValueId user) { return keeps_private(program, function, user, id); };
    if (is_variable(program, function, id) && std::ranges::all_of(ir::users_of(function, id), is_private)) {
      cells[id] = id;
      for (const ValueId copy : function.values[id].uses()) {
        cells[copy] = id;
      }
    }
  }
  return cells;
}

Captured analyse_capture(const ir::Program& program, ir::FunctionId function, ValueId capture) {
  const ValueId binding = ir::binding_of(program, function, capture);
  return binding == ir::none ? Captured{} : analyse_variable(program, program.functions[function].parent, binding);
}

}  // namespace chanwatch::termination
