#pragma once

#include <string>
#include <vector>

#include "collector/snapshot/snapshot.hpp"

namespace chanwatch {

// What explains a snapshot's waits. It is read just afterwards, from the running process and its machine code. Each Pc
// is to be looked up as a return address. Traces hold the numbers of the enumerations.
struct WaitDetails {
  struct Holder {
    enum class Evidence : std::uint8_t {
      Certain,
      CertainOfGoroutine,  // Any of several functions may have taken it.
      Likely,
      WillUnlock,  // It has not taken it.
      // No goroutine: a function that may have left it held.
      Returns,
      Panics,
    };

    Evidence evidence = Evidence::Likely;
    GoroutineId goroutine;
    Pc taken_at;
    Pc left_at;
  };

  // One that is held, and for which a goroutine has waited throughout.
  struct Lock {
    Address address;
    std::uint32_t readers = 0;  // How many read locks a writer waits for. With none, it is held alone.
    bool is_searched = false;   // Every goroutine was considered.
    std::vector<Holder> holders;
  };

  struct Name {
    Address object;    // Of a lock, its own address. Otherwise as in WaitedObject.
    std::string text;  // Such as "hub.mu".
  };

  // A goroutine whose code has yet to do what would release those that wait on the object.
  struct Counterpart {
    Address object;
    GoroutineId goroutine;
    Pc at;
  };

  // A lock that every goroutine with this one's stack holds.
  struct Holding {
    GoroutineId example;
    Pc taken_at;
    std::string name;
  };

  struct File {
    enum class Use : std::uint8_t { Other, Read, Write, Accept, Connect };

    GoroutineId goroutine;
    Use use = Use::Other;
    std::int32_t descriptor = 0;
    std::string peer;
    // The kernel is asked only about those that others may be waiting for.
    std::string name;
    std::string state;
    std::uint32_t send_queue = 0;
    std::uint32_t receive_queue = 0;
  };

  // Where one that was running has lately been.
  struct Sample {
    GoroutineId goroutine;
    std::vector<Pc> frames;
  };

  std::vector<Lock> locks;
  std::vector<Name> names;
  std::vector<Counterpart> counterparts;
  std::vector<Holding> holdings;
  std::vector<File> files;
  std::vector<Sample> samples;
  std::vector<Pc> loops;  // Sorted. The calls among the frames that are inside a loop of their compiled function.
  std::vector<GoroutineId> stayed;  // Sorted. Of a first look: some of each stack that were still there a moment later.
  bool has_loops = false;           // A dump has none.

  std::vector<Pc> places() const;  // All that need symbols.
};

inline bool is_lock_wait(Wait wait) { return wait == Wait::Lock || wait == Wait::ReadLock || wait == Wait::WriteLock; }

// A lock is said to be taken by the innermost function that is neither of these packages nor a wrapper.
bool is_of_sync(std::string_view function, std::string_view file = {});

// The Mutex or RWMutex that it waits for, or else its first object. 0 if there is none.
Address object_of(const Goroutine& goroutine);

}  // namespace chanwatch
