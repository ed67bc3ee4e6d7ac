#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "collector/snapshot/object_graph.hpp"

namespace chanwatch {

class GoBinary;
namespace fingerprint {
struct FunctionCode;
}

// How a binary compares with the build of a model's source.
struct CodeMatch {
  // Functions that differ, or that only one side has, sorted by name. Empty when both are the same program.
  std::vector<std::string> differing;
  // The binary's name of a source file, to the name of that file in the model's build.
  std::map<std::string, std::string, std::less<>> files;
  // By address: the named variables that the match places for certain. A trace's opening has none.
  std::vector<ProgramVariable> variables;
};

// Describes the compiled code of `reference`, an unstripped build, as a self-contained versioned message.
std::vector<std::uint8_t> take_fingerprint(const GoBinary& reference);

// The same fingerprint with its match to `binary` added, so that matching that very binary only takes hashing it.
std::vector<std::uint8_t> remember_match(std::span<const std::uint8_t> fingerprint, const GoBinary& binary);

// Throws Error if the fingerprint is damaged.
CodeMatch match_fingerprint(std::span<const std::uint8_t> fingerprint, const GoBinary& binary);

// The same for a trace's outline of a binary, which has digests in place of its code. It also lacks the initial values
// of variables with no pointers, which no model depends on.
CodeMatch match_outline(std::span<const std::uint8_t> fingerprint, const GoBinary& outline,
                        std::span<const fingerprint::FunctionCode> functions, std::uint64_t segments_digest);

std::uint64_t digest_of_segments(const GoBinary& binary);  // Of all that it loads.

}  // namespace chanwatch
