#include "static/fragments/examine/searcher.hpp"

#include <fmt/format.h>

#include "static/checker/batch.hpp"
#include "static/fragments/explain.hpp"

namespace chanwatch::fragments {
namespace {

using checker::FailureKind;
using checker::Limit;
using checker::Property;
using checker::Verdict;

bool may_be_recovered(const Scope& scope, InstanceId id) {
  for (; id != ir::none; id = scope.instances()[id].caller.instance) {
    if (const Instance& instance = scope.instances()[id]; instance.catches || instance.mode == ir::CallMode::Go) {
      return instance.catches;
    }
  }
  return false;
}

}  // namespace

bool finds_a_fault(const std::vector<Finding>& findings) {
  return std::ranges::any_of(findings, [](const Finding& finding) { return finding.kind != Kind::UnreceivedMessage; });
}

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

Searcher::Searcher(const Scope& scope, const Settings& settings, Searches& searches, Fragment& fragment)
    : scope_(scope),
      settings_(settings),
      searches_(searches),
      fragment_(fragment),
      deadline_(settings.engine.time_limit.count() == 0 ? Clock::time_point::max()
                                                        : Clock::now() + settings.engine.time_limit) {}

Searcher::Searcher(const Scope& scope, const Searcher& other)
    : scope_(scope),
      settings_(other.settings_),
      searches_(other.searches_),
      fragment_(other.fragment_),
      deadline_(other.deadline_) {}

checker::Result Searcher::search(const checker::System& system, std::size_t state_limit) {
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
      outcome.reason = describe(Limit::Time, settings_.engine);
    }
  }
  return result;
}

Attempt Searcher::attempt(const Precision& precision, std::size_t state_limit) {
  Attempt result;
  Translator translator(scope_, precision);
  const Counts counts = ranges_.find_counts(translator);
  for (const auto& [count, value] : counts) {
    result.has_counts |= !ranges_.given_range(count);
    if (may_differ(scope_, count)) {
      result.varying_count = ranges_.name_of(count);
    }
    fragment_.counts.insert(
        fmt::format("{} in {}..{}", ranges_.name_of(count), ranges_.range_of(count).low, ranges_.range_of(count).high));
  }
  for (const Counts& values : ranges_.values_of(counts)) {
    if (!result.too_large) {
      try_counts(translator, values, precision, state_limit, result);
    }
  }
  return result;
}

void Searcher::try_counts(Translator& translator, const Counts& counts, const Precision& precision,
                          std::size_t state_limit, Attempt& attempt) {
  Translation translation = translator.translate({.counts = counts});
  checker::Result result = search(translation.system, state_limit);
  fragment_.waits_outside |= translation.waits_outside;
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
  if (!all_equal && !ranges_.are_independent(counts)) {
    result.failures.clear();
    doubt = "it fails only if two counts differ, and they may be the same";
  }

  std::vector<std::string> assumed;
  for (const auto& [count, value] : counts) {
    assumed.push_back(fmt::format("{} = {}", ranges_.name_of(count), value));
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

Finding Searcher::finding_of(const Translation& translation, const checker::Failure& failure) const {
  Finding finding = explain(translation.system, failure, locate_in(scope_, translation));
  // An initializer runs once, so what it leaves behind does not pile up.
  const ir::Function& root = scope_.catalog().function(scope_.request().roots.back());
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
