#include "collector/heap/threads.hpp"

#include <algorithm>
#include <array>

#include "collector/arch/registers.hpp"
#include "collector/snapshot/locator.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t max_threads = 1 << 20;
// Far more than the runtime, or a signal's frame, takes of a stack that is not a goroutine's.
constexpr std::uint64_t deepest_use = 64 << 10;

class ThreadCopier {
 public:
  ThreadCopier(HeapCopy& copy, Memory& memory, std::span<const StoppedThread> threads)
      : copy_(copy), layout_(copy.layout), memory_(memory) {
    for (const StoppedThread& thread : threads) threads_.push_back({&thread});
    std::ranges::sort(threads_, {}, sp_of);
  }

  void copy_all() {
    std::size_t count = 0;
    for (Address m = memory_.pointer(memory_.loaded(layout_.globals.allm)); m != 0 && copy_.allowance.defect().empty();
         m = memory_.pointer(m + layout_.m.next)) {
      if (++count > max_threads) return copy_.allowance.fail("the list of threads is implausibly long");
      account_for(m);
    }
    for (const Thread& thread : threads_) {
      if (thread.at_rest && !thread.busy) continue;
      const StoppedThread& stopped = *thread.stopped;
      if (!in_bare_system_call(stopped)) {
        copy_.roots.insert(copy_.roots.end(), stopped.registers.begin(), stopped.registers.end());
      }
      // It belongs to C, or is on a signal stack that C set up.
      if (!thread.busy) copy_readable(stopped.sp - red_zone, foreign_stack_end(stopped));
    }
  }

 private:
  struct Thread {
    const StoppedThread* stopped;
    // The bounds of a system stack are an estimate, so two runtime threads may claim it.
    bool at_rest = false;
    bool busy = false;
  };

  static Address sp_of(const Thread& thread) { return thread.stopped->sp; }

  // C libraries put a thread's variables just above its stack. What follows them could be the runtime's record of every
  // span, which would keep much of the heap alive.
  static Address foreign_stack_end(const StoppedThread& thread) {
    return thread.sp + std::min(thread_local_base(thread) - thread.sp, deepest_use);
  }

  // A newborn thread has pushed nothing, so its stack pointer is the upper bound itself.
  std::span<Thread> threads_on(AddressRange stack) {
    const auto first = std::ranges::upper_bound(threads_, stack.begin, {}, sp_of);
    return {first, std::ranges::upper_bound(first, threads_.end(), stack.end, {}, sp_of)};
  }

  bool is_at_rest(Address m, Address g) {
    if (g == 0) return memory_.word(m + layout_.m.p) == 0;
    const std::uint32_t status = memory_.read<std::uint32_t>(g + layout_.g.status) & ~go_runtime::Scanning;
    // A thread of C's that has called Go keeps a dead goroutine for its next call.
    const bool spare = status == go_runtime::Dead || status == go_runtime::DeadExtra;
    return status == go_runtime::Syscall || (spare && memory_.word(m + layout_.m.p) == 0);
  }

  void account_for(Address m) {
    const Address g = memory_.pointer(m + layout_.m.current_g);
    const Address g0 = memory_.pointer(m + layout_.m.g0);
    const Address signal_g = memory_.pointer(m + layout_.m.signal_g);
    copy_.goroutines.add_other(g0);
    copy_.goroutines.add_other(signal_g);
    if (threads_.empty()) return;
    const AddressRange own = stack_of(layout_, memory_, g);
    const AddressRange system = stack_of(layout_, memory_, g0);
    const AddressRange signal = stack_of(layout_, memory_, signal_g);
    const std::array stacks{own, system, signal};
    std::size_t found = 0;
    for (const AddressRange stack : stacks) found += threads_on(stack).size();
    if (is_at_rest(m, g)) {
      for (const AddressRange stack : stacks) {
        if (found == 1 && !threads_on(stack).empty()) threads_on(stack).front().at_rest = true;
      }
      return;
    }
    for (Thread& thread : threads_on(own)) thread.busy = true;
    for (const AddressRange stack : {system, signal}) {
      for (Thread& thread : threads_on(stack)) {
        thread.busy = true;
        const Address sp = sp_of(thread).rounded_down(8);
        copy_.add_roots(sp, std::min(stack.end - sp, deepest_use));
        // Only C and the vDSO use the bytes below the stack pointer.
        if (function_of(*thread.stopped) == nullptr) copy_readable(sp - red_zone, sp);
      }
    }
    // A signal has come, and may have interrupted work on the system stack. That began at the saved position.
    if (g0 != 0 && (found != 1 || !threads_on(signal).empty())) {
      const Address base = memory_.pointer(g0 + layout_.g.saved_sp);
      copy_readable(std::max(system.begin, base - deepest_use), base);
    }
  }

  const CompiledFunction* function_of(const StoppedThread& thread) const {
    return copy_.target.binary().function_at(memory_.pc_at(thread.pc));
  }

  bool in_bare_system_call(const StoppedThread& thread) const {
    const CompiledFunction* function = function_of(thread);
    return function != nullptr && std::ranges::count(go_runtime::bare_system_calls, function->name) != 0;
  }

  // For a stack whose bounds are not known. A page that is not mapped is not part of it.
  void copy_readable(Address from, Address to) {
    std::array<std::uint64_t, system_page_size / 8> page{};
    for (Address at = from.rounded_down(8); at < to && to - at >= 8 && to - at <= 2 * deepest_use;) {
      const auto words = std::span(page).first(std::min(to - at, system_page_size - at % system_page_size) / 8);
      if (!copy_.allowance.take(words.size_bytes())) return;
      if (copy_.target.read(at, std::as_writable_bytes(words))) {
        copy_.roots.insert(copy_.roots.end(), words.begin(), words.end());
      }
      at += words.size_bytes();
    }
  }

  HeapCopy& copy_;
  const RuntimeLayout& layout_;
  Memory& memory_;
  std::vector<Thread> threads_;  // By stack pointer.
};

}  // namespace

void copy_threads(HeapCopy& copy, Memory& memory, std::span<const StoppedThread> threads) {
  ThreadCopier(copy, memory, threads).copy_all();
}

}  // namespace chanwatch
