#pragma once

#include "static/ltl/program/running/call_stack.hpp"
#include "static/ltl/program/running/store.hpp"

namespace chanwatch::data {

// Carries out an instruction that only sets registers of the innermost frame.
void compute(const ir::Program& program, const Instruction& instruction, CallStack& stack, Store& store);

}  // namespace chanwatch::data
