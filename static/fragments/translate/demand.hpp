#pragma once

#include "static/fragments/scope/scope.hpp"

namespace chanwatch::fragments {

// The slice of a scope that its system needs. It only grows, from pass to pass and from one translation to the next.
class Demand {
 public:
  explicit Demand(const Scope& scope);

  void note_change(bool changed) { changed_ |= changed; }  // What has been written is then out of date.
  bool take_change() { return std::exchange(changed_, false); }

  void want(NodeId node) { set(wanted_[node]); }
  void want_all(const std::vector<NodeId>& nodes);
  bool wants(NodeId first, std::uint32_t count = 1) const;
  bool any_wanted(const std::vector<NodeId>& nodes) const;
  std::vector<NodeId> wanted_among(NodeId first, std::uint32_t count) const;
  std::vector<NodeId> parameters_of(InstanceId instance) const;

  void need(InstanceId instance, BlockId block);         // And the branches that decide whether it runs.
  void need_branch(InstanceId instance, BlockId block);  // And its own.
  bool decides(InstanceId instance, BlockId block) const { return instances_[instance].decides[block]; }
  bool is_active(InstanceId instance) const { return instances_[instance].active; }  // It has steps that matter.
  std::vector<bool> find_running() const;  // By instance: whether it or a caller in its goroutine is active.

  // It may pass a panic on to its caller.
  void note_throws(InstanceId instance) { note_change(!std::exchange(instances_[instance].throws, true)); }
  bool throws(InstanceId instance) const { return instances_[instance].throws; }

  // Some target of the call writes a step.
  void note_acts(const Call& call) { note_change(acting_.insert(&call).second); }
  bool acts(const Call& call) const { return acting_.contains(&call); }

  // A context need only be cancelled if something looks at it.
  void watch(NodeId contexts);
  bool is_watched(ObjectId context) const { return watched_.contains(context); }

  // The loop has a countdown in place of its test.
  void note_counted(InstanceId instance, BlockId header) { note_change(counted_.emplace(instance, header).second); }
  bool is_counted(InstanceId instance, BlockId header) const { return counted_.contains({instance, header}); }

 private:
  struct Needs {
    bool active = false;
    bool throws = false;
    std::vector<bool> needed;  // By block.
    std::vector<bool> decides;
  };

  void set(std::vector<bool>::reference flag);

  const Scope& scope_;
  bool changed_ = false;
  std::vector<bool> wanted_;
  std::vector<Needs> instances_;
  absl::flat_hash_set<const Call*> acting_;
  std::set<ObjectId> watched_;
  std::set<std::pair<InstanceId, BlockId>> counted_;
};

}  // namespace chanwatch::fragments
