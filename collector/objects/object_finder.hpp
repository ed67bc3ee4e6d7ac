#pragma once

#include <optional>
#include <vector>

#include "collector/heap/copy.hpp"
#include "collector/heap/stack_maps.hpp"
#include "collector/objects/functions.hpp"
#include "collector/snapshot/timers.hpp"

namespace chanwatch {

// Makes the object graphs of one target, from the copies that its heap walks use.
class ObjectFinder {
 public:
  explicit ObjectFinder(const Target& target) : target_(target) {}

  void set_variables(std::vector<ProgramVariable> variables);

  // Does what walk_heap does, and gives the snapshot its objects if they can be had whole.
  void walk(HeapCopy& copy, StackMaps& maps, const Timers& timers, Snapshot& snapshot);

 private:
  const Target& target_;
  std::vector<ProgramVariable> variables_;       // By address.
  std::optional<objects::Functions> functions_;  // Made when first needed, as it reads all of the binary's constants.
};

}  // namespace chanwatch
