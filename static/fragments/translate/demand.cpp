#include "static/fragments/translate/demand.hpp"

namespace chanwatch::fragments {

Demand::Demand(const Scope& scope) : scope_(scope), wanted_(scope.sets().size()) {
  for (const Instance& instance : scope.instances()) {
    const std::vector<bool> blocks(scope.catalog().function(instance.function).blocks.size());
    instances_.push_back({.needed = blocks, .decides = blocks});
  }
}

void Demand::set(std::vector<bool>::reference flag) {
  note_change(!flag);
  flag = true;
}

void Demand::want_all(const std::vector<NodeId>& nodes) {
  std::ranges::for_each(nodes, [&](NodeId node) { want(node); });
}

bool Demand::wants(NodeId first, std::uint32_t count) const {
  for (; count > 0 && !wanted_[first + count - 1]; --count) {
  }
  return count > 0;
}

bool Demand::any_wanted(const std::vector<NodeId>& cells) const {
  return std::ranges::any_of(cells, [&](NodeId cell) { return wanted_[cell]; });
}

std::vector<NodeId> Demand::wanted_among(NodeId first, std::uint32_t count) const {
  std::vector<NodeId> wanted;
  for (NodeId node = first; node < first + count; ++node) {
    if (wanted_[node]) {
      wanted.push_back(node);
    }
  }
  return wanted;
}

std::vector<NodeId> Demand::parameters_of(InstanceId id) const {
  const Instance& instance = scope_.instances()[id];
  const ir::Function& body = scope_.catalog().function(instance.function);
  return wanted_among(instance.values, scope_.catalog().lane_starts(instance.function)[body.params + body.captures]);
}

void Demand::need(InstanceId instance, BlockId block) {
  if (Needs& needs = instances_[instance]; !needs.needed[block]) {
    set(needs.needed[block]);
    needs.active = true;
    for (const BlockId decider : scope_.flow(instance)[block].deciders) {
      needs.decides[decider] = true;
      need(instance, decider);
    }
  }
}

void Demand::need_branch(InstanceId instance, BlockId block) {
  need(instance, block);
  set(instances_[instance].decides[block]);
}

std::vector<bool> Demand::find_running() const {
  std::vector<bool> runs(instances_.size());
  for (InstanceId id = 0; id < std::ssize(instances_); ++id) {
    const Instance& instance = scope_.instances()[id];
    runs[id] = instances_[id].active || (instance.caller.instance != ir::none && instance.mode != ir::CallMode::Go &&
                                         runs[instance.caller.instance]);
  }
  return runs;
}

void Demand::watch(NodeId contexts) {
  for (const Atom atom : scope_.sets().atoms(contexts)) {
    changed_ |= atom.kind == Atom::Kind::Inside && watched_.insert(atom.id).second;
  }
}

}  // namespace chanwatch::fragments
