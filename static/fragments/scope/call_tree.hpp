#pragma once

#include "static/fragments/facts/catalog.hpp"
#include "static/fragments/scope/sets.hpp"

namespace chanwatch::fragments {

using InstanceId = std::int32_t;

// One instruction of one instance.
struct Spot {
  InstanceId instance = ir::none;
  ir::ValueId value = ir::none;

  auto operator<=>(const Spot&) const = default;
};

struct Operand {
  NodeId node = 0;
  ir::TypeId type = ir::none;
};

struct Instance {
  ir::FunctionId function = ir::none;
  Spot caller;
  ir::CallMode mode = ir::CallMode::Call;
  NodeId values = 0;
  NodeId results = 0;
  std::uint32_t result_count = 0;
  std::uint32_t depth = 0;
  bool spawned = false;  // It runs in another goroutine than the root.
  bool repeats = false;  // It may run more than once.
  bool catches = false;  // It recovers from panics.
  bool unwinds = false;  // It or a caller does.
  bool dies = false;     // It catches them only to run its deferred calls, and then ends the process.
};

struct ScopeRequest {
  std::vector<ir::FunctionId> roots;  // Run one after another.
  bool whole_program = false;         // Package-level variables are then objects too.
  std::size_t budget = 60'000;        // Lanes.
  // Calls to enter whatever they are given. If `only_these`, no others are, and no primitive is made.
  std::function<bool(Site call, bool from_root, ir::FunctionId callee)> enters;
  bool only_these = false;
  bool recovered = false;          // The root's caller recovers from its panics.
  std::set<ir::FunctionId> dying;  // Their deferred calls are followed after a panic that nothing recovers from.
};

// The functions that a scope enters: an instance for each call path, with a set for each lane of its values.
class CallTree {
 public:
  CallTree(const Catalog& catalog, const ScopeRequest& request, Sets& sets)
      : catalog_(catalog), request_(request), sets_(sets) {}

  InstanceId add(ir::FunctionId function, Spot caller, ir::CallMode mode);
  void set_recovered(InstanceId id);  // Its caller is the standard library, which recovers from its panics.

  const Catalog& catalog() const { return catalog_; }
  const ScopeRequest& request() const { return request_; }
  const std::deque<Instance>& instances() const { return instances_; }  // The roots come first.
  const Instance& operator[](InstanceId id) const { return instances_[id]; }
  const ir::Function& function(InstanceId id) const { return catalog_.function(instances_[id].function); }
  Site site(Spot spot) const { return {instances_[spot.instance].function, spot.value}; }
  const ir::Value& value(Spot spot) const { return catalog_.value(site(spot)); }
  NodeId node(Spot spot) const;
  Operand operand(Spot spot) const { return {node(spot), value(spot).type}; }
  bool repeats(Spot spot) const;  // It may run more than once.

 private:
  const Catalog& catalog_;
  const ScopeRequest& request_;
  Sets& sets_;
  std::deque<Instance> instances_;
};

}  // namespace chanwatch::fragments
