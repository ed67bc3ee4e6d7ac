#pragma once

#include <span>
#include <string>
#include <vector>

#include "collector/binary/module_data.hpp"
#include "collector/heap/stack_copies.hpp"

namespace chanwatch {

// The memory that the bulk of a copy goes in. Fresh pages cost more than filling them, so a pause does well to use
// those of the look before it.
struct CopyRoom {
  BigVector<std::uint64_t> objects;
  BigVector<std::uint64_t> stacks;

  std::uint64_t bytes() const { return 8 * (objects.size() + stacks.size()); }
};

// A run of a copy's roots that have one origin.
struct RootPart {
  enum class Kind : std::uint8_t {
    InHand,     // The registers and system stacks of threads.
    Registers,  // The vector registers that a preemption saved for `goroutine`.
    Processor,  // Its address.
    Variables,  // The start of a section, at `from`.
    Lent,       // What finalizers, cleanups and weak pointers may be given or give back.
  };

  Kind kind = Kind::Lent;
  Address from;
  std::size_t goroutine = 0;
  std::size_t begin = 0;
  std::size_t end = 0;
};

// The roots that a finalizer or a cleanup is given, once its object is garbage.
struct FinalizerRoots {
  Address object;
  std::size_t begin = 0;
  std::size_t end = 0;
};

// All that a heap walk reads. Once it is filled, the target may run on.
struct HeapCopy {
  HeapCopy(const Target& of, const RuntimeLayout& laid_out, CopyRoom& in, std::uint64_t max_bytes)
      : target(of), layout(laid_out), room(in), allowance(max_bytes), goroutines(of, allowance, in.stacks) {}

  // Adds some of the target's memory to the roots, and returns the copy, which lasts until the next addition.
  std::span<std::uint64_t> add_roots(Address from, std::uint64_t size);

  // Makes a part of the roots that have been added since the last.
  void end_part(RootPart part);
  Words words_of(const RootPart& part) const { return Words(roots).first(part.end).subspan(part.begin); }

  const Target& target;
  const RuntimeLayout& layout;
  CopyRoom& room;
  Allowance allowance;
  StackCopies goroutines;
  HeapImage image;
  BigVector<std::uint64_t> roots;          // Each word may be an address that running code can get at.
  std::vector<RootPart> parts;             // Of the roots that copy_heap added.
  std::vector<FinalizerRoots> finalizers;  // In the order of the roots.
  std::vector<AddressRange> blanked;       // Variables whose copy is zero, whatever they hold.
  std::vector<AddressRange> leftovers;     // Parts of the heap whose words lead nowhere.
  std::vector<AddressRange> uncopied;      // Pointer-free memory that is still to be scanned.
};

// Fills in all but the goroutines, which the goroutine reader has added. `threads` is empty unless the target is
// stopped. Returns why the copy is of no use, or nothing.
std::string copy_heap(HeapCopy& copy, Memory& memory, const Snapshot& snapshot, std::span<const StoppedThread> threads);

}  // namespace chanwatch
