#pragma once

#include <memory>

#include "collector/snapshot/snapshot.hpp"

namespace chanwatch {

class Process;

// Reads every goroutine of a process from its memory. For one thread at a time.
// A look at a process that is gone, or whose runtime has not started, has a defect and no goroutines.
class Inspector {
 public:
  struct Limits {
    std::uint64_t pause = 0;     // Nanoseconds. 0 is no limit, as below.
    std::uint64_t memory = 0;    // Bytes, for all of chanwatch.
    std::uint64_t reserved = 0;  // Of those bytes, for buffers that have yet to fill.
  };

  // Throws Error if the binary's runtime is not laid out as we know it. `process` must outlive the inspector.
  explicit Inspector(const Process& process);
  ~Inspector();

  void set_limits(Limits limits);  // What we hold by now counts. Throws Error if that is too much already.
  void lift_pause_limit();
  void release_memory();  // What the next look would have used again.

  // While they are wanted, a look at the heap also gives Snapshot::objects, in which these variables have names.
  void set_variables(std::vector<ProgramVariable> variables);
  void want_objects(bool wanted);

  // A look has Snapshot::details if a goroutine has stayed in a wait for a lock. From now on, each has them.
  void want_details();

  // Leaves the target running, so the snapshot is never consistent, and running goroutines have no frames.
  Snapshot look(Depth depth = Depth::Goroutines);

  // Stops every thread while it copies. The kernel resumes them if we die.
  // If the limit cuts the pause short after the goroutines were read, only the heap is lacking.
  Snapshot stop_and_look(Depth depth = Depth::Goroutines);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace chanwatch
