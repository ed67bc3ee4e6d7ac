#include "static/fragments/examine/counts.hpp"

namespace chanwatch::fragments {
namespace {

constexpr std::size_t most_combinations = 64;

}  // namespace

// Giving a count a value may bring more of the program into the model, and with it more counts.
Counts CountRanges::find_counts(Translator& translator) const {
  Counts counts;
  for (bool grown = true; std::exchange(grown, false);) {
    for (const ObjectId count : translator.translate({.counts = counts}).counts) {
      grown |= counts.try_emplace(count, range_of(count).high).second;
    }
  }
  return counts;
}

// Smallest first, and of one size the equal ones first. Past a limit, the combinations are only the equal ones.
std::vector<Counts> CountRanges::values_of(const Counts& counts) const {
  std::vector<Counts> all{{}};
  CountRange span{checker::largest_constant, 0};
  for (const auto& [count, top] : counts) {
    const CountRange range = range_of(count);
    span = {std::min(span.low, range.low), std::max(span.high, range.high)};
    for (const Counts& shorter : std::exchange(all, {})) {
      for (std::int32_t value = range.low; value <= range.high && all.size() <= most_combinations; ++value) {
        all.emplace_back(shorter).emplace(count, value);
      }
    }
  }
  if (all.size() > most_combinations) {
    all.clear();
    for (std::int32_t value = span.low; value <= span.high; ++value) {
      for (auto& [count, given] : all.emplace_back(counts)) {
        given = std::clamp(value, range_of(count).low, range_of(count).high);
      }
    }
  }
  std::ranges::stable_sort(all, {}, [](const Counts& values) {
    CountRange spread{checker::largest_constant, 0};
    for (const auto& [count, value] : values) {
      spread = {std::min(spread.low, value), std::max(spread.high, value)};
    }
    return std::pair(spread.high, -spread.low);
  });
  return all;
}

std::optional<CountRange> CountRanges::given_range(ObjectId count) const {
  for (const std::string& name : {name_of(count), std::string()}) {
    if (const auto given = settings_.counts.find(name); given != settings_.counts.end()) {
      return given->second;
    }
  }
  return {};
}

CountRange CountRanges::range_of(ObjectId count) const {
  return given_range(count).value_or(scope_.objects()[count].lane == LaneKind::Length ? lengths : numbers);
}

// 1, 0, or -1 if it may be any negative number.
std::int32_t CountRanges::lowest_of(ObjectId count) const {
  const Object& symbol = scope_.objects()[count];
  if (symbol.lane == LaneKind::Length) {
    return 0;
  }
  if (symbol.made.value == ir::none) {
    return -1;
  }
  const Site site = scope_.site(symbol.made);
  const ir::Value& value = catalog_.value(site);
  if (symbol.depth == 0 && catalog_.library(catalog_.callee(site)).has(stdlib::Positive)) {
    return 1;
  }
  const bool is_own_type = symbol.depth == 0 || value.op == ir::Op::Load;
  return is_builtin(value, ir::BuiltinName::Cap) ||
                 (is_own_type && value.type != ir::none && catalog_.is_unsigned(value.type))
             ? 0
             : -1;
}

std::string CountRanges::name_of(ObjectId count) const {
  const Object& symbol = scope_.objects()[count];
  if (symbol.made.value == ir::none) {  // It lies in a package-level variable, which no instruction makes.
    const FieldKey variable = symbol.parent == ir::none ? FieldKey{} : scope_.objects()[symbol.parent].field;
    return variable ? catalog_.name_of(variable) : "a count";
  }
  const Site site = scope_.site(symbol.made);
  const ir::Value& value = catalog_.value(site);
  const bool is_length = symbol.lane == LaneKind::Length && !is_builtin(value, ir::BuiltinName::Len);
  return is_length ? "len(" + catalog_.name_of(site) + ")" : catalog_.name_of(site);
}

// Two results of calls, or two fields, are often one number that the scope has lost sight of. Two arguments are not.
bool CountRanges::are_independent(const Counts& counts) const {
  std::size_t collections = 0;
  return std::ranges::all_of(counts, [&](const auto& count) {
    const Object& symbol = scope_.objects()[count.first];
    collections += symbol.lane == LaneKind::Length ? 1 : 0;
    return collections <= 1 && symbol.depth == 0 && symbol.made.value != ir::none &&
           catalog_.value(scope_.site(symbol.made)).op == ir::Op::Param;
  });
}

}  // namespace chanwatch::fragments
