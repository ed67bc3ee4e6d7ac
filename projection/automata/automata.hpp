#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include "base/marks.hpp"
#include "static/model/call_index.hpp"

namespace chanwatch {

// Whether the probes see a point: a send, receive, select, close or go statement.
bool is_observable(const Point& point);

// The endpoint automata of all goroutines, determinised as they are stepped.
//
// A goroutine's type is a pushdown system. A state here is the set of points that it may be at, with the set of calls
// that may be on its stack. Keeping the calls as a set bounds the states under recursion, and can only admit more
// behaviour. A state may also be open, after a late attach, a gap or too many calls: then a return may go to any
// caller.
class Automata {
 public:
  using State = std::uint32_t;
  static constexpr State unknown = 0;  // Anywhere at all.
  static constexpr State forbidden = no_id;

  Automata(const Model& model, const CallIndex& index);

  State main_start();
  State child_start(std::span<const PointId> spawns);
  State resume(std::vector<PointId> points, std::vector<PointId> calls);  // As read from a stack.

  // The state after an event that is one of `candidates`, which are sorted. `taken` gets those that it can be.
  State step(State from, std::span<const PointId> candidates, std::vector<PointId>& taken);
  bool may_end(State state);
  bool is_open(State state) const { return states_[state]->open; }

  // The observable points that can come next, sorted. Not for open states.
  std::vector<PointId> enabled(State state);

  std::size_t weight() const { return weight_; }  // About the words that the states hold.
  std::uint64_t work() const { return work_; }    // About the points visited so far.
  void forget_states();

 private:
  struct Configuration {
    std::vector<PointId> points;
    std::vector<PointId> calls;  // With the Spawn points at the bottom.
    bool open = false;
    bool may_be_idle = false;  // It may be running code that has no routine, and end there.

    bool operator==(const Configuration&) const = default;
    template <typename Hash>
    friend Hash AbslHashValue(Hash hash, const Configuration& of) {
      return Hash::combine(std::move(hash), of.points, of.calls, of.open);
    }
  };
  // What a goroutine can reach silently without entering a call.
  struct SilentClosure {
    std::vector<PointId> observable;
    std::vector<PointId> calls;
    bool ends = false;
  };

  using CallsByList = absl::flat_hash_map<ListId, std::vector<PointId>>;

  void find_openings();
  State intern(Configuration configuration);
  SilentClosure explore(const Configuration& from);
  void mark_calls_leading_to(std::span<const PointId> candidates);
  void add_leading_points(const Routine& routine, std::span<const PointId> candidates, std::vector<PointId>& to);
  void keep_callers(const Configuration& from, std::vector<RoutineId> routines, std::vector<PointId>& calls);
  CallsByList calls_by_list(const Configuration& from) const;
  std::vector<PointId> take_calls_into(RoutineId routine, CallsByList& calls) const;

  const Model& model_;
  const CallIndex& index_;
  std::vector<bool> opening_;       // By point: it can be reached silently from its routine's entry.
  std::vector<bool> silent_lists_;  // One of the routines can return with no event.
  absl::node_hash_map<Configuration, State> ids_;
  std::vector<const Configuration*> states_;
  std::size_t weight_ = 0;
  std::uint64_t work_ = 0;
  Marks seen_points_;
  Marks seen_routines_;
  Marks leading_routines_;
  Marks leading_lists_;
  Marks seen_lists_;
};

}  // namespace chanwatch
