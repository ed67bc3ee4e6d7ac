#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <vector>

#include "collector/fingerprint/format.hpp"
#include "collector/fingerprint/function_code.hpp"

namespace chanwatch::fingerprint {

// Whether a binary has the initial values of its variables that have no pointers.
enum class Scalars : std::uint8_t { kPresent, kLeftOut };

// Lays the reference's objects over a binary's data. Each operand of a function whose code matches claims that an
// object is at some address, and so does each pointer of an object that is claimed.
class DataMatch {
 public:
  DataMatch(std::span<const Object> objects, const GoBinary& binary, std::span<const FunctionCode> functions,
            Scalars scalars);

  void claim(std::uint32_t function, const Reference& operand, std::uint64_t address);

  // The functions whose claims lead to a false one, or to a variable on which claims disagree.
  std::vector<std::uint32_t> refuted_functions();

  // After that: the named variables whose claims stand, by address.
  std::vector<ProgramVariable> variables() const;

 private:
  struct Claim {
    std::uint32_t object = 0;
    std::uint64_t address = 0;
    bool refuted = false;
    std::vector<std::uint32_t> functions;
    std::vector<std::uint32_t> parents;  // The claims whose pointers made it.
  };

  Claim& claim_for(const Reference& reference, std::uint64_t address);
  void check(std::uint32_t index);
  bool holds(const Object& object, std::uint64_t address);
  bool slack_is_zero(const Object& object, std::uint64_t address);
  bool is_named_between(std::uint64_t first, std::uint64_t last);
  void refute_ambiguous_variables();

  std::span<const Object> objects_;
  const GoBinary& binary_;
  std::span<const FunctionCode> functions_;
  Scalars scalars_;
  std::vector<Claim> claims_;
  absl::flat_hash_map<std::pair<std::uint32_t, std::uint64_t>, std::uint32_t> indices_;
  std::vector<std::uint64_t> named_;  // Sorted: the addresses of variables in the binary's code and data.
  std::uint64_t budget_;              // In bytes. It bounds the work that a damaged fingerprint can cause.
};

}  // namespace chanwatch::fingerprint
