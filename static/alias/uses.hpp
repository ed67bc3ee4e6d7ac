#pragma once

#include "static/go/data_flow.hpp"

// What one function's instructions show about an address, with no alias analysis.
namespace chanwatch::alias {

// Whether it gives the address of a part of what its base points at.
inline bool selects_part(const ir::Value& value) {
  return value.op == ir::Op::FieldAddr || value.op == ir::Op::IndexAddr || value.op == ir::Op::Slice;
}

// Whether the instruction can pass on the address in that operand, and not just read or write there.
bool passes_on(const ir::Value& user, const ir::Use& use);

// Whether the store is to a variable that no other code can have seen yet.
bool initialises(const ir::Program& program, const ir::Function& function, ir::ValueId store);

bool is_only_compared(const ir::Function& function, ir::ValueId value);
bool is_only_read_through(const ir::Function& function, ir::ValueId pointer);

// Whether the address that this instruction converts to an integer is put to more use than making a pointer again.
bool is_kept_as_integer(const ir::Program& program, const ir::Function& function, ir::ValueId conversion);

// The value, and those from which arithmetic and conversions work it out, by the instructions from `first` on.
std::vector<ir::ValueId> origins_of(const ir::Function& function, ir::ValueId value, ir::ValueId first = 0);

// Whether the integer that this instruction converts was a pointer a moment ago, as Go's pointer rules require.
bool restores_pointer(const ir::Program& program, const ir::Function& function, ir::ValueId conversion);

// Whether the value is a pointer that leads to integers, or is worked out from one.
bool points_at_integers(const ir::Program& program, const ir::Function& function, ir::ValueId pointer);

// The PROT_ flags that the instruction may pass to mprotect.
std::uint64_t protection_set_by(const ir::Program& program, const ir::Function& function, const ir::Value& call);

}  // namespace chanwatch::alias
