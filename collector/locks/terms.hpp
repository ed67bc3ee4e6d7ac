#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <functional>
#include <optional>
#include <vector>

#include "collector/arch/machine_code.hpp"

// Names for the values that machine code computes, so that two places can be known to hold the same address.
namespace chanwatch::locks {

using machine::Operator;
using TermId = std::uint32_t;

inline constexpr TermId zero_term = 0;
inline constexpr TermId image_term = 1;
inline constexpr TermId unknown_term = 2;  // It equals nothing, not even itself.

struct Value {
  TermId term = unknown_term;
  std::uint64_t offset = 0;

  bool is_constant() const { return term == zero_term; }
  Value operator+(std::uint64_t more) const { return {term, offset + more}; }
  auto operator<=>(const Value&) const = default;
};

inline Value constant(std::uint64_t number) { return {zero_term, number}; }

// An operation of a function.
struct Origin {
  Pc function;
  std::uint32_t operation = 0;

  bool operator==(const Origin&) const = default;
};

// One with an origin stands for what the last run of that operation gave.
struct Term {
  enum class Kind : std::uint8_t {
    Fixed,
    Argument,  // The register `index`, on entry.
    Frame,
    Opaque,
    Result,  // The register `index`, after a call.
    Merged,  // Where paths join.
    Load,    // From `left`.
    Computed,
  };

  Kind kind = Kind::Fixed;
  std::int32_t index = 0;
  Origin origin;
  std::uint8_t size = 8;
  Operator op = Operator::Add;
  Value left;
  Value right;

  bool operator==(const Term&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Term& term) {
    const std::uint64_t small = static_cast<std::uint32_t>(term.index) ^ (std::uint64_t{term.origin.operation} << 32) ^
                                (std::uint64_t{static_cast<std::uint8_t>(term.op)} << 56);
    return Hash::combine(std::move(hash), small, term.origin.function.value() ^ (std::uint64_t{term.left.term} << 32),
                         term.left.offset ^ (term.right.offset << 24) ^ (std::uint64_t{term.right.term} << 40));
  }
};

struct Fact {
  TermId term = zero_term;
  bool is_equal = true;
  std::uint64_t number = 0;

  bool operator==(const Fact&) const = default;
};

// What is known of terms on one path, or in one frame. At most one fact a term.
class Facts {
 public:
  const Fact* find(TermId term) const;
  void set(Fact fact);
  bool keep_common(const Facts& other);  // Returns whether it lost anything.
  void erase_if(const std::function<bool(TermId)>& is_stale);
  auto begin() const { return facts_.begin(); }
  auto end() const { return facts_.end(); }

 private:
  std::vector<Fact> facts_;  // By term.
};

// Gives so many bytes of the target as they are now, which may not be what a load gave earlier.
using ReadMemory = std::function<std::optional<std::uint64_t>(Address, std::uint8_t)>;

class Terms {
 public:
  Terms();

  const Term& operator[](TermId id) const { return terms_[id]; }
  std::size_t size() const { return terms_.size(); }

  Value add(const Term& term);
  Value argument(machine::Register name) { return add({Term::Kind::Argument, name}); }
  Value load(Value address, std::uint8_t size, Origin origin);
  Value compute(Operator op, std::uint8_t size, Value left, Value right = constant(0));

  // The same for two values that are computed alike, though memory may have changed between their loads.
  Value shape_of(Value value) const { return {shapes_[value.term], value.offset}; }
  bool has_part(TermId id, const std::function<bool(const Term&)>& is_wanted) const;

  std::optional<std::uint64_t> evaluate(Value value, const Facts& facts, const ReadMemory& memory = {}) const;
  bool cannot_be(Value value, std::uint64_t number, const Facts& facts) const;
  bool contradicts(Value value, const Fact& claim, const Facts& facts) const;  // The claim is of `value`.
  void assume(Value value, std::uint64_t number, bool is_equal, Facts& facts) const;

 private:
  bool is_boolean(Value value) const;
  Value truncate(Value value, std::uint8_t size);
  Value test(Operator op, Value comparison);

  std::vector<Term> terms_;
  std::vector<TermId> shapes_;
  std::vector<std::uint8_t> depths_;
  absl::flat_hash_map<Term, TermId> ids_;
};

}  // namespace chanwatch::locks
