#include "static/checker/checker.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "static/checker/batch.hpp"
#include "static/checker/induction.hpp"
#include "static/checker/liveness.hpp"
#include "static/checker/search.hpp"

namespace chanwatch::checker {
namespace {

constexpr std::uint32_t default_k = 3;
constexpr std::uint32_t largest_k = 255;
constexpr std::size_t first_look_for_growth = 20'000;  // States.

constexpr std::array all_properties{Property::DeadlockFreedom, Property::Liveness, Property::Safety,
                                    Property::EventualReception};

bool is_bad_release(FailureKind kind) {
  return kind == FailureKind::UnlockOfUnlocked || kind == FailureKind::NegativeWaitGroup;
}

Outcome& outcome_of(Result& result, Property property) { return result.outcomes[static_cast<std::size_t>(property)]; }

Outcome unknown_because(const Plan& plan, Cutoff cutoff) {
  const Options& options = plan.options;
  const auto reason = [&]() -> std::string {
    switch (cutoff.limit) {
      case Limit::Time:
      case Limit::Memory:
      case Limit::States:
        return describe(cutoff.limit, options);
      case Limit::Goroutines:
        return fmt::format("more than {} goroutines at once", options.goroutine_limit);
      case Limit::Bound:
        return fmt::format("goroutines multiply, and it is not proved beyond the first {} of a kind", plan.k);
      default:
        break;
    }
    if (cutoff.reason != nullptr) {
      return cutoff.reason;
    }
    const std::string& note = step_at(plan.system, cutoff.at).note;
    return note.empty() ? "part of the program is not modelled" : note;
  };
  return {Verdict::Unknown, cutoff.limit, reason()};
}

// What one search showed.
struct Report {
  Result result;
  std::map<LoopId, StepRef> loops;
  bool released_badly = false;
  bool needs_full_graph = false;
  bool bounded = false;
};

void run(Search& search, bool watch_growth) {
  for (std::size_t pause = watch_growth ? first_look_for_growth : no_state; !search.run(pause); pause *= 4) {
    if (keeps_growing(search)) {
      search.cutoff = {Limit::Objects, {}, "goroutines multiply without bound"};
      return;
    }
  }
}

Report report_on(Search& search) {
  const Plan& plan = search.plan;
  Report report{.loops = search.tables.freely_tested_loops()};
  Result& result = report.result;
  result.states = search.graph.size();
  result.transitions = search.graph.edges();
  result.memory = search.memory();
  result.outcomes.fill(search.cutoff.limit == Limit::None ? Outcome{Verdict::Holds}
                                                          : unknown_because(plan, search.cutoff));

  LivenessResult liveness = check_liveness(search);
  report.needs_full_graph = liveness.needs_full_graph;
  result.repeated_choices = std::move(liveness.repeated_choices);
  if (liveness.out_of_time && search.cutoff.limit == Limit::None) {
    outcome_of(result, Property::Liveness) = outcome_of(result, Property::EventualReception) =
        unknown_because(plan, {Limit::Time});
  }
  for (const auto& [key, fault] : search.faults) {
    report.released_badly |= is_bad_release(fault.kind);
    liveness.witnesses.push_back(fault);
  }
  for (const Witness& witness : liveness.witnesses) {
    Outcome& outcome = outcome_of(result, property_of(witness.kind));
    if (!witness.untracked) {
      outcome = {Verdict::Fails};
      result.failures.push_back(explain(search, witness));
    } else if (outcome.verdict == Verdict::Holds) {
      outcome = unknown_because(plan, {Limit::Bound});
    }
  }
  for (StateId state = 0; plan.k != 0 && !report.bounded && state < search.graph.size(); ++state) {
    report.bounded = (flags_of(search.graph.bytes(state)) & flag::untracked) != 0;
  }
  return report;
}

Report search_once(const Plan& plan, bool watch_growth) {
  try {
    Search search(plan);
    run(search, watch_growth);
    return report_on(search);
  } catch (const std::bad_alloc&) {
    Report report;
    report.result.outcomes.fill({Verdict::Unknown, Limit::Memory, "memory ran out"});
    return report;
  }
}

// Adds a later search's findings. Its verdicts on `properties` replace all but failures, which are runs of the system.
void absorb(Result& result, Result later, std::span<const Property> properties) {
  for (const Property property : all_properties) {
    if (result[property].verdict != Verdict::Fails &&
        (later[property].verdict == Verdict::Fails || std::ranges::count(properties, property) != 0)) {
      outcome_of(result, property) = later[property];
    }
  }
  result.failures.insert(result.failures.begin(), std::make_move_iterator(later.failures.begin()),
                         std::make_move_iterator(later.failures.end()));
  result.repeated_choices.merge(later.repeated_choices);
  result.states += later.states;
  result.transitions += later.transitions;
  result.memory = std::max(result.memory, later.memory);
}

// Searches with every reduction, and again without any whose premise turns out false. `plan` keeps what was learnt.
Report decide(Plan& plan, bool watch_growth) {
  Report report = search_once(plan, watch_growth);
  if (report.released_badly && plan.trust_releases) {
    plan.trust_releases = false;
    Result first = std::move(report.result);
    report = search_once(plan, watch_growth);
    absorb(first, std::move(report.result), all_properties);
    report.result = std::move(first);
  }
  if (report.needs_full_graph) {
    Plan full = plan;
    full.partial_order = false;
    Report whole = search_once(full, watch_growth);
    report.bounded |= whole.bounded;
    absorb(report.result, std::move(whole.result), std::array{Property::Liveness, Property::EventualReception});
  }
  return report;
}

// For a system that outgrows every search. One that k cuts short can find failures, but only a proof can show that
// there are none. The proof comes first, as it is the cheaper.
Report decide_unbounded(Plan& plan) {
  Induction induction;
  try {
    induction = prove_by_parts(plan);
  } catch (const std::bad_alloc&) {
    induction.proved.fill(false);
  }
  const Outcome unproved = unknown_because(plan, {plan.out_of_time() ? Limit::Time : Limit::Bound});
  Report report = induction.proves_all() ? Report{.bounded = true} : decide(plan, false);
  for (std::size_t index = 0; index < property_count; ++index) {
    Outcome& outcome = report.result.outcomes[index];
    if (induction.proved[index] && outcome.verdict != Verdict::Fails) {
      outcome = {Verdict::Holds};
    } else if (report.bounded && outcome.verdict == Verdict::Holds) {
      outcome = unproved;
    }
  }
  report.loops.merge(induction.loops);
  report.result.states += induction.states;
  return report;
}

void find_loop_dependences(Plan plan, const std::map<LoopId, StepRef>& loops, Result& result) {
  for (const auto& [loop, test] : loops) {
    plan.endless_loop = loop;
    const Result endless =
        (plan.k != 0 ? decide_unbounded(plan) : decide(plan, plan.control.control != Control::Finite)).result;
    result.memory = std::max(result.memory, endless.memory);
    if (endless[Property::Liveness].verdict != Verdict::Holds) {
      const auto stuck = std::ranges::find(endless.failures, FailureKind::Stuck, &Failure::kind);
      result.loops.push_back({loop, test, stuck == endless.failures.end() ? std::nullopt : std::optional(stuck->step)});
    }
  }
}

// Leaves the most costly failure of each kind and step.
void tidy(std::vector<Failure>& failures) {
  std::ranges::stable_sort(failures, {},
                           [](const Failure& each) { return std::tuple(each.kind, each.step, each.persistence); });
  const auto repeats =
      std::ranges::unique(failures, {}, [](const Failure& each) { return std::pair(each.kind, each.step); });
  failures.erase(repeats.begin(), repeats.end());
}

}  // namespace

Result verify(const System& system, const Options& given) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = given.time_limit.count() == 0 ? Clock::time_point::max() : Clock::now() + given.time_limit;
  validate(system);
  Options options = given;
  if (options.goroutine_limit == 0 || options.goroutine_limit > most_goroutines) {
    options.goroutine_limit = most_goroutines;
  }
  const Usage usage(system);
  const ControlFacts control = classify_control(system, usage);
  Plan plan{system, usage, control, options, deadline, options.reductions, options.reductions};

