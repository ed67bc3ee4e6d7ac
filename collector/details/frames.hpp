#pragma once

#include "collector/details/field_names.hpp"
#include "collector/details/stack_reader.hpp"
#include "collector/locks/paths.hpp"
#include "collector/snapshot/wait_details.hpp"

namespace chanwatch::details {

// What the machine code says, which lasts from look to look.
class Code {
 public:
  explicit Code(const GoBinary& binary) : routines(binary), names(routines) {}

  // The paths from a function's entry to where a frame stands. None if they are too many.
  std::span<const locks::Path> paths_to(const locks::Flow& flow, locks::BlockId block, locks::Reach reach,
                                        const locks::Targets& targets = {});
  // Likewise for a frame alone, if any of them changes a lock.
  std::span<const locks::Path> changing_paths_to(StackFrame frame, locks::Reach reach);

  locks::Routines routines;
  FieldNames names;

 private:
  std::map<std::tuple<const locks::Flow*, locks::BlockId, locks::Reach, locks::Targets>, std::vector<locks::Path>>
      paths_;
};

bool is_lock_user(const CompiledFunction& function);  // It is neither the runtime's nor a lock's own.

// One snapshot, and the means to look closer at its goroutines.
struct Subject {
  std::optional<LiveStack> read(std::uint32_t goroutine) const {
    return reader.read(records[goroutine], snapshot.goroutines[goroutine].id);
  }
  bool is_still_waiting(std::uint32_t goroutine) const {
    return reader.is_still_waiting(records[goroutine], snapshot.goroutines[goroutine]);
  }
  const Stack& stack_of(std::uint32_t goroutine) const { return snapshot.stacks[snapshot.goroutines[goroutine].stack]; }
  const GoBinary& binary() const { return code.routines.binary(); }

  const Snapshot& snapshot;
  std::span<const Address> records;
  StackReader& reader;
  Code& code;
  std::vector<std::vector<std::uint32_t>> groups;  // The program's goroutines by stack, the smallest groups first.
};

// A real frame, with the values that its slots give to its function's terms.
struct BoundFrame {
  const locks::Flow* flow = nullptr;  // Null if it was not wanted, or cannot be placed.
  locks::Flow::Position position;
  locks::Facts facts;
  bool is_reliable = true;  // Its slots have the constants that they should.

  const locks::Block& block() const { return flow->blocks[position.block]; }
};

// One for each of the stack's frames. Those that are next to each other also share their arguments.
std::vector<BoundFrame> bind_frames(const Subject& subject, const LiveStack& stack,
                                    const std::function<bool(const LiveStack::Frame&)>& is_wanted);

inline locks::ReadMemory memory_of(const Subject& subject, const LiveStack& stack) {
  return [&subject, &stack](Address address, std::uint8_t size) { return subject.reader.read(address, size, &stack); };
}

}  // namespace chanwatch::details
