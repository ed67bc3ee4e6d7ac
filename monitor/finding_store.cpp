#include "monitor/finding_store.hpp"

#include <algorithm>
#include <utility>

namespace chanwatch {
namespace {

// Stuck goroutines stay in the target, so they bound our memory. Those that panic and recover come and go for ever.
constexpr std::size_t most_passing_goroutines = 10'000;

// It may be a bare outline, which explains nothing.
void cease_lingering(Finding& known, Finding& given) {
  known.persistence = std::move(given.persistence);
  if (!given.message.empty()) {
    known.message = std::move(given.message);
  }
  if (!given.proof.empty()) {
    known.proof = std::move(given.proof);
  }
  if (!given.related.empty()) {
    known.related = std::move(given.related);
  }
}

}  // namespace

void FindingStore::record(Finding finding) {
  std::vector<GoroutineId> goroutines = std::exchange(finding.goroutines, {});
  std::vector<StackGroup> newcomers = std::exchange(finding.newcomers, {});
  const auto [known, added] = findings_.try_emplace({finding.id, finding.certainty}, Entry{finding});
  Entry& entry = known->second;
  std::vector<GoroutineId>& listed = entry.finding.goroutines;
  std::erase_if(goroutines, [&](GoroutineId id) { return std::ranges::binary_search(listed, id); });
  const bool upgraded = is_lingering(entry.finding) && !is_lingering(finding);
  if (upgraded) {
    cease_lingering(entry.finding, finding);
  } else if (!added &&
             (goroutines.empty() || (!is_deadlock(finding.kind) && listed.size() >= most_passing_goroutines))) {
    return;
  }
  std::ranges::sort(goroutines);
  const auto middle = listed.insert(listed.end(), goroutines.begin(), goroutines.end());
  std::ranges::inplace_merge(listed, middle);
  if (newcomers.empty() && !(upgraded && goroutines.empty())) {
    newcomers.push_back({std::move(finding.stack), std::move(goroutines)});
  }
  std::ranges::move(newcomers, std::back_inserter(entry.finding.newcomers));
  entry.finding.time = finding.time;
  entry.finding.waited = std::max(entry.finding.waited, finding.waited);
  entry.finding.pinned_bytes = std::max(entry.finding.pinned_bytes, finding.pinned_bytes);
  if (!finding.labels.empty()) {
    entry.finding.labels = std::move(finding.labels);
  }
  if (!std::exchange(entry.news, true)) {
    news_.push_back(&entry);
  }
}

std::vector<Finding> FindingStore::take_news() {
  std::vector<Finding> news;
  for (Entry* entry : std::exchange(news_, {})) {
    entry->news = false;
    news.push_back(entry->finding);
    entry->finding.newcomers.clear();
  }
  return news;
}

void FindingStore::add_counts(Summary& summary) const {
  for (const auto& [key, entry] : findings_) {
    if (key.second == Certainty::Proven) {
      ++summary.findings;
    } else if (!has(key.first, Certainty::Proven)) {
      ++summary.suspected;
    }
  }
}

}  // namespace chanwatch
