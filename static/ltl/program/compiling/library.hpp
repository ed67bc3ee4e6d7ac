#pragma once

#include "static/ltl/program/compiling/assembler.hpp"
#include "static/ltl/program/compiling/compiler.hpp"

// What the model knows of the standard library without reading it.
namespace chanwatch::data {

enum class Effect : std::uint8_t {
  Matters,
  None,     // Such as time.Sleep.
  Formats,  // None, unless it calls a method of an argument.
};

Effect effect_of(const ir::Function& function);
inline std::string printing_may_matter(const ir::Function& printer) {
  return printer.name + " may call a method that changes something, or may never return";
}
bool draws_at_random(const ir::Function& function);
bool only_observes(
    const ir::Function& function);  // Such as time.Now, which is not modelled unless its result is unused.

// Writes the body of a function of sync, sync/atomic, math/rand and the like. Returns false for any other.
bool write_built_in(Compiler& compiler, const ir::Function& function, std::span<const Range> parameters,
                    Assembler& out);

}  // namespace chanwatch::data
