#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace chanwatch {

class GoBinary;

// How a binary compares with the build of a model's source.
struct CodeMatch {
  // Functions that differ, or that only one side has, sorted by name. Empty when both are the same program.
  std::vector<std::string> differing;
  // The binary's name of a source file, to the name of that file in the model's build.
  std::map<std::string, std::string, std::less<>> files;
};

// Describes the compiled code of `reference`, an unstripped build, as a self-contained versioned message.
std::vector<std::uint8_t> take_fingerprint(const GoBinary& reference);

// The same fingerprint with its match to `binary` added, so that matching that very binary only takes hashing it.
std::vector<std::uint8_t> remember_match(std::span<const std::uint8_t> fingerprint, const GoBinary& binary);

// Throws Error if the fingerprint is damaged.
CodeMatch match_fingerprint(std::span<const std::uint8_t> fingerprint, const GoBinary& binary);

}  // namespace chanwatch
