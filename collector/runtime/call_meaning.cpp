#include "collector/runtime/call_meaning.hpp"

#include <absl/container/flat_hash_map.h>

#include <array>
#include <utility>

namespace chanwatch {

CallMeaning meaning_of(std::string_view function) {
  using enum CallMeaning;
  static const absl::flat_hash_map<std::string_view, CallMeaning> by_name{
      {"runtime.newobject", Allocates},
      {"runtime.gopanic", Panics},
      {"runtime.block", NeverReturns},
      {"runtime.Goexit", NeverReturns},
      {"runtime.newproc", Go},
      {"runtime.deferprocStack", DeferRecord},
      {"runtime.deferproc", DeferClosure},
      {"runtime.deferreturn", RunDefers},
      {"runtime.chansend1", Send},
      {"runtime.selectnbsend", Send},
      {"runtime.chanrecv1", Receive},
      {"runtime.chanrecv2", Receive},
      {"runtime.closechan", Close},
      {"runtime.selectgo", Select},
      {"sync.(*Mutex).Lock", Lock},
      {"sync.(*Mutex).TryLock", TryLock},
      {"sync.(*Mutex).Unlock", Unlock},
      {"sync.(*Mutex).lockSlow", SlowLock},
      {"sync.(*Mutex).unlockSlow", SlowUnlock},
      {"sync.(*RWMutex).Lock", Lock},
      {"sync.(*RWMutex).TryLock", TryLock},
      {"sync.(*RWMutex).Unlock", Unlock},
      {"sync.(*RWMutex).RLock", ReadLock},
      {"sync.(*RWMutex).TryRLock", TryReadLock},
      {"sync.(*RWMutex).RUnlock", ReadUnlock},
      {"sync.(*RWMutex).rUnlockSlow", SlowReadUnlock},
      {"sync.runtime_SemacquireRWMutexR", SlowReadLock},
      {"sync.(*WaitGroup).Add", GroupAdd},
      {"sync.(*WaitGroup).Done", GroupDone},
      {"sync.(*Cond).Signal", CondWake},
      {"sync.(*Cond).Broadcast", CondWake},
      {"sync.runtime_notifyListNotifyOne", ListWake},
      {"sync.runtime_notifyListNotifyAll", ListWake}};
  constexpr std::array<std::pair<std::string_view, CallMeaning>, 10> by_start{{{"runtime.gcWriteBarrier", Barrier},
                                                                               {"runtime.duff", CopiesInto},
                                                                               {"runtime.mallocgc", Allocates},
                                                                               {"runtime.morestack", GrowsStack},
                                                                               {"runtime.panic", Panics},
                                                                               {"runtime.goPanic", Panics},
                                                                               {"runtime.", Helper},
                                                                               {"sync.runtime_", Helper},
                                                                               {"sync/atomic.", Helper},
                                                                               {"internal/runtime/", Helper}}};
  // From Go 1.24, Mutex is implemented there.
  if (constexpr std::string_view internal = "internal/"; function.starts_with("internal/sync.")) {
    function.remove_prefix(internal.size());
  }
  if (const auto known = by_name.find(function); known != by_name.end()) return known->second;
  for (const auto& [start, meaning] : by_start) {
    if (function.starts_with(start)) return meaning;
  }
  return None;
}

}  // namespace chanwatch
