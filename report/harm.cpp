#include "report/harm.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

constexpr double minutes_ahead = 10;
constexpr double least_bytes_of_a_goroutine = 2048;  // Its first stack.
constexpr double shortest_growth_seconds = 1;

}  // namespace

double growth_per_minute(const ShownFinding& shown, std::uint64_t end) {
  if (shown.counts.empty()) {
    return 0;
  }
  const auto [first_time, first_count] = shown.counts.front();
  const double seconds = static_cast<double>(std::max(end, first_time) - first_time) / 1e9;
  return 60 * static_cast<double>(shown.counts.back().second - first_count) /
         std::max(seconds, shortest_growth_seconds);
}

std::vector<const ShownFinding*> ranked_by_harm(const std::vector<ShownFinding>& findings, std::uint64_t end) {
  std::vector<const ShownFinding*> ranked;
  std::ranges::transform(findings, std::back_inserter(ranked), [](const ShownFinding& shown) { return &shown; });
  std::ranges::stable_sort(ranked, std::greater(), [&](const ShownFinding* shown) {
    const Finding& finding = shown->finding;
    const double count = std::max(1.0, static_cast<double>(finding.goroutines.size()));
    const double each =
        std::max(least_bytes_of_a_goroutine, static_cast<double>(finding.pinned_bytes.value_or(0)) / count);
    return std::tuple(!finding.ignored, !is_lingering(finding), finding.certainty == Certainty::Proven,
                      finding.kind != Kind::Stall,
                      finding.kind != Kind::PartialDeadlock && finding.kind != Kind::Stranded,
                      each * (count + minutes_ahead * growth_per_minute(*shown, end)));
  });
  return ranked;
}

}  // namespace chanwatch