  const bool fenced = control.control == Control::Fenced;
  Report report = decide(plan, fenced);
  Result& result = report.result;
  const bool outgrown = std::ranges::any_of(result.outcomes, [](const Outcome& outcome) {
    return outcome.limit == Limit::Goroutines || outcome.limit == Limit::Objects;
  });
  if (fenced && outgrown) {
    plan.k = std::min(options.k != 0 ? options.k : default_k, largest_k);
    Report bounded = decide_unbounded(plan);
    absorb(result, std::move(bounded.result), all_properties);
    result.k = bounded.bounded ? plan.k : 0;
    report.loops = std::move(bounded.loops);
  }
  result.control = control.control;
  tidy(result.failures);
  if (options.find_loops && result[Property::Liveness].verdict == Verdict::Holds) {
    find_loop_dependences(plan, report.loops, result);
  }
  return std::move(result);
}

Property property_of(FailureKind kind) {
  switch (kind) {
    case FailureKind::GlobalDeadlock:
      return Property::DeadlockFreedom;
    case FailureKind::Stuck:
      return Property::Liveness;
    case FailureKind::UnreceivedMessage:
      return Property::EventualReception;
    default:
      return Property::Safety;
  }
}

const char* name_of(Property property) {
  constexpr std::array names{"global-deadlock-freedom", "liveness", "channel-safety", "eventual-reception"};
  return names[static_cast<std::size_t>(property)];
}

const char* name_of(Verdict verdict) {
  constexpr std::array names{"holds", "fails", "unknown"};
  return names[static_cast<std::size_t>(verdict)];
}

const char* name_of(FailureKind kind) {
  constexpr std::array names{"global-deadlock", "partial-deadlock",   "send-on-closed",     "double-close",
                             "close-nil",       "unlock-of-unlocked", "negative-waitgroup", "unreceived-message"};
  return names[static_cast<std::size_t>(kind)];
}

}  // namespace chanwatch::checker
