#pragma once

#include <vector>

#include "static/go/instructions.hpp"

// Where one function's values go.
namespace chanwatch::ir {

// What an instruction does with a value.
enum class Usage : std::uint8_t {
  Called,  // The callee of a Call, the interface of an Invoke, or the function of a MakeClosure.
  Argument,
  Bound,  // A MakeClosure captures it.
  LoadedFrom,
  StoredTo,
  Stored,
  Base,     // Of a Part.
  Channel,  // Of a send, a receive or a select's case.
  Other,
};

struct Use {
  ValueId value;
  Usage usage;
  std::int32_t position;  // Among the arguments, or among the bindings.
};

absl::InlinedVector<Use, 4> uses_in(const Value& user);  // None of them is `none`.
bool uses(const Value& user, ValueId value);
std::vector<ValueId> users_of(const Function& function, ValueId value);  // Ascending.

// Whether some path from this instruction uses the value before it is defined again.
bool is_live_at(const Function& function, ValueId instruction, ValueId value);

bool has_defers(const Function& function);

// The counter of the range statement that gives this index, or none.
ValueId range_counter_of(const Function& function, ValueId index);

// Of an instruction that uses a variable's address. A MakeClosure only reads if its closure does.
bool only_reads(const Program& program, const Function& function, ValueId user, ValueId address);
bool only_assigns(const Value& user, ValueId address);
ValueId binding_of(const Program& program, FunctionId closure, ValueId capture);  // In its parent, or none.

}  // namespace chanwatch::ir
