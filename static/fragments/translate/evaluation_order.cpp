#include "static/fragments/translate/evaluation_order.hpp"

#include "static/fragments/facts/patterns.hpp"
#include "static/fragments/translate/maps.hpp"
#include "static/fragments/translate/memory.hpp"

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
    const std::vector<NodeId> lanes = out.demand.wanted_among(out.node(read.value), out.shapes.width(value.type));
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

}  // namespace chanwatch::fragments
