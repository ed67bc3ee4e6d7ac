#pragma once

#include <functional>

#include "collector/probing/event.hpp"
#include "monitor/proof/placement.hpp"
#include "projection/automata/automata.hpp"

namespace chanwatch {

// Steps each goroutine's automaton on its events. A transition is worked out once, then costs one table look-up.
class Stepper {
 public:
  // Hears of an event that the automaton forbids, with the points that it allowed, where those are known.
  using OnMismatch = std::function<void(const Event& event, std::vector<PointId> expected)>;

  struct LastUse {
    GoroutineId goroutine;
    std::uint64_t time = 0;
  };

  // `from_start`: the events begin with the process. `budgeted`: a new transition may take milliseconds in a large
  // program, so beyond a ration of them a goroutine loses its place instead, as after a gap.
  Stepper(const CodeMap& code, const CallIndex& index, bool from_start, bool budgeted, OnMismatch on_mismatch);

  void step(const Event& event);

  // Forgets the goroutines whose exits were lost, and takes the state of those that lost their place from their stacks.
  void resynchronise(const Snapshot& earlier, const Snapshot& later,
                     const std::function<const Placement&(const Goroutine&)>& placement_in_earlier);

  LastUse last_use(PointId point) const;         // Of the statement that has this point.
  std::vector<PointId> allowed(GoroutineId id);  // What its next event may be. Nothing if it has lost its place.
  std::size_t tracked_goroutines() const { return goroutines_.size(); }
  void add_counts(Summary& summary) const;

 private:
  using State = Automata::State;

  struct EntryCounts {
    std::string function;
    Summary::Entry counts;
  };
  // An instruction at which events of one kind happen.
  struct EventSite {
    std::vector<PointId> candidates;
    bool ignored = false;      // In the runtime or in reflect.
    bool unplaceable = false;  // In a package's variable initialisers, or after a //line comment.
    std::string function;
    std::uint64_t steps = 0;
    LastUse last;
  };
  struct Transition {
    State to;
    State child;
    EventSite* site;
    EntryCounts* child_entry;
  };
  struct Tracked {
    State state = Automata::unknown;
    std::uint32_t lost = 0;
    std::uint32_t unwinding = 0;  // Panics in progress. Deferred calls then run out of the graph's order.
    std::uint64_t time = 0;       // Of its last event, or of the look that its state comes from.
    EntryCounts* entry = nullptr;
  };

  bool may_work(std::uint64_t now);
  void advance(Tracked& goroutine, const Event& event);
  void finish(const Tracked& goroutine, const Event& event);
  const Transition& transition(State from, const Event& event);
  EventSite& site_of(const Event& event);
  EntryCounts* entry_of(std::span<const PointId> spawns);
  EntryCounts* entry_named(const std::string& function);
  void forget_states_if_heavy();

  const CodeMap& code_;
  const Model& model_;
  Automata automata_;
  OnMismatch on_mismatch_;
  absl::flat_hash_map<GoroutineId, Tracked> goroutines_;
  absl::flat_hash_map<std::pair<Pc, std::uint64_t>, Transition> transitions_;
  absl::flat_hash_map<State, bool> endings_;
  absl::node_hash_map<std::pair<Pc, std::uint32_t>, EventSite> sites_;
  absl::node_hash_map<std::string, EntryCounts> entries_;
  bool budgeted_;
  std::uint64_t work_counted_ = 0;
  std::uint64_t work_paid_at_ = 0;
  std::uint32_t lost_ = 0;
  std::uint32_t lost_before_last_look_ = 0;
};

}  // namespace chanwatch
