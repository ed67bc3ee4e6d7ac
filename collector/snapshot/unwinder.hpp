#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "collector/snapshot/memory.hpp"

namespace chanwatch {

// Where the unwinding of a stack begins.
struct StackPosition {
  Address pc;
  Address sp;
  bool interrupted = false;
};

struct UnwoundFrame {
  StackFrame frame;
  const CompiledFunction* function = nullptr;
  std::string_view caller;  // The function that makes the frame's call, which may be inlined into `function`.
  std::string_view parker;  // Likewise, but past gopark and goparkunlock. Empty if the frame has only those.
  Address arguments;        // Where its caller keeps its arguments.
};

struct Unwound {
  std::vector<UnwoundFrame> frames;
  // The first frame of the stack, or one that switches stacks; it is last in `frames`. Null if the trail was lost.
  const CompiledFunction* root = nullptr;
  Address root_sp;
};

// Walks Go stacks by the frame sizes of the pclntab, which, unlike frame pointers, hold at every instruction.
class Unwinder {
 public:
  static constexpr std::size_t max_frames = std::size_t{1} << 16;

  Unwinder(const GoBinary& binary, Memory& memory) : binary_(binary), memory_(memory) {}

  // `copy` is the stack from start.sp on, as far as it has been read already. The result lasts until the next call.
  const Unwound& unwind(StackPosition start, AddressRange bounds, std::span<const std::byte> copy = {});

 private:
  struct Rule {
    const CompiledFunction* function = nullptr;
    std::string_view caller;
    std::string_view parker;
    std::uint32_t size = 0;
    bool injected = false;
    bool switches_stacks = false;
    bool callback = false;
  };

  std::optional<Rule> rule_at(Pc pc);

  const GoBinary& binary_;
  Memory& memory_;
  absl::flat_hash_map<Pc, Rule> rules_;
  Unwound result_;
};

}  // namespace chanwatch
