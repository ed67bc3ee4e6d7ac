#pragma once

#include "static/fragments/translate/emitter.hpp"

// Each variable, closure and boxed value is a record, with a field for each of its wanted cells.
namespace chanwatch::fragments {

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

}  // namespace chanwatch::fragments
