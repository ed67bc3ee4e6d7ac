#pragma once

#include <absl/container/node_hash_map.h>

#include <cstdint>
#include <optional>
#include <vector>

#include "collector/binary/go_binary.hpp"
#include "collector/snapshot/snapshot.hpp"

namespace chanwatch {

// Which words of a stack count, by their distance from its innermost frame.
struct StackPlan {
  struct Slots {
    std::int64_t begin = 0;
    std::int64_t end = 0;
  };

  std::vector<Slots> live;
  std::vector<Slots> pointers;  // Those of `live` that Go's collector follows too. Only a FramePlan has them.
  // Variables whose address is taken. Each counts only if a word that counts points into it. In order.
  std::vector<Slots> objects;
};

// One frame's share of a plan. It takes in the frame's arguments.
struct FramePlan {
  StackPlan slots;
  bool whole = false;         // It then has one run of live slots, and no objects.
  bool objects_live = false;  // They count whether or not anything points into them.
};

// Reads the compiler's maps of live pointers. Without them, a slot that a function has finished with, or never used,
// would keep alive whatever was last stored there. A frame that has no map, or is not at a call, counts whole.
class StackMaps {
 public:
  explicit StackMaps(const GoBinary& binary) : binary_(binary) {}

  // The stack must be complete. `on_thread`: it may be in the midst of the runtime, where the maps do not hold.
  StackPlan plan(const Stack& stack, bool on_thread);
  std::vector<FramePlan> plan_frames(const Stack& stack, bool on_thread);

 private:
  struct Frame {
    bool runtime = true;
    std::int64_t size = 0;  // In words, up to the return address.
    std::optional<std::int64_t> arguments;
    std::optional<StackPlan> map;
  };

  const Frame& frame_at(Pc pc);
  std::optional<StackPlan> read_map(const CompiledFunction& function, Pc pc, const Frame& frame) const;

  const GoBinary& binary_;
  absl::node_hash_map<Pc, Frame> frames_;
};

}  // namespace chanwatch
