#include "static/role/automaton/values.hpp"

#include <algorithm>

#include "base/graph_search.hpp"
#include "static/go/control_flow.hpp"
#include "static/go/data_flow.hpp"

namespace chanwatch::role {

using ir::Op;

Values::Values(const ir::Program& program, const ir::Function& function)
    : program_(program), function_(function), reads_(function.values.size()), live_in_(function.blocks.size()) {
  find_variables();
  find_readers();
  for (bool changed = true; changed;) {
    changed = false;
    for (auto block = static_cast<std::int32_t>(function.blocks.size()); block-- > 0;) {
      std::set<ir::ValueId> live = live_before(block, function.blocks[block].first);
      changed = changed || live != live_in_[block];
      live_in_[block] = std::move(live);
    }
  }
}

bool Values::has_facts(ir::ValueId id) const {
  const ir::TypeId type = id == ir::none ? ir::none : function_.values[id].type;
  return type != ir::none && program_.types[type].kind != ir::TypeKind::Func;
}

// SSA leaves a function's results in memory if it defers, and any struct whose fields are read.
void Values::find_variables() {
  for (ir::ValueId id = 0; id < std::ssize(function_.values); ++id) {
    if (function_.values[id].op == Op::Alloc) {
      variables_.insert(id);
    }
  }
  for (const ir::Value& value : function_.values) {
    for (const ir::Use use : ir::uses_in(value)) {
      ir::ValueId whole = use.value;
      while (function_.values[whole].op == Op::FieldAddr) {
        whole = ir::as<ir::FieldAccess>(function_.values[whole]).base;
      }
      if (value.op != Op::Load && value.op != Op::FieldAddr &&
          (use.usage != ir::Usage::StoredTo || whole != use.value)) {
        variables_.erase(whole);
      }
    }
  }
}

void Values::find_readers() {
  std::vector<ir::ValueId> deciding;
  for (ir::ValueId id = 0; id < std::ssize(function_.values); ++id) {
    const ir::Value& value = function_.values[id];
    if (value.op == Op::If || value.op == Op::Return || value.op == Op::Send || value.op == Op::Select ||
        value.op == Op::TypeAssert || value.is_call() || value.op == Op::Store) {
      deciding.push_back(id);
    }
  }
  reachable_from(std::move(deciding), [&](ir::ValueId id, auto& work) {
    reads_[id] = true;
    std::ranges::copy_if(function_.values[id].uses(), std::back_inserter(work),
                         [&](ir::ValueId operand) { return has_facts(operand); });
  });
}

// A phi's operands are read on the edge that leads to it.
std::set<ir::ValueId> Values::live_before(std::int32_t block, ir::ValueId at) const {
  std::set<ir::ValueId> live;
  for (const std::int32_t next : function_.blocks[block].next) {
    live.insert(live_in_[next].begin(), live_in_[next].end());
    for (ir::ValueId phi = function_.blocks[next].first; function_.values[phi].op == Op::Phi; ++phi) {
      if (reads_[phi]) {
        live.insert(ir::as<ir::Phi>(function_.values[phi]).from(block));
      }
    }
  }
  for (ir::ValueId id = function_.blocks[block].end; id-- > at;) {
    live.erase(id);
    if (const ir::Value& value = function_.values[id]; reads_[id] && value.op != Op::Phi) {
      std::ranges::copy_if(value.uses(), std::inserter(live, live.end()),
                           [&](ir::ValueId operand) { return has_facts(operand); });
    }
  }
  return live;
}

// The value itself, or the one to which it adds a constant.
ir::ValueId Values::counter_in(ir::ValueId id) const {
  const auto step = ir::as_if<ir::BinOp>(function_.values[id]);
  return step && (step->op == ir::Operator::Add || step->op == ir::Operator::Subtract) &&
                 function_.values[step->y].op == Op::Const
             ? step->x
             : id;
}

std::optional<std::size_t> Values::exit_of(ir::ValueId branch) const {
  const ir::Value& test = function_.values[ir::as<ir::If>(function_.values[branch]).condition];
  if (const auto extract = ir::as_if<ir::Extract>(test)) {
    const Op source = function_.values[extract->tuple].op;
    return source == Op::Next || (source == Op::Receive && extract->index == 1) ? std::optional(1) : std::nullopt;
  }
  for (std::size_t side = 0; test.op == Op::BinOp && side < 2; ++side) {
    const ir::ValueId counter = counter_in(side == 0 ? ir::as<ir::BinOp>(test).x : ir::as<ir::BinOp>(test).y);
    const ir::Value& phi = function_.values[counter];
    const auto is_stepped = [&](ir::ValueId id) { return id != counter && counter_in(id) == counter; };
    ir::ValueId again = ir::none;  // Where the next round begins.
    const auto merge = ir::as_if<ir::Phi>(phi);
    for (std::size_t index = 0; merge && index < merge->edges.size(); ++index) {
      again = is_stepped(merge->edges[index]) ? function_.blocks[merge->blocks[index]].end - 1 : again;
    }
    for (ir::ValueId id = 0; phi.op == Op::Param && id < std::ssize(function_.values); ++id) {
      const ir::Value& call = function_.values[id];
      const ir::FunctionId callee = ir::static_callee(function_, call);
      const bool recurs = callee != ir::none && &program_.functions[callee] == &function_;
      again = recurs && is_stepped(ir::as<ir::Call>(call).arguments[counter]) ? id : again;
    }
    const auto goes_on = [&](std::size_t way) {
      const std::int32_t next = function_.blocks[ir::block_of(function_, branch)].next[way];
      const ir::ValueId first = function_.blocks[next].first;
      return (phi.op == Op::Phi && next == ir::block_of(function_, counter)) || first == again ||
             ir::leads_to(function_, first, again, counter);
    };
    if (again != ir::none && goes_on(0) != goes_on(1)) {
      return goes_on(0) ? 1 : 0;
    }
  }
  return std::nullopt;
}

void Values::forget_dead(Facts& facts, ir::ValueId at) {
  const auto [live, added] = live_at_.try_emplace(at);
  if (added) {
    live->second = live_before(ir::block_of(function_, at), at);
  }
  std::erase_if(facts, [&set = live->second](const auto& each) {
    return each.second.kind == Fact::Kind::Unknown || !set.contains(each.first.first);
  });
}

}  // namespace chanwatch::role
