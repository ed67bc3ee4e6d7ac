#pragma once

#include "static/fragments/translate/emitter.hpp"

// What each kind of instruction becomes in a system.
namespace chanwatch::fragments {

// expressions.cpp
void write_expression(Emitter& out, Spot at);  // An operator, a conversion, or a member of a struct or tuple.
void write_assertion(Emitter& out, Spot at);
void write_builtin(Emitter& out, Spot at);  // Any but close.
Value compare_interfaces(Emitter& out, NodeId left, NodeId right);

// memory.cpp
// Each variable, closure and boxed value is a record, with a field for each of its wanted cells.
void write_memory(Emitter& out, Spot at);  // An instruction that makes, addresses, reads or writes one.

// `field` gives the first value of a cell that does not start as zero.
Value make_object(Emitter& out, ObjectId id,
                  const std::function<std::optional<Value>(std::uint32_t offset)>& field = nullptr);
void write_load(Emitter& out, NodeId to, NodeId pointer, std::uint32_t offset, const Scope::Filter& filter = nullptr);
void unbox(Emitter& out, NodeId to, NodeId payload, ir::TypeId type);

// A message, or a map's value: its one lane, or a record of its lanes.
Value pack(Emitter& out, NodeId holder, std::uint32_t offset, NodeId from, std::uint32_t width);
void unpack(Emitter& out, NodeId to, std::uint32_t width, NodeId holder, std::uint32_t offset, Value packed,
            Value present);

// The model tells pointers apart by their records, which is not enough inside a struct or for variables of no size.
bool has_open_equality(const Emitter& out, NodeId node);

// collections.cpp
// A slice is a length, and a record of references to its elements. The record has one more field, which says whether
// the place after the last element is taken.
inline constexpr std::int32_t longest_slice = 16;

void write_slice(Emitter& out, Spot at);  // A make, or a slice expression.
void write_append(Emitter& out, Spot at);

// A map is a record with room for a few entries.
void write_map(Emitter& out, Spot at);  // A make, an update, a lookup, a built-in, or the start of a range.
void write_next(Emitter& out, Spot at);

// channels.cpp
void write_communication(Emitter& out, Spot at);  // A make, a send or a receive.
void write_select(Emitter& out, Spot at);

// Whether an operation on this has to be in the model: it may be one of the scope's own primitives, or is surely nil.
bool matters(Emitter& out, NodeId primitive, bool waits);

// Before Go 1.23, a tick that is in a timer's buffer outlives Stop and Reset. AfterFunc's timers have no buffer.
bool may_be_stale(Emitter& out, NodeId timer);

// dispatch.cpp
void write_call(Emitter& out, const Call& call);                      // Of each of its targets, in any mode.
std::vector<NodeId> inputs_of(const Emitter& out, const Call& call);  // What a go or defer statement evaluates at once.

// counted_loops.cpp: counts, and the loops that they bound.
void note_count(Emitter& out, NodeId node);  // It bounds a loop, a buffer or a WaitGroup.

// True the first `rounds` times after the countdown was nil. It is a buffer that nothing empties.
Value count_down(Emitter& out, checker::Local countdown, const std::function<Value()>& rounds);
void reset_countdown(Emitter& out, BlockId from, BlockId header);

bool write_counted_test(Emitter& out, Spot at);  // Returns whether it did.
void write_guard(Emitter& out, BlockId block);

// panics.cpp: what a recover may meet.
// Whether a panic here would be recovered by an instance that has something to do with primitives.
bool panics_matter(const Emitter& out);

void write_possible_panic(Emitter& out, Spot at);  // The panic that the instruction may raise.
void start_panic(Emitter& out, Spot at);
void write_panic(Emitter& out, Spot at);  // One that has started, here or in a callee.

// gaps.cpp
// In `f(v, g())`, Go leaves open whether v is read before g runs. The model reads it before, so g must not change it.
void check_earlier_reads(Emitter& out, Spot at);

// Why Go may have runs that the system lacks, whatever the search finds. Empty if it has none. `lock` is Precision's.
std::string find_gap(const Scope& scope, const Demand& demand, FieldKey lock);

}  // namespace chanwatch::fragments
