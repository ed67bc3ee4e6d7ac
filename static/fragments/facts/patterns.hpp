#pragma once

#include <optional>
#include <vector>

#include "static/go/data_flow.hpp"

// Questions that the instructions of one function answer.
namespace chanwatch::fragments {

// Each of these is none for a value of another op.
std::int32_t global_of(const ir::Value& address);
ir::ValueId loaded_from(const ir::Value& load);
ir::ValueId dereferenced_by(const ir::Value& access);  // The pointer or map that it needs not to be nil.
ir::TypeId boxed_in(const ir::Function& function, const ir::Value& interface);

std::pair<ir::ValueId, std::int32_t> member_of(const ir::Value& value);  // The struct or tuple of a Field or Extract.
ir::Operator operator_of(const ir::Value& value);                        // Of a BinOp or an UnOp.
// The map or string that an instruction makes, updates, indexes or ranges over, or a built-in's first argument.
ir::ValueId map_of(const ir::Function& function, ir::ValueId at);

// The operators whose results a model follows.
inline bool is_arithmetic(ir::Operator op) { return op <= ir::Operator::Remainder || op == ir::Operator::Negate; }
bool communicates(const ir::Value& value);  // It sends, receives, selects or closes.
bool is_blocking_select(const ir::Value& value);
bool starts_at_zero(const ir::Function& function, const ir::Slice& slice);

// The pointer or slice that an address is a field or element of, at any depth.
ir::ValueId base_of(const ir::Function& function, ir::ValueId address);
bool is_freshly_made(const ir::Function& function, ir::ValueId address);  // It points into the function's own Alloc.

std::vector<ir::ValueId> stored_in(const ir::Function& function, ir::ValueId variable);
bool is_assigned_at_once(const ir::Function& function, ir::ValueId variable);  // Before anything can read its zero.

// Whether a Load or Store is on the function's own variable, before a call or a closure can have used that.
bool is_still_private(const ir::Function& function, ir::ValueId access);

// What a call passes as its `...` argument. Nothing is known if that is an existing slice.
std::optional<std::vector<ir::ValueId>> listed_arguments(const ir::Function& function, ir::ValueId slice);

}  // namespace chanwatch::fragments
