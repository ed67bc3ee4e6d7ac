#pragma once

#include "static/go/library.hpp"
#include "static/ltl/program/compiling/assembler.hpp"
#include "static/ltl/program/compiling/compiler.hpp"

// What the model knows of the standard library without reading it.
namespace chanwatch::data {

// It has no effect, unless it calls a method of an argument.
bool only_formats(const ir::Program& program, const ir::Function& function);

inline std::string printing_may_matter(const ir::Function& printer) {
  return printer.name + " may call a method that changes something, or may never return";
}
inline bool draws_at_random(const stdlib::Function& known) {
  return known.is(stdlib::Operation::RandomBelow) && known.receiver == stdlib::Type::None;
}

// Writes the body of a function of sync, sync/atomic, math/rand and the like. Returns false for any other.
bool write_built_in(Compiler& compiler, const ir::Function& function, std::span<const Range> parameters,
                    Assembler& out);

}  // namespace chanwatch::data
