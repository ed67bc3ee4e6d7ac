#include "collector/snapshot/timers.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

constexpr std::uint64_t max_timers = 1 << 23;

// Only the scheduler fires the timers of a heap, and it does so with a processor but no goroutine.
bool may_move_timers(const RuntimeLayout& layout, Memory& memory, Address p) {
  if (memory.locked(p + layout.p.timers_lock)) return true;
  const auto status = memory.read<std::uint32_t>(p + layout.p.status);
  if (status == go_runtime::ProcessorIdle || status == go_runtime::ProcessorInSyscall) return false;
  const Address m = memory.pointer(p + layout.p.m);
  return status != go_runtime::ProcessorRunning || m == 0 || memory.word(m + layout.m.current_g) == 0;
}

bool is_armed(const RuntimeLayout& layout, Memory& memory, Address timer) {
  if (!layout.timer.status) return memory.word(timer + layout.timer.when) != 0;
  const auto status = memory.read<std::uint32_t>(timer + *layout.timer.status);
  return status != go_runtime::TimerDeleted && status != go_runtime::TimerRemoving &&
         status != go_runtime::TimerRemoved;
}

bool is_runtimes_own(const GoBinary& binary, const RuntimeLayout& layout, Memory& memory, Address timer) {
  const Address closure = memory.pointer(timer + layout.timer.function);
  const CompiledFunction* function = closure != 0 ? binary.function_at(memory.pc_at(memory.pointer(closure))) : nullptr;
  return function != nullptr && std::ranges::any_of(go_runtime::own_timer_prefixes, [&](std::string_view prefix) {
           return function->name.starts_with(prefix);
         });
}

}  // namespace

Timers read_timers(const GoBinary& binary, const RuntimeLayout& layout, Memory& memory) {
  Timers timers;
  const Address processors = memory.pointer(memory.loaded(layout.globals.allp));
  const std::uint64_t count = memory.word(memory.loaded(layout.globals.allp) + 8);
  if (count > go_runtime::max_processors) {
    memory.spoil("the list of processors is implausibly long");
    return {.moving = true};
  }
  std::uint64_t budget = max_timers;
  for (std::uint64_t i = 0; i < count; ++i) {
    const Address p = memory.pointer(processors + 8 * i);
    timers.moving = timers.moving || p == 0 || may_move_timers(layout, memory, p);
    if (p == 0) continue;
    timers.locked = timers.locked || memory.locked(p + layout.p.timers_lock);
    const Address heap = memory.pointer(p + layout.p.timers);
    const std::uint64_t length = memory.word(p + layout.p.timers + 8);
    if (length > budget) {
      memory.spoil("there are too many timers to read");
      return {.moving = true};
    }
    budget -= length;
    for (std::uint64_t entry = 0; entry < length; ++entry) {
      const Address timer = memory.pointer(heap + entry * layout.p.timer_stride);
      if (timer == 0 || !is_armed(layout, memory, timer)) continue;
      timers.armed = timers.armed || !is_runtimes_own(binary, layout, memory, timer);
      timers.arguments.insert(memory.pointer(timer + layout.timer.argument));
    }
  }
  return timers;
}

}  // namespace chanwatch
