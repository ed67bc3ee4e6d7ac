#include "collector/recording/record.hpp"

namespace chanwatch {

void add_closing(Summary& summary, const Closing& closing) {
  summary.dropped = closing.dropped;
  summary.cost = closing.cost;
  summary.cut_short = closing.cut_short;
  if (!closing.inconclusive.empty()) summary.inconclusive = closing.inconclusive;
  if (summary.work) summary.work->cpu_seconds = closing.target_seconds;
}

std::uint64_t time_of(const Record& record) {
  struct {
    std::uint64_t operator()(Gap) const { return 0; }
    std::uint64_t operator()(const Events& events) const { return events.empty() ? 0 : events.back().time; }
    std::uint64_t operator()(const Fault& fault) const { return fault.time; }
    std::uint64_t operator()(const Look& look) const { return look.snapshot.finished; }
    std::uint64_t operator()(const TracingChange& change) const { return change.time; }
    std::uint64_t operator()(const Closing& closing) const { return closing.time; }
  } const time;
  return std::visit(time, record);
}

}  // namespace chanwatch
