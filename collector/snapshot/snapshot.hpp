#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/strong_types.hpp"
#include "collector/binary/symbols.hpp"
#include "collector/snapshot/object_graph.hpp"
#include "collector/snapshot/reach_graph.hpp"

namespace chanwatch {

struct WaitDetails;

// What a goroutine is positively known to be blocked in. Anything else, half-finished parks and wake-ups included,
// is None.
enum class Wait : std::uint8_t {
  None,
  Send,
  Receive,
  Select,  // With no objects when every case is nil.
  NilSend,
  NilReceive,
  EmptySelect,  // select {}
  Lock,         // sync.Mutex.Lock, also inside RWMutex.Lock and Once.Do.
  ReadLock,     // sync.RWMutex.RLock, behind a writer.
  WriteLock,    // sync.RWMutex.Lock, behind readers.
  WaitGroup,
  Cond,
};

struct WaitedObject {
  Address address;       // The channel, the semaphore word of a lock or WaitGroup, or a Cond's notify list.
  bool sending = false;  // Channels only.
  ReachGraph::Node node = ReachGraph::roots;

  bool operator==(const WaitedObject&) const = default;
};

struct StackFrame {
  Pc pc;
  // False: pc is a return address. True: the frame was stopped at pc, by a signal or by us, not in a call.
  bool interrupted = false;

  bool operator==(const StackFrame&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, StackFrame frame) {
    return Hash::combine(std::move(hash), frame.pc, frame.interrupted);
  }
};

struct Stack {
  std::vector<StackFrame> frames;  // Compiled frames, innermost first.
  bool complete = false;           // The unwinding reached the goroutine's first frame.
  bool fresh = false;              // And it has yet to run the first instruction of that frame.

  bool operator==(const Stack&) const = default;
};

struct Goroutine {
  GoroutineId id;
  Pc created_at;            // The return address of its go statement; 0 for the main goroutine.
  std::uint32_t stack = 0;  // Index into Snapshot::stacks.
  bool system = false;      // One of the runtime's own. The main goroutine is not.
  bool parked = false;      // Waiting for any reason or in a system call, so its stack is at rest.
  Wait wait = Wait::None;
  std::vector<WaitedObject> objects;
  ReachGraph::Node node = ReachGraph::roots;  // Its stack, defers and all else that is its own.
  std::uint16_t state = 0;                    // Into Snapshot::states.
  std::uint32_t labels = 0;                   // Into Snapshot::label_sets.
  std::uint64_t waiting_since = 0;            // CLOCK_MONOTONIC end of the collection before one saw it wait, or 0.
  std::uint8_t turn = 0;  // Changes whenever it stops running, so it tells one wait from the next at the same place.
};

using Labels = std::vector<std::pair<std::string, std::string>>;  // pprof's, by key.

// How much of a process a look reads.
enum class Depth : std::uint8_t { Goroutines, Heap };

// Every goroutine of a process at one moment, as facts that owe nothing to a model.
struct Snapshot {
  // Every thread was stopped throughout, and everything needed was read. Only such a snapshot can prove anything.
  bool consistent = false;
  std::string defect;       // Why a look that should have been consistent is not.
  bool over_limit = false;  // That defect, or the one below, is a limit on pauses or memory. A retry would not help.

  std::uint64_t started = 0;  // CLOCK_MONOTONIC nanoseconds, around the reading.
  std::uint64_t finished = 0;
  std::uint64_t pause = 0;  // Nanoseconds for which the target was stopped.

  std::vector<Stack> stacks;  // Each distinct stack once.
  std::vector<Goroutine> goroutines;
  GoroutineId last_id;         // The highest of any, live or ended. Each processor takes them 16 at a time.
  bool timers_pending = true;  // Some timer, other than the runtime's own, is armed or may be firing.
  bool plugins_loaded = false;
  std::vector<std::string> states{""};  // As Go's tracebacks name them: "running", "IO wait", "chan send".
  std::vector<Labels> label_sets{{}};

  ReachGraph reach;
  std::string reach_defect;  // Why the heap was not walked, though that was asked. The rest of the snapshot stands.
  std::shared_ptr<const ObjectGraph> objects;  // Null unless it was wanted and could be made whole.
  std::shared_ptr<const WaitDetails> details;  // Only some looks have them. No proof rests on them.
};

}  // namespace chanwatch
