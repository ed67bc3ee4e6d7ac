#pragma once

#include <cstdint>
#include <string_view>

namespace chanwatch {

// What a call of one of the runtime's or sync's functions means to a reader of machine code.
enum class CallMeaning : std::uint8_t {
  None,
  Helper,      // It operates on no lock of the program's.
  Barrier,     // It keeps the registers, but for the one with its result.
  CopiesInto,  // It keeps the registers, but for its two addresses.
  Allocates,
  GrowsStack,
  Panics,
  NeverReturns,
  Go,
  DeferRecord,
  DeferClosure,
  RunDefers,
  Lock,
  ReadLock,
  TryLock,
  TryReadLock,
  Unlock,
  ReadUnlock,
  // What the inlined forms of those call under contention.
  SlowLock,
  SlowReadLock,
  SlowUnlock,
  SlowReadUnlock,
  Send,
  Receive,
  Close,
  Select,
  GroupAdd,
  GroupDone,
  CondWake,
  ListWake,
};

CallMeaning meaning_of(std::string_view function);

inline bool is_lock_method(CallMeaning meaning) {
  return meaning >= CallMeaning::Lock && meaning <= CallMeaning::ReadUnlock;
}
inline bool is_lock_operation(CallMeaning meaning) {
  return meaning >= CallMeaning::Lock && meaning <= CallMeaning::SlowReadUnlock;
}

// Offsets in sync's types, which are the same in every supported release.
namespace go_sync {
constexpr std::uint64_t mutex_semaphore = 4;
constexpr std::uint64_t writer_semaphore = 8;
constexpr std::uint64_t reader_semaphore = 12;
constexpr std::uint64_t reader_count = 16;
constexpr std::uint64_t readers_awaited = 20;  // By the writer that has claimed it.
constexpr std::uint64_t group_semaphore = 8;
constexpr std::uint64_t cond_list = 16;
}  // namespace go_sync

}  // namespace chanwatch
