#include "monitor/instances/values.hpp"

#include <algorithm>

namespace chanwatch::instances {

std::uint32_t Sets::number(const Reference& reference) {
  const auto [known, added] = reference_numbers_.try_emplace(reference, references_.size());
  if (added) {
    references_.push_back(reference);
    singletons_.push_back(add({known->second}));
  }
  return known->second;
}

std::uint32_t Sets::add(Numbers numbers) {
  const auto [known, added] = set_numbers_.try_emplace(numbers, sets_.size());
  if (added) {
    Set& set = sets_.emplace_back(Set{std::move(numbers)});
    set.members.reserve(set.numbers.size());
    for (const std::uint32_t each : set.numbers) {
      set.members.push_back(references_[each]);
    }
  }
  return known->second;
}

Value Sets::of(const Reference& reference) {
  const std::uint32_t index = number(reference);
  return {Value::nothing, singletons_[index]};
}

Value Sets::of(std::span<const Reference> references, std::int32_t plain) {
  if (references.size() <= 1) {
    return {plain, references.empty() ? 0 : of(references.front()).set};
  }
  Numbers numbers;
  numbers.reserve(references.size());
  for (const Reference& each : references) {
    numbers.push_back(number(each));
  }
  std::ranges::sort(numbers);
  numbers.erase(std::ranges::unique(numbers).begin(), numbers.end());
  return {plain, add(std::move(numbers))};
}

Value Sets::join(Value left, Value right) {
  Value both = left;
  if (left.plain == Value::nothing) {
    both.plain = right.plain;
  } else if (right.plain != Value::nothing && right.plain != left.plain) {
    both.plain = left.may_be_zero() || right.may_be_zero() ? Value::any : Value::non_zero;
  }
  if (left.set == 0 || right.set == 0 || left.set == right.set) {
    both.set = std::max(left.set, right.set);
    return both;
  }
  const auto [known, added] = unions_.try_emplace(std::minmax(left.set, right.set));
  if (added) {
    Numbers numbers;
    std::ranges::set_union(sets_[left.set].numbers, sets_[right.set].numbers, std::back_inserter(numbers));
    known->second = add(std::move(numbers));
  }
  both.set = known->second;
  return both;
}

}  // namespace chanwatch::instances
