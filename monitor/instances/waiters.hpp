#pragma once

#include "monitor/instances/objects.hpp"
#include "monitor/proof/waits.hpp"

namespace chanwatch::instances {

// Who waits on what, which operations may be performed, and so which waiters and later operations can get through.
//
// An operation that would block now stays blocked until something that would release it has been reached. That covers
// a lock that is held for good, an empty channel, a full one, a WaitGroup and a Cond.
class Waiters {
 public:
  using HoldingId = std::uint32_t;
  struct Operation {
    Action action;
    std::uint32_t size = 1;
    ListId objects = 0;
    bool is_placed = false;  // As slice::Instruction::Placed.
    bool is_signal = false;  // It delivers one.
  };
  // One object of a wait.
  struct Way {
    HoldingId holding;
    Reference place;  // Its node may be no_node.
    bool sending = false;
    ActionSet releases = 0;
    std::vector<ObjectId> objects;  // Sorted.
    bool is_met = false;            // Something that would release it may be performed.
    bool is_met_elsewhere = false;  // On an object that is not followed.
  };

  Waiters(const Model& model, const ObjectGraph& graph, Objects& objects, Sets& sets, Agenda& agenda,
          std::function<void(HoldingId)> on_release);

  void add(HoldingId holding, const Goroutine& goroutine, const Needs& needs);
  bool is_waiting(HoldingId holding) const { return waiting_[holding]; }
  std::size_t count() const { return count_; }
  const std::vector<Way>& ways() const { return ways_; }
  bool is_waited_on(NodeId node) const { return !ways_by_node_[node].empty(); }
  bool is_waited_on(const Reference& place, std::uint32_t size) const;
  void release(HoldingId holding);
  void note_loss(NodeId node);

  void perform(const Operation& operation, Value address);
  void add_to_group(const Operation& operation, Value address, Value amount);
  // Each of these says whether the operation may get through.
  bool passes(const Operation& operation, Value address, slice::Step step);
  Value receives(Value channel);  // What `ok` may be. Empty if it blocks.
  bool is_performed(Action action, const Reference& place) const;
  bool is_closed(Value channel);  // For certain.

  // Until then, no terminating signal comes.
  void allow_shutdown();
  bool allows_shutdown();
  bool awaits_shutdown(std::span<const ObjectId> channels) const;

 private:
  struct Performed {
    Action action;
    Reference place;

    bool operator==(const Performed&) const = default;
  };

  bool is_followed(const Reference& place) const {
    return place.node != ObjectGraph::no_node && !objects_.is_out_of_sight(place.node);
  }
  bool counts(const Operation& operation, ObjectId object) const;
  void perform_at(const Operation& operation, const Reference& place);
  void perform_elsewhere(const Operation& operation);
  void meet(Way& way);
  void note(Action action, const Reference& place);
  const Contents* state_of(const Reference& place, std::uint32_t size);  // Null unless it can be relied on.
  bool passes_at(const Operation& operation, const Reference& place);

  const Model& model_;
  const ObjectGraph& graph_;
  Objects& objects_;
  Sets& sets_;
  Agenda& agenda_;
  std::function<void(HoldingId)> on_release_;
  std::vector<Way> ways_;
  std::vector<bool> waiting_;
  std::size_t count_ = 0;
  std::vector<std::vector<std::uint32_t>> ways_by_node_;
  absl::flat_hash_map<ObjectId, std::vector<std::uint32_t>> ways_by_object_;
  std::vector<std::vector<Performed>> performed_;  // By node.
  absl::flat_hash_set<std::tuple<Action, std::uint32_t, ListId, bool, Reference>> seen_;
  bool allows_shutdown_ = false;
  Watchers shutdown_watchers_;
};

}  // namespace chanwatch::instances
