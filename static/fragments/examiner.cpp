#include "static/fragments/examiner.hpp"

#include <fmt/format.h>

#include "static/fragments/call_graph.hpp"
#include "static/fragments/explain.hpp"
#include "static/fragments/patterns.hpp"

namespace chanwatch::fragments {
namespace {

using checker::FailureKind;
using checker::Limit;
using checker::Property;
using checker::Verdict;
using Clock = std::chrono::steady_clock;

constexpr std::size_t quick_look = 40'000;  // States.
constexpr std::int32_t largest_unscaled = 8;

// Keeps their order, and keeps them above the constants that are small already.
std::map<std::int32_t, std::int32_t> scale_down(const std::set<std::int32_t>& constants) {
  std::map<std::int32_t, std::int32_t> scaled;
  std::int32_t last = 1;
  for (const std::int32_t constant : constants) {
    last = constant <= largest_unscaled ? constant : scaled[constant] = last + 1;
  }
  return scaled;
}

bool finds_a_fault(const std::vector<Finding>& findings) {
  return std::ranges::any_of(findings, [](const Finding& finding) { return finding.kind != Kind::UnreceivedMessage; });
}

bool may_be_recovered(const Scope& scope, InstanceId id) {
  for (; id != ir::none; id = scope.instances()[id].caller.instance) {
    if (const Instance& instance = scope.instances()[id]; instance.catches || instance.mode == ir::CallMode::Go) {
      return instance.catches;
    }
  }
  return false;
}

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

}  // namespace

Origin origin_of(const Translation& translation, checker::StepRef step) {
  return translation.origins[step_at(translation.system, step).position.tag];
}

bool is_doubtful(const Translation& translation, const checker::Failure& failure) {
  // What a Cond waits for is the program's own doing, even if the model has lost sight of it.
  std::map<checker::GoroutineId, bool> has_guessed;
  for (const checker::Event& event : failure.counterexample.events) {
    const checker::Op op = step_at(translation.system, event.step).op;
    if (op == checker::Op::CondWait && has_guessed[event.goroutine]) {
      return true;
    }
    has_guessed[event.goroutine] = op == checker::Op::Choose;
  }
  return std::ranges::any_of(failure.counterexample.events, [&](const checker::Event& event) {
    const checker::Op op = step_at(translation.system, event.step).op;
    return (op == checker::Op::Branch || op == checker::Op::Choose) &&
           origin_of(translation, event.step).role == Origin::Role::Doubt;
  });
}

Examiner::Examiner(const Scope& scope, const Settings& settings, Searches& searches, Fragment& fragment)
    : scope_(scope),
      catalog_(scope.catalog()),
      settings_(settings),
      searches_(searches),
      fragment_(fragment),
      deadline_(Clock::now() + settings.engine.time_limit) {}

checker::System Examiner::system() {
  Translator translator(scope_, {.classic = settings_.engine.classic});
  Translation translation = translator.translate({.counts = find_counts(translator)});
  checker::System& system = translation.system;
  std::map<std::string, std::uint32_t> files;
  for (checker::Procedure& procedure : system.procedures) {
    for (checker::Step& step : procedure.steps) {
      const Position position = catalog_.position_of(scope_.site(translation.origins[step.position.tag].at));
      const auto [file, added] = files.try_emplace(position.file, files.size());
      if (added) {
        system.files.push_back(position.file);
      }
      step.position.file = file->second;
      step.position.line = position.line;
    }
  }
  return std::move(system);
}

void Examiner::examine() {
  Precision precision{.classic = settings_.engine.classic};
  Attempt best = attempt(precision, quick_look);
  const auto is_open = [&] { return best.too_large && !finds_a_fault(best.findings); };
  if (is_open()) {
    Attempt coarse = attempt({.classic = precision.classic, .coarse = true}, quick_look);
    const bool holds = coarse.answers[Property::Liveness].verdict == Verdict::Holds &&
                       coarse.answers[Property::Safety].verdict == Verdict::Holds;
    if (holds || finds_a_fault(coarse.findings)) {
      best = std::move(coarse);
      precision.coarse = true;
    }
  }
  const auto scaled = scale_down(best.large);
  if ((!best.complete || best.k != 0) && !finds_a_fault(best.findings) && !scaled.empty()) {
    Attempt small = attempt({.classic = precision.classic, .scaled = scaled}, quick_look);
    if (finds_a_fault(small.findings)) {
      best.answers.weaken(small.answers);
      best.findings = std::move(small.findings);
    }
  }
  if (is_open()) {
    best = attempt(precision, 0);
  }
  widen(best, precision);
  fragment_.answers = best.answers;
  fragment_.findings = std::move(best.findings);
  fragment_.complete = best.complete;
  fragment_.k = best.k;
  judge_loops(precision);
}

void Examiner::widen(Attempt& best, const Precision& exact) {
  Precision wider = exact;
  wider.firm_counts = true;
  if (!best.wavering_count.empty()) {
    confirm(best, wider, "a count may differ between its uses: " + best.wavering_count);
  }
  if ((wider.any_tick = best.stale_ticks)) {
    confirm(best, wider, "it holds only with the timers of Go 1.23, and go.mod asks for older ones");
  }
  const bool is_recovered =
      !scope_.request().whole_program && catalog_.call_graph().is_recovered(scope_.request().roots[0]);
  std::optional<Scope> recovered;
  if (is_recovered) {
    ScopeRequest request = scope_.request();
    request.recovered = true;
    recovered.emplace(catalog_, std::move(request));
  }
  Examiner widest(recovered ? *recovered : scope_, settings_, searches_, fragment_);
  widest.deadline_ = deadline_;
  wider.any_panic = is_recovered || std::ranges::any_of(scope_.instances(), &Instance::catches);
  if (wider.any_panic) {
    widest.confirm(best, wider, "it holds only if no run-time panic is recovered");
  }
  ScopeRequest request = scope_.request();
  request.dying = find_deferred_waits(scope_);
  if (!request.dying.empty()) {
    const Scope dying(catalog_, std::move(request));
    Examiner last(dying, settings_, searches_, fragment_);
    last.deadline_ = deadline_;
    Precision panicking = wider;
    panicking.any_panic = true;
    last.confirm(best, panicking, "a deferred call may wait for ever after a panic");
  }
  if (!best.has_counts || std::ranges::count(best.answers.properties, Verdict::Holds, &Answer::verdict) == 0) {
    return;
  }
  const Answers general = widest.answers_for_any_counts(wider);
  const auto is_lost = [&](Property property) {
    return best.answers[property].verdict == Verdict::Holds && general[property].verdict != Verdict::Holds;
  };
  const bool looks_further =
      !finds_a_fault(best.findings) && (is_lost(Property::Liveness) || is_lost(Property::Safety));
  const std::string reason = looks_further ? try_other_counts(best, exact) : "";
  for (std::size_t index = 0; index < checker::property_count; ++index) {
    if (const Answer& answer = general.properties[index]; answer.verdict != Verdict::Holds) {
      best.answers.properties[index].weaken({Verdict::Unknown, reason.empty() ? answer.reason : reason});
    }
  }
}

// What held must hold in a wider model too, whose own failures are too unlikely to report.
void Examiner::confirm(Attempt& best, const Precision& wider, const std::string& doubt) {
  const bool worth_it = std::ranges::count(best.answers.properties, Verdict::Holds, &Answer::verdict) != 0;
  const Answers answers = worth_it ? attempt(wider, 0).answers : Answers{};
  for (std::size_t index = 0; index < checker::property_count; ++index) {
    if (answers.properties[index].verdict != Verdict::Holds) {
      best.answers.properties[index].weaken({Verdict::Unknown, doubt});
    }
  }
}

checker::Result Examiner::search(const checker::System& system, std::size_t state_limit) {
  checker::Options options = settings_.engine;
  options.find_loops = false;
  if (state_limit != 0 && (options.state_limit == 0 || state_limit < options.state_limit)) {
    options.state_limit = state_limit;
  }
  if (options.time_limit.count() != 0) {
    using std::chrono::milliseconds;
    options.time_limit = std::max(std::chrono::ceil<milliseconds>(deadline_ - Clock::now()), milliseconds(1));
  }
  checker::Result result = searches_.verify(system, options, fragment_);
  for (checker::Outcome& outcome : result.outcomes) {
    if (outcome.limit == Limit::Time) {
      outcome.reason = fmt::format("the time limit of {:g} s was reached",
                                   static_cast<double>(settings_.engine.time_limit.count()) / 1e3);
    }
  }
  return result;
}

Examiner::Attempt Examiner::attempt(const Precision& precision, std::size_t state_limit) {
  Attempt result;
  Translator translator(scope_, precision);
  const Counts counts = find_counts(translator);
  for (const auto& [count, value] : counts) {
    result.has_counts |= !given_range(count);
    if (scope_.may_differ(count)) {
      result.wavering_count = name_of(count);
    }
    fragment_.counts.insert(fmt::format("{} in {}..{}", name_of(count), range_of(count).low, range_of(count).high));
  }
  for (const Counts& values : values_of(counts)) {
    if (!result.too_large) {
      try_counts(translator, values, precision, state_limit, result);
    }
  }
  return result;
}

void Examiner::try_counts(Translator& translator, const Counts& counts, const Precision& precision,
                          std::size_t state_limit, Attempt& attempt) {
  Translation translation = translator.translate({.counts = counts});
  checker::Result result = search(translation.system, state_limit);
  fragment_.leans |= translation.leans;
  attempt.large.insert(translation.large.begin(), translation.large.end());
  attempt.stale_ticks |= translation.stale_ticks;
  attempt.k = std::max(attempt.k, result.k);

  // A property that fails in the model is unknown until one of its failures is believed.
  std::string doubt = "it fails only on runs that the model cannot tell from impossible ones";
  Answers answers;
  for (std::size_t index = 0; index < checker::property_count; ++index) {
    const checker::Outcome& outcome = result.outcomes[index];
    answers.properties[index] = {outcome.verdict == Verdict::Holds ? Verdict::Holds : Verdict::Unknown, outcome.reason};
    attempt.complete &= outcome.limit == Limit::None;
    attempt.too_large |=
        outcome.limit == Limit::States || outcome.limit == Limit::Time || outcome.limit == Limit::Memory;
  }
  if (translation.overwrites) {
    answers.doubt("an append may overwrite or copy an element that another slice shares");
  }
  if (!translation.gap.empty()) {
    answers.doubt(translation.gap);
  }
  // The search ends a run at such a panic, and the program may not.
  if (std::ranges::any_of(result.failures, [&](const checker::Failure& failure) {
        return property_of(failure.kind) == Property::Safety &&
               may_be_recovered(scope_, origin_of(translation, failure.step).at.instance);
      })) {
    answers.doubt("an unsafe operation may be recovered from, and what follows it is not searched");
  }
  if (translation.retests && !result.failures.empty()) {
    translation = translator.translate({.counts = counts, .steady = true});
    result = search(translation.system, state_limit);
    doubt = result.failures.empty() ? "it fails only if data from outside changes between two tests" : doubt;
  }
  const bool all_equal =
      std::ranges::all_of(counts, [&](const auto& count) { return count.second == counts.begin()->second; });
  if (!all_equal && !are_independent(counts)) {
    result.failures.clear();
    doubt = "it fails only if two counts differ, and they may be the same";
  }

  std::vector<std::string> assumed;
  for (const auto& [count, value] : counts) {
    assumed.push_back(fmt::format("{} = {}", name_of(count), value));
  }
  for (const auto& [constant, value] : precision.scaled) {
    assumed.push_back(fmt::format("the constant {} is made {}", constant, value));
  }
  for (const checker::Failure& failure : result.failures) {
    if (is_doubtful(translation, failure)) {
      attempt.complete &= failure.kind == FailureKind::UnreceivedMessage;
    } else if (failure.kind != FailureKind::GlobalDeadlock || scope_.is_whole_process()) {
      answers[property_of(failure.kind)] = {Verdict::Fails};
      attempt.findings.push_back(finding_of(translation, failure));
      attempt.findings.back().assuming = fmt::format("{}", fmt::join(assumed, ", "));
    }
  }
  for (Answer& answer : answers.properties) {
    answer.reason = answer.verdict == Verdict::Unknown && answer.reason.empty() ? doubt : answer.reason;
  }
  attempt.answers.weaken(answers);
}

Finding Examiner::finding_of(const Translation& translation, const checker::Failure& failure) const {
  Finding finding = explain(translation.system, failure, locate_in(scope_, translation));
  // An initializer runs once, so what it leaves behind does not pile up.
  const ir::Function& root = catalog_.function(scope_.request().roots.back());
  const bool runs_once = root.kind == ir::FunctionKind::Initializer || root.name.find(".init#") != std::string::npos;
  // A server's main often waits for workers that are meant to run for ever.
  const bool serves = root.name == "main.main" && failure.goroutine == 0 && failure.kind == FailureKind::Stuck &&
                      failure.persistence == checker::Persistence::Lingers &&
                      step_at(translation.system, failure.step).op == checker::Op::WaitGroupWait;
  if (serves || (runs_once && failure.goroutine != 0 && finding.persistence == "abandoned")) {
    finding.persistence = "lingers";
  }
  return finding;
}

}  // namespace chanwatch::fragments
