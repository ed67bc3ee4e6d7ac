#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/strong_types.hpp"

namespace chanwatch {

// The bytes of an object, as far as they are known. It notes which bits were asked for, as a trace keeps only those.
class Contents {
 public:
  struct Word {
    std::uint64_t value = 0;  // 0 in each bit that is not known.
    std::uint64_t known = 0;
    mutable std::uint64_t used = 0;
  };
  static constexpr std::uint64_t most_bytes = 8192;

  std::vector<Word> words;  // From the object's start. There may be fewer than it has.

  // Each takes a naturally aligned integer of `size` bytes, and gives nothing unless the known bits decide it.
  std::optional<bool> bit(std::uint64_t offset, std::uint32_t size, std::uint32_t index) const;
  std::optional<bool> is_zero(std::uint64_t offset, std::uint32_t size) const;  // Uses one bit of a value that is not.
  // Nothing for a value outside [-128, 255], which is likelier to be the user's data than a state.
  std::optional<std::int32_t> small(std::uint64_t offset, std::uint32_t size, bool is_signed) const;
  bool is_no_address(std::uint64_t offset) const;  // The word is certainly neither nil nor an address.
};

// The part of a process's memory from which the objects that goroutines wait on can be reached, with no types.
//
// It is closed backwards: a live word that points into one of its objects is one of its edges, or is in one of its
// lists. Objects that lie alike share a node.
struct ObjectGraph {
  using NodeId = std::uint32_t;
  static constexpr NodeId no_node = UINT32_MAX;

  // `offset`, or if `stride` is not 0, any offset that differs from it by a multiple of that.
  struct Pointer {
    NodeId node = no_node;
    std::uint32_t offset = 0;
    std::uint32_t stride = 0;

    auto operator<=>(const Pointer&) const = default;
  };
  using Pointers = std::vector<Pointer>;  // Sorted, and each once.

  struct Edge {
    std::uint32_t offset = 0;  // Where the word is, as in a Pointer.
    std::uint32_t stride = 0;
    Pointer to;
    // Into `type_names`. 0 unless the word before is a type or an itab, as in an interface.
    std::uint32_t type = 0;
    bool doubtful = false;  // The word before that is one too, so the type may be only the data of another interface.

    auto operator<=>(const Edge&) const = default;
  };

  enum class Kind : std::uint8_t { Heap, Variable, Stack };

  struct Node {
    Kind kind = Kind::Heap;
    std::uint64_t size = 0;     // Of its slot in the heap, or else exact. 0 for a frame that counts whole.
    std::uint64_t members = 1;  // How many objects it stands for.
    Address address;            // Of one of them.
    std::string variable;       // The linker's name. Empty for data that has none.
    Pc code;                    // If its first word is a function's entry, as a closure's is.
    bool pointer_free = false;  // The collector does not scan it.
    bool uniform = false;       // At the offset of each edge with no stride, every member points into the graph.
    bool is_guard = false;      // It is here for its state, as a channel or lock that lies near a waited one.
    // If every member could be a channel: the size of an element.
    std::optional<std::uint16_t> element_size;
    std::vector<Edge> edges;  // Sorted.
    Contents contents;        // The bits on which all members agree.
  };

  // What the goroutines of one stack hold, if they hold the same.
  struct Holding {
    std::vector<std::uint32_t> goroutines;  // Into Snapshot::goroutines, ascending. None is the runtime's own.
    // By frame of the stack: what its live slots point at, its variables in use whose address is taken, and what they
    // point at. A frame that may be using a thread's registers also has `in_hand`.
    std::vector<Pointers> frames;
    Pointers deferred;  // The functions of the goroutine's defer records.
    Pointers others;    // Its closure register, its panics, and the messages that it is sending.
    // What the finalizer or cleanup of an object in its live slots will be given. No other object's is given the same.
    Pointers finalized;
    std::vector<Pointer> waits;  // By Goroutine::objects. The node may be no_node.
  };

  // Where Go's runtime keeps a channel's state.
  struct ChannelLayout {
    std::uint32_t count = 0, capacity = 0, buffer = 0, closed = 0;
  };

  std::vector<Node> nodes;
  std::vector<Holding> holdings;
  Pointers timers;   // The arguments of armed timers.
  Pointers in_hand;  // In the registers and system stacks of working threads.
  Pointers lent;     // Of other finalizers and cleanups, weak pointers and the runtime's own goroutines.
  // A named type or a pointer to one, with no package or type arguments, such as "*Conn". Any other type is "?".
  std::vector<std::string> type_names{""};
  std::vector<Pc> function_values;  // Sorted: each function that live memory or static data has as a value.
  // By the address of a frame: the lines on which the functions start that its compiled function inlines. Sorted.
  std::map<Pc, std::vector<std::uint32_t>> inlined;
  ChannelLayout channel;
  bool swiss_maps = false;
};

// A variable of the program's, at its link-time address.
struct ProgramVariable {
  std::string name;
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  bool is_guard = false;  // Its state is wanted, whatever it leads to.
};

}  // namespace chanwatch
