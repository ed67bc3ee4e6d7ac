#pragma once

#include "static/ir.hpp"

// What one function's instructions show about an address, with no alias analysis.
namespace chanwatch::alias {

// Whether it gives the address of a part of what its first operand points at.
inline bool selects_part(const ir::Value& value) {
  return value.op == ir::Op::FieldAddr || value.op == ir::Op::IndexAddr || value.op == ir::Op::Slice;
}

// Whether the instruction can pass on the address in that operand, and not just read or write there.
bool passes_on(const ir::Value& user, std::size_t operand);

// Whether the store is to a variable that no other code can have seen yet.
bool initialises(const ir::Function& function, ir::ValueId store);

bool is_only_compared(const ir::Function& function, ir::ValueId value);

// Whether the integer that this instruction converts was a pointer a moment ago, as Go's pointer rules require.
bool restores_pointer(const ir::Program& program, const ir::Function& function, ir::ValueId conversion);

// Whether the unsafe pointer is the address of integers, or is worked out from one.
bool points_at_integers(const ir::Program& program, const ir::Function& function, ir::ValueId pointer);

}  // namespace chanwatch::alias
