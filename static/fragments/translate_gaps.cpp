#include "static/fragments/call_graph.hpp"
#include "static/fragments/lock_order.hpp"
#include "static/fragments/sources.hpp"
#include "static/fragments/translator.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;
using Role = Origin::Role;

bool reaches(const Flow& flow, BlockId from, BlockId to, BlockId avoided) {
  std::set<BlockId> seen{avoided};
  for (std::vector<BlockId> open{from}; !open.empty();) {
    const BlockId block = open.back();
    open.pop_back();
    if (block == to) {
      return true;
    }
    if (seen.insert(block).second) {
      open.insert(open.end(), flow.next(block).begin(), flow.next(block).end());
    }
  }
  return false;
}

// The instructions that always run before this one in its expression, which && and || split into blocks, and others of
// those blocks.
std::set<ir::ValueId> values_before(const ir::Function& body, const Flow& flow, ir::ValueId at) {
  const auto joins_operands = [&](BlockId block) {
    for (ir::ValueId phi = body.blocks[block].first; body.values[phi].op == ir::Op::Phi; ++phi) {
      if (body.values[phi].texts[0] == "&&" || body.values[phi].texts[0] == "||") {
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
          reaches(flow, head, block, join) && !reaches(flow, 0, block, head)) {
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
                    return std::ranges::count(flow.next(from), next) == 0 && reaches(flow, next, block, ir::none);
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

}  // namespace

// In `f(v, g())`, Go leaves open whether v is read before g runs. The model reads it before, so g must not change it.
void Translator::check_earlier_reads(Spot at) {
  const ir::Function& body = function();
  const ir::Value& call = body.values[at.value];
  if (call.op != ir::Op::Receive && (!call.is_call() || call.mode() != ir::CallMode::Call)) {
    return;
  }
  std::pair statement(call.line, call.line);
  for (const auto& span : body.spans) {
    statement = span.first <= call.line && call.line <= span.second ? span : statement;
  }
  // Whether the call's result goes into the same literal as this store.
  const auto is_unfinished = [&](ir::ValueId store) {
    const auto whole_of = [&](const ir::Value& each) { return base_of(body, each.operands[0]); };
    return std::any_of(body.values.begin() + at.value, body.values.end(), [&](const ir::Value& later) {
      return later.op == ir::Op::Store && whole_of(later) == whole_of(body.values[store]);
    });
  };
  const std::set<ir::ValueId> before = values_before(body, flow(), at.value);
  const std::function<bool(ir::ValueId)> is_used_later = [&](ir::ValueId read) {
    for (ir::ValueId user = body.blocks.front().first; user < body.blocks.back().end; ++user) {
      const ir::Value& value = body.values[user];
      // An element of a literal or of an argument list is stored at once, and used with the rest.
      const bool is_listed = value.op == ir::Op::Store && body.values[value.operands[0]].op != ir::Op::Alloc &&
                             is_freshly_made(body, value.operands[0]);
      if (user != at.value && std::ranges::count(value.operands, read) != 0 &&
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
        value.op == ir::Op::Load && (catalog_.is_assigned_once(scope_.site({at.instance, value.operands[0]})) ||
                                     catalog_.is_constant(catalog_.field_of(body, read.value)));
    const std::vector<NodeId> lanes = wanted_among(scope_.node(read), shapes_.width(value.type));
    if (is_fixed || lanes.empty() || cells_at(scope_.operand(read, 0).node, 0).empty() || !is_used_later(read.value)) {
      continue;
    }
    std::vector<Value> earlier;
    std::ranges::transform(lanes, std::back_inserter(earlier),
                           [&](NodeId lane) { return out().compute(Op::Move, {Value::local(local(lane))}); });
    value.op == ir::Op::Load ? write_memory(read) : write_map(read);
    for (std::size_t index = 0; index < lanes.size(); ++index) {
      stand_at(at, Role::Doubt);
      out().when(out().compute(Op::NotEqual, {earlier[index], Value::local(local(lanes[index]))}), [&] {
        stand_at(at);
        out().choose({[] {},
                      [&] {
                        out().give_up(
                            "Go leaves open whether a variable is read before or after a call that changes it");
                      }});
      });
      assign(lanes[index], earlier[index]);
    }
  }
}

std::string Translator::find_gap() const {
  for (const auto find : {&Translator::find_wait_before_crash, &Translator::find_stopping_call,
                          &Translator::find_nested_range, &Translator::find_unordered_initializers}) {
    if (std::string gap = (this->*find)(); !gap.empty()) {
      return gap;
    }
  }
  return {};
}

// The model leaves out the last calls before a crash, such as that of the String method for its message.
std::string Translator::find_wait_before_crash() const {
  for (const Call& call : scope_.calls()) {
    const Site site = scope_.site(call.at);
    const ir::Function& body = catalog_.function(site.function);
    const bool may_wait = std::ranges::any_of(call.targets, [&](const Target& target) {
      if (target.kind == Target::Kind::Entered) {
        return progress_[target.instance].active;
      }
      return (takes_lock(target.intrinsic) || target.intrinsic == Intrinsic::CondWait) &&
             (precision_.lock ? lock_use_at(catalog_, site).field == precision_.lock
                              : any_atom(target.object, [&](Atom atom) { return scope_.inside(atom) != nullptr; }));
    });
    if (may_wait && !catalog_.is_standard(site.function) &&
        is_left_out(body, catalog_.flow(site.function, scope_.instances()[call.at.instance].unwinds), site.value)) {
      return "a call may wait on the way to a crash: " + catalog_.place_of(site);
    }
  }
  return {};
}

// The model lets a call that it does not enter return.
std::string Translator::find_stopping_call() const {
  const std::vector<bool> runs = find_running();
  for (const Call& call : scope_.calls()) {
    const Site site = scope_.site(call.at);
    if (runs[call.at.instance] && std::ranges::count(call.targets, Target::Kind::Outside, &Target::kind) != 0 &&
        catalog_.function(site.function).kind != ir::FunctionKind::Initializer &&
        catalog_.call_graph().may_not_return(site)) {
      return "a call that is not followed may run a function that never returns: " + catalog_.place_of(site);
    }
  }
  return {};
}

// A map marks its new entries for the loop that is under way, and a second loop uses those marks up.
std::string Translator::find_nested_range() const {
  std::map<NodeId, std::vector<Spot>> loops;  // By the map's first cell.
  std::map<NodeId, std::vector<Spot>> updates;
  for (InstanceId id = 0; id < std::ssize(progress_); ++id) {
    const ir::Function& body = catalog_.function(scope_.instances()[id].function);
    for (Spot at{id, 0}; progress_[id].active && at.value < std::ssize(body.values); ++at.value) {
      const ir::Value& value = body.values[at.value];
      if (value.op != ir::Op::Next && value.op != ir::Op::MapUpdate) {
        continue;
      }
      const Spot user = value.op == ir::Op::Next ? Spot{id, value.operands[0]} : at;
      for (const NodeId map : cells_at(scope_.operand(user, 0).node, 0)) {
        if (wanted_[map]) {
          (value.op == ir::Op::Next ? loops : updates)[map].push_back(at);
        }
      }
    }
  }
  for (const auto& [map, ranges] : loops) {
    for (const Spot outer : ranges) {
      const auto may_overlap = [&](Spot at) {
        return at != outer && (is_in_rounds(scope_, at, outer) || scope_.instances()[at.instance].spawned);
      };
      if (std::ranges::any_of(ranges, may_overlap) &&
          std::ranges::any_of(updates[map], [&](Spot at) { return is_in_rounds(scope_, at, outer); })) {
        return "a map may grow during two loops over it: " + catalog_.place_of(scope_.site(outer));
      }
    }
  }
  return {};
}

// The model initializes packages in the order of the imports. Go's order is another, and has changed between releases.
std::string Translator::find_unordered_initializers() const {
  std::set<ir::FunctionId> sharing;  // They use another package's variable.
  for (InstanceId id = 0; scope_.request().whole_program && id < std::ssize(progress_); ++id) {
    InstanceId outer = id;
    while (outer != ir::none &&
           catalog_.function(scope_.instances()[outer].function).kind != ir::FunctionKind::Initializer) {
      outer = scope_.instances()[outer].caller.instance;
    }
    if (outer == ir::none || !progress_[id].active) {
      continue;
    }
    const ir::FunctionId initializer = scope_.instances()[outer].function;
    const ir::Function& body = catalog_.function(scope_.instances()[id].function);
    for (Spot at{id, 0}; at.value < std::ssize(body.values); ++at.value) {
      const ir::Value& value = body.values[at.value];
      if (value.op == ir::Op::Global &&
          catalog_.program().globals[value.numbers[0]].package != catalog_.function(initializer).package &&
          any_atom(scope_.node(at), [&](Atom atom) {
            const Object* variable = scope_.inside(atom);
            return variable != nullptr &&
                   (wanted_[scope_.node(at)] ||
                    std::ranges::any_of(variable->cells, [&](const auto& cell) { return wanted_[cell.second]; }));
          })) {
        sharing.insert(initializer);
      }
    }
  }
  for (const ir::FunctionId one : sharing) {
    for (const ir::FunctionId other : sharing) {
      if (one < other && !imports(catalog_, one, other) && !imports(catalog_, other, one)) {
        return "two packages may be initialized in either order: " + catalog_.function(one).name + " and " +
               catalog_.function(other).name;
      }
    }
  }
  return {};
}

}  // namespace chanwatch::fragments
