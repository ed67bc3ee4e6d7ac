#pragma once

#include <span>
#include <string>
#include <vector>

#include "collector/heap/image.hpp"
#include "collector/snapshot/locator.hpp"

namespace chanwatch {

// How much of the target a look may still copy, and the first reason why its copy is not whole.
class Allowance {
 public:
  explicit Allowance(std::uint64_t bytes) : whole_(bytes), left_(bytes) {}

  bool take(std::uint64_t bytes);
  void fail(std::string_view reason);
  const std::string& defect() const { return defect_; }
  std::uint64_t left() const { return left_; }
  bool exceeded() const { return exceeded_; }

 private:
  std::uint64_t whole_;
  std::uint64_t left_;
  bool exceeded_ = false;
  std::string defect_;
};

inline constexpr std::string_view unreadable_heap = "some of the target's heap, stacks or variables cannot be read";

// What one goroutine has to itself.
struct StackCopy {
  Address g;
  std::uint64_t stack_size = 0;
  Address stack_from;      // The copy runs from here to the stack's base.
  bool unwound = false;    // The frames in the snapshot account for all of the copy.
  bool on_thread = false;  // It may have been stopped anywhere, not only where the collector would stop it.
  std::uint64_t words_end = 0;
  std::uint64_t sudogs_end = 0;
};

// The stacks of a snapshot's goroutines, and the records that queue the blocked ones. In the snapshot's order.
class StackCopies {
 public:
  StackCopies(const Target& target, Allowance& allowance, BigVector<std::uint64_t>& room);

  // `top` is as much of the stack, from the goroutine's position on, as has been read already.
  void add(const GoroutineRecord& g, bool unwound, std::span<const std::byte> top, std::span<const Address> sudogs);

  // A g that is not a goroutine's: a dead one, or that of a thread's own stack.
  void add_other(Address g) { others_.push_back(g); }
  std::span<const Address> others() const { return others_; }

  std::size_t size() const { return copies_.size(); }
  const StackCopy& operator[](std::size_t index) const { return copies_[index]; }
  Words stack(std::size_t index) const { return part<std::uint64_t>(words_, &StackCopy::words_end, index); }
  std::span<const Address> sudogs(std::size_t index) const {
    return part<Address>(sudogs_, &StackCopy::sudogs_end, index);
  }

 private:
  template <typename T>
  std::span<const T> part(std::span<const T> all, std::uint64_t StackCopy::* end, std::size_t index) const {
    return all.first(copies_[index].*end).subspan(index == 0 ? 0 : copies_[index - 1].*end);
  }

  const Target& target_;
  Allowance& allowance_;
  BigVector<StackCopy> copies_;
  BigVector<std::uint64_t>& words_;
  BigVector<Address> sudogs_;
  BigVector<Address> others_;
};

}  // namespace chanwatch
