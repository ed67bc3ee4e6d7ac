#pragma once

#include <set>

#include "collector/locks/call.hpp"

namespace chanwatch::locks {

struct Deferred {
  Value closure;
  const Block* block = nullptr;  // Null for one that is in memory.

  bool operator==(const Deferred&) const = default;
};

struct Path {
  Changes changes;
  std::vector<Deferred> deferred;  // Only those that may matter to a lock.
  Facts facts;
  bool is_doubted = false;  // It may have released a lock unseen.
};

// The callee of an indirect call, as one frame's memory gives it.
struct CallTarget {
  const CompiledFunction* caller = nullptr;  // The frame's function, or one that it calls.
  Value code;                                // As a shape.
  const CompiledFunction* callee = nullptr;  // Null only marks a function that leads to such a call.

  auto operator<=>(const CallTarget&) const = default;
};
using Targets = std::vector<CallTarget>;

// Follows all paths through a function, and keeps apart those that leave its locks differently, as in ESP (Das, Lerner
// and Seigle, 2002). So the flag or the result that says whether a lock was taken stays tied to the lock.
class Paths {
 public:
  // To run on from a real frame: values come from memory, and only one lock counts.
  struct Future {
    ReadMemory memory;
    ReadMemory flags;  // What branches may go by.
    std::uint64_t load_bias = 0;
    Address lock;
    bool reads = false;
  };
  struct Options {
    Reach reach = shallow;
    Targets targets;
    const Future* future = nullptr;
    int nesting = 0;  // In calls that are followed without a summary.
  };

  Paths(Routines& routines, const Flow& flow, Options options);

  void run_from_entry(Path path);
  void run_from(Flow::Position position, Path path);  // The call that it is in is taken to be over.
  void run_defers(Path path);

  std::span<const Path> at(BlockId block) const { return paths_[block]; }  // At its start.
  const std::vector<Exit>& exits() const { return exits_; }
  bool is_complete() const { return is_complete_; }  // No path was dropped for their number.
  bool is_opaque() const { return is_opaque_; }
  bool has_released(const Change& held) const;  // Some path has released such a lock after taking it.

  // Of a future. The last two are of paths that have neither taken nor released the lock.
  bool unlocks_first() const { return unlocks_first_; }
  bool locks_first() const { return locks_first_; }
  bool may_go_on_for_ever() const { return may_go_on_for_ever_; }

 private:
  using Outcomes = std::vector<Path>;

  void settle();
  void finish(BlockId id, Path path);
  void pass(BlockId from, BlockId to, Path path);
  void enter(BlockId id, Path path);
  void add_exit(const Block& block, Path path);

  bool apply(Change change, Path& path);  // False if the path ends there.
  void defer(const Block& block, Path& path);
  Outcomes after_defers(Path path);
  void perform(Call call, Path path, Outcomes& outcomes);
  const CompiledFunction* callee_of(const Call& call, const Path& path) const;
  void perform_unknown(const Call& call, Path& path);
  std::vector<Exit> exits_in_context(const Call& call, const CompiledFunction& callee, const Path& path);
  bool take_exit(const Call& call, const Exit& exit, Path& path);

  bool is_same_lock(const Change& one, const Change& other) const;
  bool may_be_same_field(Value one, Value other) const;
  void doubt(Path& path);
  bool is_alike(const Changes& one, const Changes& other) const;

  Routines& routines_;
  Terms& terms_;
  const Flow& flow_;
  Options options_;
  std::vector<std::vector<Path>> paths_;  // By block.
  std::set<std::uint32_t> due_;           // By order.
  std::vector<Exit> exits_;
  std::vector<Value> released_;  // Shapes.
  bool is_complete_ = true;
  bool is_opaque_ = false;
  bool unlocks_first_ = false;
  bool locks_first_ = false;
  bool may_go_on_for_ever_ = false;
};

}  // namespace chanwatch::locks
