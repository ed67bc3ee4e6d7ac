#include "collector/heap/stack_copies.hpp"

#include <algorithm>
#include <bit>

namespace chanwatch {

bool Allowance::take(std::uint64_t bytes) {
  if (bytes > left_ && defect_.empty()) {
    exceeded_ = true;
    fail("a copy of the heap would take more than the " + std::to_string(whole_ >> 20) + " MiB of memory to spare");
  }
  left_ -= std::min(left_, bytes);
  return defect_.empty();
}

void Allowance::fail(std::string_view reason) {
  if (defect_.empty()) defect_ = reason;
}

StackCopies::StackCopies(const Target& target, Allowance& allowance, BigVector<std::uint64_t>& room)
    : target_(target), allowance_(allowance), words_(room) {
  constexpr std::size_t ample_words = 1 << 24;  // Pages cost nothing until they are used, and moving them does.
  words_.clear();
  words_.reserve(ample_words);
}

void StackCopies::add(const GoroutineRecord& g, bool unwound, std::span<const std::byte> top,
                      std::span<const Address> sudogs) {
  // While the collector has the stack, it may be moving it, and the position may be in either copy.
  const bool scanning = (g.status & go_runtime::Scanning) != 0;
  const bool on_thread = g.m != 0 && (g.status & ~go_runtime::Scanning) != go_runtime::Syscall;
  const bool whole = !g.position || scanning || (on_thread && !unwound);
  const Address from = whole ? g.stack.begin : g.position->sp;
  if (whole) top = {};

  // A stack that is being replaced can have one bound of each for a moment.
  constexpr std::uint64_t max_stack = std::uint64_t{1} << 31;
  const std::uint64_t size = g.stack.end - from;
  const std::uint64_t stack_size = g.stack.end - g.stack.begin;
  if (!std::has_single_bit(stack_size) || stack_size > max_stack || size % 8 != 0) {
    allowance_.fail("a goroutine's stack has implausible bounds");
  }
  if (!allowance_.take(size)) return;
  words_.resize(words_.size() + size / 8);
  const std::span<std::byte> room = std::as_writable_bytes(std::span(words_).last(size / 8));
  std::ranges::copy(top, room.begin());
  if (top.size() < size && !target_.read(from + top.size(), room.subspan(top.size()))) allowance_.fail(unreadable_heap);
  sudogs_.insert(sudogs_.end(), sudogs.begin(), sudogs.end());
  copies_.push_back({.g = g.address,
                     .stack_size = stack_size,
                     .stack_from = from,
                     .unwound = unwound && !whole,
                     .on_thread = on_thread,
                     .words_end = words_.size(),
                     .sudogs_end = sudogs_.size()});
}

}  // namespace chanwatch
