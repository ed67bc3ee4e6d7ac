#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <climits>
#include <deque>
#include <numeric>
#include <span>

#include "collector/snapshot/object_graph.hpp"
#include "static/model/slice.hpp"

namespace chanwatch::instances {

using NodeId = ObjectGraph::NodeId;  // The graph's nodes come first, and then the objects that are yet to be made.

// A place in an object that is followed, or an interface that holds one.
struct Reference {
  enum class Form : std::uint8_t {
    Address,
    Direct,    // An interface of `type` whose value is the address.
    Indirect,  // One whose value lies at the address.
  };

  NodeId node = 0;
  std::uint32_t offset = 0;
  std::uint32_t stride = 0;
  slice::TypeId type = 0;
  Form form = Form::Address;

  Reference address() const { return {node, offset, stride}; }
  Reference boxed(slice::TypeId as, Form how) const { return {node, offset, stride, as, how}; }
  Reference moved(std::uint32_t by, std::uint32_t repeat) const {
    const std::uint32_t step = std::gcd(stride, repeat);
    return {node, step == 0 ? offset + by : (offset + by) % step, step};
  }

  bool operator==(const Reference&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Reference& each) {
    return Hash::combine(std::move(hash), each.node, each.offset, each.stride, each.type, each.form);
  }
};

inline Reference reference_to(const ObjectGraph::Pointer& pointer) {
  return Reference{pointer.node}.moved(pointer.offset, pointer.stride);
}

// Whether two runs of bytes, each of which repeats at its stride, can share one.
inline bool may_overlap(const Reference& one, std::uint64_t one_size, const Reference& other,
                        std::uint64_t other_size) {
  const std::int64_t step = std::gcd(one.stride, other.stride);
  const std::int64_t distance = std::int64_t{other.offset} - one.offset;
  if (step == 0) {
    return std::cmp_less(distance, one_size) && std::cmp_less(-distance, other_size);
  }
  const std::int64_t ahead = (distance % step + step) % step;
  return std::cmp_less(ahead, one_size) || std::cmp_less(step - ahead, other_size);
}

// What a register or a cell may hold: some references, and something that is not followed. That is a number, or an
// object that has no node or has been lost. Nil is 0.
struct Value {
  static constexpr std::int32_t nothing = INT32_MIN;
  static constexpr std::int32_t non_zero = INT32_MIN + 1;
  static constexpr std::int32_t any = INT32_MIN + 2;

  std::int32_t plain = any;
  std::uint32_t set = 0;

  bool is_empty() const { return plain == nothing && set == 0; }
  bool is_constant() const { return plain > any && set == 0; }
  bool may_be_zero() const { return plain == 0 || plain == any; }
  bool may_be_other() const { return plain != nothing && plain != 0; }  // Not nil, and not followed.
  bool may_be_non_zero() const { return set != 0 || may_be_other(); }
  bool operator==(const Value&) const = default;
};

inline constexpr Value no_value{Value::nothing};
using Values = absl::InlinedVector<Value, 6>;

// Numbers the sets of references, so that values are small and compare at once.
class Sets {
 public:
  Sets() { sets_.emplace_back(); }

  Value of(const Reference& reference);
  Value of(std::span<const Reference> references, std::int32_t plain = Value::nothing);
  Value join(Value left, Value right);
  bool absorb(Value& into, Value more) { return std::exchange(into, join(into, more)) != into; }
  // In the order in which they were first seen. The span stays valid.
  std::span<const Reference> members(Value value) const { return sets_[value.set].members; }

 private:
  using Numbers = std::vector<std::uint32_t>;
  struct Set {
    Numbers numbers;
    std::vector<Reference> members;
  };

  std::uint32_t number(const Reference& reference);
  std::uint32_t add(Numbers numbers);

  std::vector<Reference> references_;
  std::vector<std::uint32_t> singletons_;  // By reference.
  absl::flat_hash_map<Reference, std::uint32_t> reference_numbers_;
  std::deque<Set> sets_;
  absl::flat_hash_map<Numbers, std::uint32_t> set_numbers_;
  absl::flat_hash_map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> unions_;
};

}  // namespace chanwatch::instances
