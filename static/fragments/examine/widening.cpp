#include <fmt/format.h>

#include "static/fragments/counters/proof.hpp"
#include "static/fragments/examine/searcher.hpp"
#include "static/fragments/facts/call_graph.hpp"
#include "static/fragments/facts/patterns.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Property;
using checker::Verdict;

constexpr std::int32_t largest_tried = 128;
constexpr std::size_t most_states_beyond = 20'000;  // For each search that goes beyond the ranges.

// The functions that defer a wait. A panic ends the process only once that is over.
std::set<ir::FunctionId> find_deferred_waits(const Scope& scope) {
  std::set<ir::FunctionId> found;
  const auto note_wait = [&](InstanceId id) {
    for (; scope.instances()[id].caller.instance != ir::none && scope.instances()[id].mode != ir::CallMode::Go;
         id = scope.instances()[id].caller.instance) {
      if (scope.instances()[id].mode == ir::CallMode::Defer) {
        found.insert(scope.site(scope.instances()[id].caller).function);
      }
    }
  };
  for (InstanceId id = 0; id < std::ssize(scope.instances()); ++id) {
    if (std::ranges::any_of(
            scope.catalog().function(scope.instances()[id].function).values, [](const ir::Value& value) {
              return value.op == ir::Op::Send || value.op == ir::Op::Receive || is_blocking_select(value);
            })) {
      note_wait(id);
    }
  }
  for (const Call& call : scope.calls()) {
    if (call.mode != ir::CallMode::Go && std::ranges::any_of(call.targets, [](const Target& target) {
          return takes_lock(target.intrinsic) || target.intrinsic == Intrinsic::GroupWait ||
                 target.intrinsic == Intrinsic::CondWait;
        })) {
      note_wait(call.at.instance);
      if (call.mode == ir::CallMode::Defer) {
        found.insert(scope.site(call.at).function);
      }
    }
  }
  return found;
}

// What held must hold in a wider model too, whose own failures are too unlikely to report.
void confirm(Searcher& searcher, Attempt& best, const Precision& wider, const std::string& doubt) {
  const bool worth_it = std::ranges::count(best.answers.properties, Verdict::Holds, &Answer::verdict) != 0;
  const Answers answers = worth_it ? searcher.attempt(wider, 0).answers : Answers{};
  for (std::size_t index = 0; index < checker::property_count; ++index) {
    if (answers.properties[index].verdict != Verdict::Holds) {
      best.answers.properties[index].weaken({Verdict::Unknown, doubt});
    }
  }
}

// No number of searches covers every count. Either a proof does, or one search in which the counts are forgotten.
Answers answers_for_any_counts(Searcher& searcher, const Precision& precision) {
  const CountRanges& ranges = searcher.ranges();
  Translator translator(searcher.scope(), precision);
  Counts given = ranges.find_counts(translator);
  Assumptions assumptions{.counts = given};
  std::vector<std::int32_t> lowest;
  std::vector<std::string> names;
  std::erase_if(given, [&](const auto& count) {
    if (ranges.given_range(count.first)) {
      return false;
    }
    assumptions.parameters.push_back(count.first);
    lowest.push_back(ranges.lowest_of(count.first));
    names.push_back(ranges.name_of(count.first));
    return true;
  });
  const Answer unproved{Verdict::Unknown,
                        fmt::format("it is not shown to hold for every value of a count: {}", fmt::join(names, ", "))};
  Translator counting(searcher.scope(), precision);
  Answers answers;
  for (const Counts& values : names.empty() ? std::vector<Counts>() : ranges.values_of(given)) {
    for (const auto& [count, value] : values) {
      assumptions.counts[count] = value;
    }
    const counters::Proof proof = counters::prove(counting.translate(assumptions).system, lowest, searcher.deadline());
    const checker::Result without_counts =
        proof.live_and_safe
            ? checker::Result{}
            : searcher.search(Translator(searcher.scope(), precision).translate({.counts = values}).system,
                              most_states_beyond);
    searcher.fragment().timed_out |= !proof.live_and_safe && std::chrono::steady_clock::now() > searcher.deadline();
    for (std::size_t index = 0; index < checker::property_count; ++index) {
      const auto property = static_cast<Property>(index);
      const bool proved = property == Property::EventualReception ? proof.empties_buffers : proof.live_and_safe;
      if (!proved && (without_counts[property].verdict != Verdict::Holds || without_counts.k != 0)) {
        answers[property].weaken(unproved);
      }
    }
  }
  return answers;
}

