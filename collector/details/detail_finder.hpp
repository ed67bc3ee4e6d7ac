#pragma once

#include <sys/types.h>

#include <memory>

#include "collector/process/target.hpp"
#include "collector/runtime/runtime_layout.hpp"

namespace chanwatch {

// Gives snapshots their details, without stopping the target.
class DetailFinder {
 public:
  DetailFinder(const Target& target, const RuntimeLayout& layout, std::optional<pid_t> pid);
  ~DetailFinder();

  // Unless they are `wanted`, it gives details only while a goroutine stays in a wait for a lock, and finds them anew
  // only when those waits change or grow old. `records` has each goroutine's g.
  std::shared_ptr<WaitDetails> find(const Snapshot& snapshot, std::span<const Address> records,
                                    std::span<const StoppedThread> threads, bool wanted);
  // As late as may be, since it notes who has stayed in the same wait.
  std::shared_ptr<const WaitDetails> finish(std::shared_ptr<WaitDetails> details, const Snapshot& snapshot,
                                            std::span<const Address> records);
  void release_memory();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace chanwatch
