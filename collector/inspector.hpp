#pragma once

#include <memory>

#include "collector/snapshot.hpp"

namespace chanwatch {

class Process;

// Reads every goroutine of a process from its memory. For one thread at a time.
// A look at a process that is gone, or whose runtime has not started, has a defect and no goroutines.
class Inspector {
 public:
  // Throws Error if the binary's runtime is not laid out as we know it. `process` must outlive the inspector.
  explicit Inspector(const Process& process);
  ~Inspector();

  // Leaves the target running, so the snapshot is never consistent, and running goroutines have no frames.
  Snapshot look(Depth depth = Depth::Goroutines);

  // Stops every thread while it copies. The kernel resumes them if we die.
  Snapshot stop_and_look(Depth depth = Depth::Goroutines);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace chanwatch
