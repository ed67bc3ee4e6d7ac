#pragma once

#include <absl/container/node_hash_map.h>

#include "collector/locks/flow.hpp"

namespace chanwatch::locks {

// How many large functions deep calls are followed. Small ones, such as wrappers, are not counted.
using Reach = int;
inline constexpr Reach shallow = 0;
inline constexpr Reach deep = 3;

// A lock that a path has taken and not released, or has released without taking.
struct Change {
  Value lock;
  Value alias;  // Another name for it, if a join or a result gave one.
  bool reads = false;
  bool releases = false;
  bool is_doubted = false;  // Code that is not known has run since.
  std::vector<Pc> sites;    // Return addresses on the lines that may have taken it.
  Origin call;              // The call in which it was taken.
};
using Changes = std::vector<Change>;

// The paths that return with the same changes.
struct Exit {
  Changes changes;
  Facts facts;  // Of the arguments.
  std::array<Value, followed_results> results;
  std::array<bool, followed_results> is_not_zero{};
  Pc after;  // Of one of their returns.
};

struct Effect {
  std::vector<Exit> exits;          // None, if it leaves every lock as it was.
  bool is_opaque = false;           // It calls code that is not known.
  const Flow* forwarder = nullptr;  // All that it does is the indirect call that ends `forwarded`.
  BlockId forwarded = 0;
};

// The work that one look may do is spent.
struct OutOfWork {};

// What is known of a binary's functions, worked out on demand.
class Routines {
 public:
  explicit Routines(const GoBinary& binary) : binary_(binary) {}

  const GoBinary& binary() const { return binary_; }
  Terms& terms() { return terms_; }

  void allow(std::uint64_t work) { work_left_ = work; }  // In operations and blocks, of about 0.2 µs each.
  void spend(std::uint64_t work);                        // Throws OutOfWork, as may all below.

  const Flow& graph_of(const CompiledFunction& function);
  const Flow* flow_of(const CompiledFunction& function);  // With values. Null if it cannot have them.

  // These decode nothing.
  std::span<const CompiledFunction* const> named_in(const CompiledFunction& function);
  bool touches_locks(const CompiledFunction& function, Reach reach);
  bool is_small(const CompiledFunction& function) const;

  // Of a call from `caller`. The standard library is taken to leave the locks of other packages alone.
  const Effect& effect_of(const CompiledFunction& callee, const CompiledFunction& caller, Reach reach);
  Reach reach_in(const CompiledFunction& callee, Reach reach) const { return is_small(callee) ? reach : reach - 1; }

  // Whether the line is the program's, and not in sync or a wrapper of the compiler's.
  bool is_own_line(Pc after);
  const CompiledFunction* function_of(Value code) const;  // Null unless the binary alone says.

 private:
  using Key = std::pair<const CompiledFunction*, Reach>;

  bool is_followed(const CompiledFunction& callee, const CompiledFunction& caller, Reach reach) const;
  Effect work_out(const CompiledFunction& function, Reach reach);
  void find_forwarded_call(const CompiledFunction& function, Effect& effect);

  const GoBinary& binary_;
  Terms terms_;
  std::uint64_t work_left_ = 0;
  absl::node_hash_map<const CompiledFunction*, Flow> flows_;
  absl::node_hash_map<const CompiledFunction*, std::vector<const CompiledFunction*>> named_;
  absl::flat_hash_map<Key, bool> touches_;
  absl::node_hash_map<Key, Effect> effects_;
  absl::flat_hash_map<Pc, bool> own_lines_;
  std::vector<const CompiledFunction*> under_way_;
  int scans_under_way_ = 0;
};

bool is_standard(const CompiledFunction& function);
// Goes by the inline tree, since the wrapper of a go statement may hold all of a small function.
bool is_programs_call(const GoBinary& binary, Pc after);

// The function whose source called Lock there.
SourceFrame locker_at(const GoBinary& binary, Pc after);

}  // namespace chanwatch::locks
