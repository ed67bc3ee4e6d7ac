#include "collector/snapshot/locator.hpp"

#include <algorithm>

namespace chanwatch {

Locator::Locator(const RuntimeLayout& layout, Memory& memory, Unwinder& unwinder,
                 std::span<const StoppedThread> threads)
    : layout_(layout), memory_(memory), unwinder_(unwinder), threads_(threads.begin(), threads.end()) {
  std::ranges::sort(threads_, {}, &StoppedThread::sp);
}

std::optional<StackPosition> Locator::locate(const GoroutineRecord& g) {
  switch (g.status & ~go_runtime::Scanning) {
    case go_runtime::Syscall:
      return StackPosition{memory_.pointer(g.address + layout_.g.syscall_pc),
                           memory_.pointer(g.address + layout_.g.syscall_sp)};
    case go_runtime::Runnable:
    case go_runtime::Waiting:
    case go_runtime::Preempted:
    case go_runtime::Leaked:
      // One that helps the collector says that it is waiting, and still runs on its thread.
      return g.m == 0 ? saved_position(g.address) : locate_on_thread(g);
    case go_runtime::Running:
      return g.m == 0 ? std::nullopt : locate_on_thread(g);
    default:
      return std::nullopt;  // Its stack is moving.
  }
}

AddressRange stack_of(const RuntimeLayout& layout, Memory& memory, Address g) {
  if (g == 0) return {};
  return {memory.pointer(g + layout.g.stack_low), memory.pointer(g + layout.g.stack_high)};
}

// Threads are matched to goroutines by the stack that they are on. Thread ids would differ between PID namespaces.
std::optional<StackPosition> Locator::locate_on_thread(const GoroutineRecord& g) {
  if (threads_.empty()) return std::nullopt;
  // A signal handler may be rewriting the context that it interrupted.
  if (!threads_on(stack_of(layout_, memory_, memory_.pointer(g.m + layout_.m.signal_g))).empty()) return std::nullopt;

  // The vDSO has no frame sizes, so the runtime notes where it was called from.
  const StackPosition vdso_caller{memory_.pointer(g.m + layout_.m.vdso_pc), memory_.pointer(g.m + layout_.m.vdso_sp)};
  if (g.stack.contains(vdso_caller.sp)) return vdso_caller;
  if (const auto own = threads_on(g.stack); own.size() == 1) return StackPosition{own[0].pc, own[0].sp, true};

  const AddressRange system_stack = stack_of(layout_, memory_, memory_.pointer(g.m + layout_.m.g0));
  const auto system = threads_on(system_stack);
  if (system.size() != 1) return std::nullopt;
  const StackPosition thread = vdso_caller.sp != 0 ? vdso_caller : StackPosition{system[0].pc, system[0].sp, true};
  if (!has_saved_position(thread, system_stack)) return std::nullopt;
  return saved_position(g.address);
}

// Being on the system stack is not enough: the race detector moves there and leaves an old position in the g.
bool Locator::has_saved_position(StackPosition on_system_stack, AddressRange system_stack) {
  const Unwound& walk = unwinder_.unwind(on_system_stack, system_stack);
  if (walk.root == nullptr || walk.frames.size() < 2) return false;
  const auto rewrites_it = [](const UnwoundFrame& frame) { return frame.function->name == go_runtime::recovery; };
  return std::ranges::count(go_runtime::system_stack_entries, walk.root->name) != 0 &&
         std::ranges::none_of(walk.frames, rewrites_it);
}

StackPosition Locator::saved_position(Address g) {
  return {memory_.pointer(g + layout_.g.saved_pc), memory_.pointer(g + layout_.g.saved_sp)};
}

std::span<const StoppedThread> Locator::threads_on(AddressRange stack) const {
  const auto first = std::ranges::lower_bound(threads_, stack.begin, {}, &StoppedThread::sp);
  return {first, std::ranges::lower_bound(first, threads_.end(), stack.end, {}, &StoppedThread::sp)};
}

}  // namespace chanwatch
