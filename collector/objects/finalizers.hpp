#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "collector/heap/copy.hpp"

namespace chanwatch::objects {

// Sorts out the finalizers and cleanups that cannot run for as long as some goroutine stays in its wait.
class Finalizers {
 public:
  explicit Finalizers(const HeapCopy& copy);

  // A goroutine that waits has this pointer. Returns the words that its object's finalizer and cleanups will be given,
  // but for those that another object's may be given too.
  std::vector<std::uint64_t> put_off(Address pointer);
  bool is_put_off(std::size_t root) const { return is_put_off_[root]; }

 private:
  const HeapCopy& copy_;
  absl::flat_hash_map<std::uint64_t, std::vector<std::size_t>> roots_;  // By the slot of the object.
  std::vector<bool> is_put_off_;
};

}  // namespace chanwatch::objects