// Looks for a fault just past each of the fragment's constants. Returns why it is unknown, if one that is not positive
// shows that.
std::string try_other_counts(Searcher& searcher, Attempt& best, const Precision& precision) {
  const CountRanges& ranges = searcher.ranges();
  Translator translator(searcher.scope(), precision);
  const Counts counts = ranges.find_counts(translator);
  const auto try_with = [&](const Counts& values) {
    Attempt tried;
    searcher.try_counts(translator, values, precision, most_states_beyond, tried);
    std::erase_if(tried.findings, [](const Finding& finding) { return finding.kind == Kind::UnreceivedMessage; });
    return tried;
  };
  std::set<std::int32_t> values{CountRanges::numbers.high + 1, CountRanges::numbers.high + 2};
  for (const std::int32_t constant : best.large) {
    values.insert({constant, constant + 1});
  }
  for (const std::int32_t value : values) {
    Counts all = counts;
    for (auto& [count, each] : all) {
      each = ranges.given_range(count) ? each : value;
    }
    if (Attempt tried = value > CountRanges::numbers.high && value <= largest_tried ? try_with(all) : Attempt{};
        !tried.findings.empty()) {
      std::ranges::move(tried.findings, std::back_inserter(best.findings));
      for (const Property property : {Property::DeadlockFreedom, Property::Liveness, Property::Safety}) {
        best.answers[property].weaken(tried.answers[property]);
      }
      return {};
    }
  }
  for (const auto& [count, top] : counts) {
    for (std::int32_t value = ranges.range_of(count).low - 1;
         value >= ranges.lowest_of(count) && !ranges.given_range(count); --value) {
      Counts one = counts;
      one[count] = value;
      if (!try_with(one).findings.empty()) {
        return fmt::format("it may fail if a count is not positive: {} = {}", ranges.name_of(count), value);
      }
    }
  }
  return {};
}

}  // namespace

void widen(Searcher& searcher, Attempt& best, const Precision& exact) {
  const Scope& scope = searcher.scope();
  Precision wider = exact;
  wider.free_counts = true;
  if (!best.varying_count.empty()) {
    confirm(searcher, best, wider, "a count may differ between its uses: " + best.varying_count);
  }
  wider.any_tick = best.stale_ticks;
  if (wider.any_tick) {
    confirm(searcher, best, wider, "it holds only with the timers of Go 1.23, and go.mod asks for older ones");
  }
  const bool is_recovered =
      !scope.request().whole_program && scope.catalog().call_graph().is_recovered(scope.request().roots[0]);
  std::optional<Scope> recovered;
  if (is_recovered) {
    ScopeRequest request = scope.request();
    request.recovered = true;
    recovered.emplace(scope.catalog(), std::move(request));
  }
  Searcher widest(recovered ? *recovered : scope, searcher);
  wider.any_panic = is_recovered || std::ranges::any_of(scope.instances(), &Instance::catches);
  if (wider.any_panic) {
    confirm(widest, best, wider, "it holds only if no run-time panic is recovered");
  }
  ScopeRequest request = scope.request();
  request.dying = find_deferred_waits(scope);
  if (!request.dying.empty()) {
    const Scope dying(scope.catalog(), std::move(request));
    Searcher last(dying, searcher);
    Precision panicking = wider;
    panicking.any_panic = true;
    confirm(last, best, panicking, "a deferred call may wait for ever after a panic");
  }
  if (!best.has_counts || std::ranges::count(best.answers.properties, Verdict::Holds, &Answer::verdict) == 0) {
    return;
  }
  const Answers general = answers_for_any_counts(widest, wider);
  const auto is_lost = [&](Property property) {
    return best.answers[property].verdict == Verdict::Holds && general[property].verdict != Verdict::Holds;
  };
  const bool looks_further =
      !finds_a_fault(best.findings) && (is_lost(Property::Liveness) || is_lost(Property::Safety));
  const std::string reason = looks_further ? try_other_counts(searcher, best, exact) : "";
  for (std::size_t index = 0; index < checker::property_count; ++index) {
    if (const Answer& answer = general.properties[index]; answer.verdict != Verdict::Holds) {
      best.answers.properties[index].weaken({Verdict::Unknown, reason.empty() ? answer.reason : reason});
    }
  }
}

}  // namespace chanwatch::fragments
