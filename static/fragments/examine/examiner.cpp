#include "static/fragments/examine/examiner.hpp"

#include "static/fragments/examine/searcher.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Property;
using checker::Verdict;

constexpr std::size_t first_state_limit = 40'000;  // States.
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

}  // namespace

void decide_scope(const Scope& scope, const Settings& settings, Searches& searches, Fragment& fragment) {
  Searcher searcher(scope, settings, searches, fragment);
  Precision precision{.classic = settings.engine.classic};
  Attempt best = searcher.attempt(precision, first_state_limit);
  const auto is_open = [&] { return best.too_large && !finds_a_fault(best.findings); };
  if (is_open()) {
    Attempt coarse = searcher.attempt({.classic = precision.classic, .coarse = true}, first_state_limit);
    const bool holds = coarse.answers[Property::Liveness].verdict == Verdict::Holds &&
                       coarse.answers[Property::Safety].verdict == Verdict::Holds;
    if (holds || finds_a_fault(coarse.findings)) {
      best = std::move(coarse);
      precision.coarse = true;
    }
  }
  const auto scaled = scale_down(best.large);
  if ((!best.complete || best.k != 0) && !finds_a_fault(best.findings) && !scaled.empty()) {
    Attempt small = searcher.attempt({.classic = precision.classic, .scaled = scaled}, first_state_limit);
    if (finds_a_fault(small.findings)) {
      best.answers.weaken(small.answers);
      best.findings = std::move(small.findings);
    }
  }
  if (is_open()) {
    best = searcher.attempt(precision, 0);
  }
  widen(searcher, best, precision);
  fragment.answers = best.answers;
  fragment.findings = std::move(best.findings);
  fragment.complete = best.complete;
  fragment.k = best.k;
  judge_loops(searcher, precision);
}

checker::System exact_system(const Scope& scope, const Settings& settings) {
  Translator translator(scope, {.classic = settings.engine.classic});
  Translation translation = translator.translate({.counts = CountRanges(scope, settings).find_counts(translator)});
  checker::System& system = translation.system;
  std::map<std::string, std::uint32_t> files;
  for (checker::Procedure& procedure : system.procedures) {
    for (checker::Step& step : procedure.steps) {
      const Position position = scope.catalog().position_of(scope.site(translation.origins[step.position.tag].at));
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

}  // namespace chanwatch::fragments
