#include <fmt/format.h>

#include "static/fragments/counter_proof.hpp"
#include "static/fragments/examiner.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Property;
using checker::Verdict;

// Where findings are looked for first. An empty collection is ordinary input, but a pool of no workers is its caller's
// mistake, and leaves the fragment unknown.
constexpr CountRange lengths{0, 3};
constexpr CountRange numbers{1, 3};
constexpr std::size_t most_combinations = 64;
constexpr std::int32_t largest_tried = 128;
constexpr std::size_t most_states = 20'000;  // For each search that goes beyond the ranges.

}  // namespace

// Giving a count a value may bring more of the program into the model, and with it more counts.
Examiner::Counts Examiner::find_counts(Translator& translator) const {
  Counts counts;
  for (bool grown = true; std::exchange(grown, false);) {
    for (const ObjectId count : translator.translate({.counts = counts}).counts) {
      grown |= counts.try_emplace(count, range_of(count).high).second;
    }
  }
  return counts;
}

// Smallest first, and of one size the equal ones first. Past a limit, the combinations are only the equal ones.
std::vector<Examiner::Counts> Examiner::values_of(const Counts& counts) const {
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

std::optional<CountRange> Examiner::given_range(ObjectId count) const {
  for (const std::string& name : {name_of(count), std::string()}) {
    if (const auto given = settings_.counts.find(name); given != settings_.counts.end()) {
      return given->second;
    }
  }
  return {};
}

CountRange Examiner::range_of(ObjectId count) const {
  return given_range(count).value_or(scope_.objects()[count].lane == LaneKind::Length ? lengths : numbers);
}

// 1, 0, or -1 if it may be any negative number.
std::int32_t Examiner::lowest_of(ObjectId count) const {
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

// No number of searches covers every count. Either a proof does, or one search in which the counts are forgotten.
Answers Examiner::answers_for_any_counts(const Precision& precision) {
  Translator translator(scope_, precision);
  Counts given = find_counts(translator);
  Assumptions assumptions{.counts = given};
  std::vector<std::int32_t> lowest;
  std::vector<std::string> names;
  std::erase_if(given, [&](const auto& count) {
    if (given_range(count.first)) {
      return false;
    }
    assumptions.parameters.push_back(count.first);
    lowest.push_back(lowest_of(count.first));
    names.push_back(name_of(count.first));
    return true;
  });
  const Answer unproved{Verdict::Unknown,
                        fmt::format("it is not shown to hold for every value of a count: {}", fmt::join(names, ", "))};
  const auto deadline =
      settings_.engine.time_limit.count() == 0 ? std::chrono::steady_clock::time_point::max() : deadline_;
  Translator counting(scope_, precision);
  Answers answers;
  for (const Counts& values : names.empty() ? std::vector<Counts>() : values_of(given)) {
    for (const auto& [count, value] : values) {
      assumptions.counts[count] = value;
    }
    const counters::Proof proof = counters::prove(counting.translate(assumptions).system, lowest, deadline);
    const checker::Result forgetful =
        proof.live_and_safe ? checker::Result{}
                            : search(Translator(scope_, precision).translate({.counts = values}).system, most_states);
    fragment_.timed_out |= !proof.live_and_safe && std::chrono::steady_clock::now() > deadline;
    for (std::size_t index = 0; index < checker::property_count; ++index) {
      const auto property = static_cast<Property>(index);
      const bool proved = property == Property::EventualReception ? proof.empties_buffers : proof.live_and_safe;
      if (!proved && (forgetful[property].verdict != Verdict::Holds || forgetful.k != 0)) {
        answers[property].weaken(unproved);
      }
    }
  }
  return answers;
}

// Looks for a fault just past each of the fragment's constants. Returns why it is unknown, if one that is not positive
// shows that.
std::string Examiner::try_other_counts(Attempt& best, const Precision& precision) {
  Translator translator(scope_, precision);
  const Counts counts = find_counts(translator);
  const auto try_with = [&](const Counts& values) {
    Attempt tried;
    try_counts(translator, values, precision, most_states, tried);
    std::erase_if(tried.findings, [](const Finding& finding) { return finding.kind == Kind::UnreceivedMessage; });
    return tried;
  };
  std::set<std::int32_t> values{numbers.high + 1, numbers.high + 2};
  for (const std::int32_t constant : best.large) {
    values.insert({constant, constant + 1});
  }
  for (const std::int32_t value : values) {
    Counts all = counts;
    for (auto& [count, each] : all) {
      each = given_range(count) ? each : value;
    }
    if (Attempt tried = value > numbers.high && value <= largest_tried ? try_with(all) : Attempt{};
        !tried.findings.empty()) {
      std::ranges::move(tried.findings, std::back_inserter(best.findings));
      for (const Property property : {Property::DeadlockFreedom, Property::Liveness, Property::Safety}) {
        best.answers[property].weaken(tried.answers[property]);
      }
      return {};
    }
  }
  for (const auto& [count, top] : counts) {
    for (std::int32_t value = range_of(count).low - 1; value >= lowest_of(count) && !given_range(count); --value) {
      Counts one = counts;
      one[count] = value;
      if (!try_with(one).findings.empty()) {
        return fmt::format("it may fail if a count is not positive: {} = {}", name_of(count), value);
      }
    }
  }
  return {};
}

std::string Examiner::name_of(ObjectId count) const {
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
bool Examiner::are_independent(const Counts& counts) const {
  std::size_t collections = 0;
  return std::ranges::all_of(counts, [&](const auto& count) {
    const Object& symbol = scope_.objects()[count.first];
    collections += symbol.lane == LaneKind::Length ? 1 : 0;
    return collections <= 1 && symbol.depth == 0 && symbol.made.value != ir::none &&
           catalog_.value(scope_.site(symbol.made)).op == ir::Op::Param;
  });
}

}  // namespace chanwatch::fragments
