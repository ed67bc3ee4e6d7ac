#include "static/futures/conformance/conformance.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "static/futures/conformance/executor.hpp"
#include "static/termination/termination.hpp"

namespace chanwatch::futures {
namespace {

using checker::Verdict;

// A function that could spin for ever would never do what its future does next.
void require_progress(const ir::Program& program, const Executor::Loops& silent_loops, Conformance& result) {
  for (const auto& [function, header] : silent_loops) {
    const termination::Judgement loop = termination::judge_loop(program, function, header);
    if (loop.verdict != termination::Verdict::Terminates) {
      const ir::Function& owner = program.functions[function];
      result.verdict = Verdict::Unknown;
      result.position = {owner.file == ir::none ? "" : program.files[owner.file], loop.line, owner.name};
      result.reason = "this loop can go round without an action, and is not proved to end: " + loop.reason;
      return;
    }
  }
}

// A failed proof may be the fault of its invariants, so a departure counts only once a run from the start shows it.
Conformance check_function(const Subject& subject, Changes& changes) {
  Conformance result;
  for (const Premises premises : {Premises{}, {.open = true}, {.natural = true}, {.natural = true, .open = true}}) {
    if (premises.open && result.unchecked_receives.empty()) {
      continue;
    }
    Executor proof(subject, changes, premises, Executor::Goal::Proof);
    result = proof.run();
    if (result.verdict == Verdict::Holds) {
      require_progress(subject.program, proof.silent_loops(), result);
      return result;
    }
  }
  Conformance search = Executor(subject, changes, {.natural = true, .open = true}, Executor::Goal::Search).run();
  search.sites.insert(result.sites.begin(), result.sites.end());
  if (search.verdict == Verdict::Unknown && search.reason.empty()) {
    search.position = result.position;
    search.reason = result.reason;
  }
  return search;
}

}  // namespace

std::vector<Conformance> check_conformance(const ir::Program& program, const Spec& spec, const Ties& ties) {
  Spec followed = spec;
  std::ranges::transform(spec.futures, followed.futures.begin(), with_late_choices);
  std::vector<Conformance> results(ties.size());
  // A function is checked again if it has since turned out that more memory can change under it.
  Changes changes;
  Environment environment(program);
  std::vector<std::optional<std::size_t>> changes_seen(ties.size());
  for (bool is_settled = false; !std::exchange(is_settled, true);) {
    for (std::size_t i = 0; const auto& [function, tie] : ties) {
      if (changes_seen[i] != changes.size()) {
        changes_seen[i] = changes.size();
        results[i] = check_function({program, followed, ties, tie, environment}, changes);
        is_settled = false;
      }
      ++i;
    }
  }
  return results;
}

}  // namespace chanwatch::futures
