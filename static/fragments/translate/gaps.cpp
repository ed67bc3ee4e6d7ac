#include "static/fragments/facts/call_graph.hpp"
#include "static/fragments/facts/lock_uses.hpp"
#include "static/fragments/facts/patterns.hpp"
#include "static/fragments/translate/instructions.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;
using Role = Origin::Role;

// The instructions that always run before this one in its expression, which && and || split into blocks, and others of
// those blocks.
std::set<ir::ValueId> values_before(const ir::Function& body, const Flow& flow, ir::ValueId at) {
  const auto joins_operands = [&](BlockId block) {
    for (ir::ValueId phi = body.blocks[block].first; body.values[phi].op == ir::Op::Phi; ++phi) {
      if (const std::string_view name = as<ir::Phi>(body.values[phi]).name; name == "&&" || name == "||") {
        return true;
      }
    }
    return false;
  };
  std::set<ir::ValueId> before;
  std::vector<BlockId> blocks{block_of(body, at)};
  for (std::size_t index = 0; index < blocks.size(); ++index) {
    const BlockId block = blocks[index];
    for (ir::ValueId each = body.blocks[block].first; each < (index == 0 ? at : body.blocks[block].end); ++each) {
      before.insert(each);
    }
    for (const BlockId head : flow.graph().order()) {
      const BlockId join = flow[head].join;
      if (join != ir::none && joins_operands(join) && std::ranges::count(blocks, head) == 0 &&
          flow.reaches(head, block, join) && !flow.reaches(0, block, head)) {
        blocks.push_back(head);
      }
    }
  }
  return before;
}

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
  return catalog.with_users({other}).contains(initializer);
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

void check_earlier_reads(Emitter& out, Spot at) {
  const ir::Function& body = out.function;
  const ir::Value& call = body.values[at.value];
  if (call.op != ir::Op::Receive && !is_call(call, ir::CallMode::Call)) {
    return;
  }
  std::pair statement(call.line, call.line);
  for (const auto& span : body.spans) {
    statement = span.first <= call.line && call.line <= span.second ? span : statement;
  }
  // Whether the call's result goes into the same literal as this store.
  const auto is_unfinished = [&](ir::ValueId store) {
    const auto whole_of = [&](const ir::Value& each) { return base_of(body, as<ir::Store>(each).address); };
    return std::any_of(body.values.begin() + at.value, body.values.end(), [&](const ir::Value& later) {
      return later.op == ir::Op::Store && whole_of(later) == whole_of(body.values[store]);
    });
  };
  const std::set<ir::ValueId> before = values_before(body, out.flow, at.value);
  const std::function<bool(ir::ValueId)> is_used_later = [&](ir::ValueId read) {
    for (ir::ValueId user = body.blocks.front().first; user < body.blocks.back().end; ++user) {
      const ir::Value& value = body.values[user];
      // An element of a literal or of an argument list is stored at once, and used with the rest.
      const auto store = as_if<ir::Store>(value);
      const bool is_listed =
          store && body.values[store->address].op != ir::Op::Alloc && is_freshly_made(body, store->address);
      if (user != at.value && uses(value, read) &&
          (!before.contains(user) || value.op == ir::Op::Phi || (is_listed && is_unfinished(user)) ||
           (!value.is_call() && value.op != ir::Op::Receive && is_used_later(user)))) {
        return true;
      }
    }
    return false;
  };
  for (const ir::ValueId id : before) {
    const Spot read{at.instance, id};
    const ir::Value& value = body.values[read.value];
    if ((value.op != ir::Op::Load && value.op != ir::Op::Lookup) ||
        (value.line != 0 && (value.line < statement.first || value.line > statement.second))) {
      continue;
    }
    const bool is_fixed =
        value.op == ir::Op::Load && (out.catalog.is_assigned_once(out.scope.site({at.instance, loaded_from(value)})) ||
                                     out.catalog.is_constant(out.catalog.field_of(body, read.value)));
    const std::vector<NodeId> lanes = out.demand.wanted_among(out.node(read.value), out.width(value.type));
    const NodeId holder = out.node(value.op == ir::Op::Load ? loaded_from(value) : map_of(body, id));
    if (is_fixed || lanes.empty() || out.scope.cells_at(holder, 0).empty() || !is_used_later(read.value)) {
      continue;
    }
    std::vector<Value> earlier;
    std::ranges::transform(lanes, std::back_inserter(earlier),
                           [&](NodeId lane) { return out.compute(Op::Move, {Value::local(out.local_of(lane))}); });
    value.op == ir::Op::Load ? write_memory(out, read) : write_map(out, read);
    for (std::size_t index = 0; index < lanes.size(); ++index) {
      out.set_origin(at, Role::Doubt);
      out.when(out.compute(Op::NotEqual, {earlier[index], Value::local(out.local_of(lanes[index]))}), [&] {
        out.set_origin(at);
        out.choose(
            {[] {},
             [&] { out.give_up("Go leaves open whether a variable is read before or after a call that changes it"); }});
      });
      out.assign(lanes[index], earlier[index]);
    }
  }
}

std::string find_gap(const Scope& scope, const Demand& demand, FieldKey lock) {
  std::string gap = find_wait_before_crash(scope, demand, lock);
  for (const auto find : {find_stopping_call, find_nested_range, find_unordered_initializers}) {
    gap = gap.empty() && !lock ? find(scope, demand) : gap;
  }
  return gap;
}

}  // namespace chanwatch::fragments
