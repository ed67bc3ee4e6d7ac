#include "static/fragments/translate/gaps.hpp"

#include "static/fragments/facts/call_graph.hpp"
#include "static/fragments/facts/lock_uses.hpp"
#include "static/fragments/facts/patterns.hpp"

namespace chanwatch::fragments {
namespace {

// Whether an instruction can run, but only where a crash is sure, so that the flow lacks it.
bool is_left_out(const ir::Function& body, const Flow& flow, ir::ValueId at) {
  const BlockId block = block_of(body, at);
  if (std::ranges::count(flow.graph().order(), block) != 0) {
    return at == flow[block].dies_at;
  }
  return (flow[block].dies_at == ir::none || at <= flow[block].dies_at) &&
         std::ranges::any_of(flow.graph().order(), [&](BlockId from) {
           return flow[from].dies_at == ir::none && std::ranges::any_of(body.blocks[from].next, [&](BlockId next) {
                    return std::ranges::count(flow.next(from), next) == 0 && flow.reaches(next, block);
                  });
         });
}

// Whether an instruction runs, at any depth of calls, in a round of the loop that `next` drives.
bool is_in_rounds(const Scope& scope, Spot at, Spot next) {
  while (at.instance != ir::none && at.instance != next.instance) {
    at = scope.instances()[at.instance].caller;
  }
  const Flow& flow = scope.catalog().flow(scope.instances()[next.instance].function);
  const Loop* loop = flow.loop_headed_at(next.value);
  return at.instance != ir::none && loop != nullptr && flow.is_in(*loop, at.value);
}

bool imports(const Catalog& catalog, ir::FunctionId initializer, ir::FunctionId other) {
  std::set<ir::FunctionId> seen;
  for (std::vector<ir::FunctionId> open{other}; !open.empty();) {
    const ir::FunctionId id = open.back();
    open.pop_back();
    if (seen.insert(id).second) {
      open.insert(open.end(), catalog.users(id).begin(), catalog.users(id).end());
    }
  }
  return seen.contains(initializer);
}

// The model leaves out the last calls before a crash, such as that of the String method for its message.
std::string find_wait_before_crash(const Scope& scope, const Demand& demand, FieldKey lock) {
  for (const Call& call : scope.calls()) {
    const Site site = scope.site(call.at);
    const ir::Function& body = scope.catalog().function(site.function);
    const bool may_wait = std::ranges::any_of(call.targets, [&](const Target& target) {
      if (target.kind == Target::Kind::Entered) {
        return demand.is_active(target.instance);
      }
      return (takes_lock(target.intrinsic) || target.intrinsic == Intrinsic::CondWait) &&
             (lock ? lock_use_at(scope.catalog(), site).field == lock
                   : scope.sets().any(target.object, [&](Atom atom) { return scope.inside(atom) != nullptr; }));
    });
    if (may_wait && !scope.catalog().is_standard(site.function) &&
        is_left_out(body, scope.flow(call.at.instance), site.value)) {
      return "a call may wait on the way to a crash: " + scope.catalog().place_of(site);
    }
  }
  return {};
}

// The model lets a call that it does not enter return.
std::string find_stopping_call(const Scope& scope, const Demand& demand) {
  const std::vector<bool> runs = demand.find_running();
  for (const Call& call : scope.calls()) {
    const Site site = scope.site(call.at);
    if (runs[call.at.instance] && std::ranges::count(call.targets, Target::Kind::Outside, &Target::kind) != 0 &&
        scope.catalog().function(site.function).kind != ir::FunctionKind::Initializer &&
        scope.catalog().call_graph().may_not_return(site)) {
      return "a call that is not followed may run a function that never returns: " + scope.catalog().place_of(site);
    }
  }
  return {};
}

// A map marks its new entries for the loop that is under way, and a second loop uses those marks up.
std::string find_nested_range(const Scope& scope, const Demand& demand) {
  std::map<NodeId, std::vector<Spot>> loops;  // By the map's first cell.
  std::map<NodeId, std::vector<Spot>> updates;
  for (InstanceId id = 0; id < std::ssize(scope.instances()); ++id) {
    const ir::Function& body = scope.tree().function(id);
    for (Spot at{id, 0}; demand.is_active(id) && at.value < std::ssize(body.values); ++at.value) {
      const ir::Value& value = body.values[at.value];
      if (value.op != ir::Op::Next && value.op != ir::Op::MapUpdate) {
        continue;
      }
      for (const NodeId map : scope.cells_at(scope.node({id, map_of(body, at.value)}), 0)) {
        if (demand.wants(map)) {
          (value.op == ir::Op::Next ? loops : updates)[map].push_back(at);
        }
      }
    }
  }
  for (const auto& [map, ranges] : loops) {
    for (const Spot outer : ranges) {
      const auto may_overlap = [&](Spot at) {
        return at != outer && (is_in_rounds(scope, at, outer) || scope.instances()[at.instance].spawned);
      };
      if (std::ranges::any_of(ranges, may_overlap) &&
          std::ranges::any_of(updates[map], [&](Spot at) { return is_in_rounds(scope, at, outer); })) {
        return "a map may grow during two loops over it: " + scope.catalog().place_of(scope.site(outer));
      }
    }
  }
  return {};
}

// The model initializes packages in the order of the imports. Go's order is another, and has changed between releases.
std::string find_unordered_initializers(const Scope& scope, const Demand& demand) {
  std::set<ir::FunctionId> sharing;  // They use another package's variable.
  for (InstanceId id = 0; scope.request().whole_program && id < std::ssize(scope.instances()); ++id) {
    InstanceId outer = id;
    while (outer != ir::none && scope.tree().function(outer).kind != ir::FunctionKind::Initializer) {
      outer = scope.instances()[outer].caller.instance;
    }
    if (outer == ir::none || !demand.is_active(id)) {
      continue;
    }
    const ir::FunctionId initializer = scope.instances()[outer].function;
    const ir::Function& body = scope.tree().function(id);
    for (Spot at{id, 0}; at.value < std::ssize(body.values); ++at.value) {
      const ir::Value& value = body.values[at.value];
      if (value.op == ir::Op::Global &&
          scope.catalog().program().globals[global_of(value)].package !=
              scope.catalog().function(initializer).package &&
          scope.sets().any(scope.node(at), [&](Atom atom) {
            const Object* variable = scope.inside(atom);
            return variable != nullptr &&
                   (demand.wants(scope.node(at)) ||
                    std::ranges::any_of(variable->cells, [&](const auto& cell) { return demand.wants(cell.second); }));
          })) {
        sharing.insert(initializer);
      }
    }
  }
  for (const ir::FunctionId one : sharing) {
    for (const ir::FunctionId other : sharing) {
      if (one < other && !imports(scope.catalog(), one, other) && !imports(scope.catalog(), other, one)) {
        return "two packages may be initialized in either order: " + scope.catalog().function(one).name + " and " +
               scope.catalog().function(other).name;
      }
    }
  }
  return {};
}

}  // namespace

std::string find_gap(const Scope& scope, const Demand& demand, FieldKey lock) {
  std::string gap = find_wait_before_crash(scope, demand, lock);
  for (const auto find : {find_stopping_call, find_nested_range, find_unordered_initializers}) {
    gap = gap.empty() && !lock ? find(scope, demand) : gap;
  }
  return gap;
}

}  // namespace chanwatch::fragments
