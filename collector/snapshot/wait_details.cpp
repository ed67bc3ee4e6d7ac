#include "collector/snapshot/wait_details.hpp"

#include "collector/runtime/call_meaning.hpp"

namespace chanwatch {

std::vector<Pc> WaitDetails::places() const {
  std::vector<Pc> pcs;
  for (const Lock& lock : locks) {
    for (const Holder& holder : lock.holders) pcs.insert(pcs.end(), {holder.taken_at, holder.left_at});
  }
  for (const Counterpart& counterpart : counterparts) pcs.push_back(counterpart.at);
  for (const Holding& holding : holdings) pcs.push_back(holding.taken_at);
  for (const Sample& sample : samples) pcs.insert(pcs.end(), sample.frames.begin(), sample.frames.end());
  return pcs;
}

// The closure of an inlined OnceFunc is named after the caller.
bool is_of_sync(std::string_view function, std::string_view file) {
  return file.ends_with("sync/oncefunc.go") || function.starts_with("sync.") ||
         function.starts_with("internal/sync.") || function.starts_with("sync/atomic.");
}

Address object_of(const Goroutine& goroutine) {
  if (goroutine.objects.empty() || goroutine.objects[0].address == 0) return {};
  return goroutine.objects[0].address - (goroutine.wait == Wait::Lock        ? go_sync::mutex_semaphore
                                         : goroutine.wait == Wait::WriteLock ? go_sync::writer_semaphore
                                         : goroutine.wait == Wait::ReadLock  ? go_sync::reader_semaphore
                                                                             : 0);
}

}  // namespace chanwatch
