#include "static/inference/eraser.hpp"

#include <algorithm>

#include "static/go/control_flow.hpp"
#include "static/go/instructions.hpp"

namespace chanwatch::inference {

using alias::Analysis;
using alias::InstanceId;
using alias::Targets;
using ir::as;
using ir::Op;

void Eraser::erase_program() {
  for (InstanceId id = 0; id < routine_ids_.size(); ++id) {
    const ir::FunctionId function = analysis_.instances()[id].function;
    if (function == ir::none || calls_.matters(id)) {
      routine_ids_[id] = static_cast<RoutineId>(model_.routines.size());
      model_.routines.push_back(
          {.function = static_cast<std::uint32_t>(function == ir::none ? program_.functions.size() + id : function),
           .frameless = function == ir::none || program_.functions[function].kind == ir::FunctionKind::Wrapper});
    }
  }
  for (const Routine& routine : model_.routines) {
    model_.functions[routine.function].always_acts = true;
  }
  for (InstanceId id = 0; id < routine_ids_.size(); ++id) {
    if (const alias::Instance& instance = analysis_.instances()[id]; instance.reached && routine_ids_[id] == no_id) {
      model_.functions[instance.function].always_acts = false;
    }
  }
  model_.main = routine_ids_[Analysis::Main];
  model_.timers = routine_ids_[Analysis::Timers];
  model_.background = routine_ids_[Analysis::Background];
  auto thunk_id = static_cast<RoutineId>(model_.routines.size());
  for (instance_ = 0; instance_ < routine_ids_.size(); ++instance_) {
    if (routine_ids_[instance_] != no_id) {
      draft_ = {};
      instance_ < Analysis::root_count ? erase_root(instance_) : erase_function();
      draft_.finish(routine_ids_[instance_], model_, tables_);
    }
  }
  for (const Thunk& thunk : thunks_) {
    draft_ = {};
    erase_thunk(thunk);
    draft_.finish(thunk_id++, model_, tables_);
  }
}

void Eraser::erase_root(InstanceId root) {
  Node tail = draft_.add();
  const auto append = [&](Span span) {
    draft_.link(tail, span.first);
    tail = span.last;
  };
  if (root == Analysis::Main) {
    append(expand({.callees = {Analysis::Initializers}}, {}));
  }
  append(expand(*analysis_.instances()[root].calls.at(0), {}));
  draft_.link(tail, draft_.add({.action = Action::Return}));
}

void Eraser::erase_thunk(const Thunk& thunk) {
  const Span body = expand(*thunk.targets, thunk.statement);
  draft_.add_statement(thunk.lines, body.first, body.last, body.last);
  draft_.link(body.last, draft_.add({.action = Action::Return}));
}

void Eraser::erase_function() {
  const std::vector<ir::Block>& blocks = function().blocks;
  spans_ = ir::statement_spans(function());
  lock_pairs_ = find_lock_pairs(program_, analysis_.instances()[instance_].function);
  returns_.clear();
  for (std::size_t block = 0; block < blocks.size(); ++block) {
    draft_.add();
  }
  for (Node head = 0; head < blocks.size(); ++head) {
    Node tail = head;
    for (ir::ValueId at = blocks[head].first; at < blocks[head].end; ++at) {
      tail = erase_instruction(at, blocks[head], tail);
    }
    for (const std::int32_t next : blocks[head].next) {
      draft_.link(tail, next);
    }
  }
  run_defers();
}

Draft::Lines Eraser::lines_of(std::uint32_t line) const {
  const auto span = std::ranges::lower_bound(spans_, line, {}, &Draft::Lines::second);
  return span != spans_.end() && span->first <= line ? *span : Draft::Lines{line, line};
}

Point Eraser::statement_of(const ir::Value& value) {
  return {.line = value.line,
          .subject = tables_.text(value.op == Op::MakeChan ? as<ir::MakeChan>(value).name : ir::subject_of(value))};
}

Draft::Node Eraser::erase_instruction(ir::ValueId at, const ir::Block& block, Node tail) {
  const ir::Value& value = function().values[at];
  const auto append = [&](Action action, ir::ValueId channel) {
    Point point = action == Action::Choice ? Point{} : statement_of(value);
    point.action = action;
    point.targets = channel == ir::none ? 0 : tables_.objects(analysis_.node(instance_, channel));
    const Node node = draft_.add(point);
    draft_.link(tail, node);
    draft_.add_statement(lines_of(value.line), node, node + 1);
    return node;
  };
  switch (value.op) {
    case Op::Send:
      return append(Action::Send, as<ir::Send>(value).channel);
    case Op::Receive:
      return append(Action::Receive, as<ir::Receive>(value).channel);
    case Op::MakeChan:
      return append(Action::Make, at);
    case Op::Panic:
      return value.line == 0 ? tail : append(Action::Choice, ir::none);
    case Op::Select:
      return erase_select(at, block, tail);
    case Op::Call:
    case Op::Invoke:
    case Op::Builtin:
      return erase_call(at, tail);
    case Op::Return: {
      std::uint32_t line = value.line;
      for (ir::ValueId earlier = block.first; earlier < at; ++earlier) {
        line = function().values[earlier].op == Op::RunDefers ? function().values[earlier].line : line;
      }
      returns_.emplace_back(tail, line);
      return tail;
    }
    default:
      return tail;
  }
}

Draft::Node Eraser::erase_call(ir::ValueId at, Node tail) {
  const ir::Value& call = function().values[at];
  const Targets& targets = *analysis_.instances()[instance_].calls.at(at);
  const auto called = as<ir::AnyCall>(call);
  if (call.op == Op::Builtin && called.mode == ir::CallMode::Call && targets.effects.empty()) {
    return tail;
  }
  Point statement = statement_of(call);
  // A lock that was overwritten is free although others sleep on it, so its next unlock may wake one.
  if (const auto pair = lock_pairs_.find(at);
      pair != lock_pairs_.end() && !tables_.may_be_overwritten(analysis_.node(instance_, called.arguments[0]))) {
    statement.pair = pair->second;
  }
  if (const ir::FunctionId body = ir::loop_body_of(program_, function(), call); body != ir::none) {
    statement.line = program_.functions[body].line;
    tail = adopt_defers(body, tail);
  }
  Span span{};
  if (called.mode == ir::CallMode::Call) {
    span = expand(targets, statement);
  } else {
    span.first =
        draft_.add(postponed(called.mode == ir::CallMode::Go ? Action::Spawn : Action::Defer, targets, statement));
    draft_.link(span.first, span.last = draft_.add());
  }
  draft_.link(tail, span.first);
  draft_.add_statement(lines_of(statement.line), span.first, span.last, targets.repeats ? span.first : span.last);
  return span.last;
}

// What the body of a range-over-func loop defers runs when the function around the loop returns.
Draft::Node Eraser::adopt_defers(ir::FunctionId loop_body, Node tail) {
  const InstanceId body = analysis_.find_instance(loop_body, analysis_.instances()[instance_].context);
  if (body == alias::no_instance) {
    return tail;
  }
  const ir::Function& code = program_.functions[loop_body];
  for (ir::ValueId at = 0; at < std::ssize(code.values); ++at) {
    const ir::Value& value = code.values[at];
    if (const ir::FunctionId inner = ir::loop_body_of(program_, code, value); inner != ir::none) {
      tail = adopt_defers(inner, tail);
    } else if (ir::is_call(value, ir::CallMode::Defer)) {
      const Node again = draft_.add();
      const Node defer =
          draft_.add(postponed(Action::Defer, *analysis_.instances()[body].calls.at(at), statement_of(value)));
      draft_.link(tail, again);
      draft_.link(again, defer);
      draft_.link(defer, again);
      tail = again;
    }
  }
  return tail;
}

// The routines among the callees, and whether the call can do without them.
std::pair<ListId, bool> Eraser::routines_of(const Targets& targets) {
  std::vector<RoutineId> routines;
  for (const InstanceId callee : targets.callees) {
    if (calls_.matters(callee) || callee == Analysis::Initializers) {
      routines.push_back(routine_ids_[callee]);
    }
  }
  const bool optional =
      targets.optional || routines.size() < targets.callees.size() || (routines.empty() && targets.effects.empty());
  return {tables_.shared_list(std::move(routines)), optional};
}

Eraser::Span Eraser::expand(const Targets& targets, Point statement) {
  const auto [routines, optional] = routines_of(targets);
  const Node first = draft_.add();
  for (const alias::Effect& effect : targets.effects) {
    Point point = statement;
    point.action = effect.action;
    point.indirect = effect.indirect;
    point.targets = tables_.objects(effect.objects);
    draft_.add(point);
  }
  if (routines != 0) {
    draft_.add({.action = Action::Call, .optional = optional, .line = statement.line, .targets = routines});
  }
  const Node last = draft_.add();
  for (Node way = first + 1; way < last; ++way) {
    draft_.link(first, way);
    draft_.link(way, targets.repeats ? first : last);
  }
  if (targets.repeats || (optional && routines == 0)) {
    draft_.link(first, last);
  }
  return {first, last};
}

Point Eraser::postponed(Action action, const Targets& targets, Point statement) {
  const auto [routines, optional] = routines_of(targets);
  Point point{
      .action = action, .optional = optional, .line = statement.line, .targets = routines, .pair = statement.pair};
  point.recovers = action == Action::Defer && calls_.may_recover(targets);
  if (!targets.effects.empty() || (targets.repeats && routines != 0)) {
    point.targets = tables_.shared_list({static_cast<RoutineId>(model_.routines.size())});
    model_.routines.push_back({.function = model_.routines[routine_ids_[instance_]].function, .frameless = true});
    thunks_.push_back({&targets, statement, lines_of(statement.line)});
  }
  return action == Action::Defer && point.targets == 0 && !point.recovers ? Point{} : point;
}

// SSA follows a select with a chain of tests on the chosen index. Returns the block that `chosen` leads to, or no_id.
Draft::Node Eraser::dispatch(ir::ValueId select, const ir::Block& block, std::int64_t chosen) const {
  const std::vector<ir::Value>& values = function().values;
  Node target = no_id;
  for (const ir::Block* at = &block;; at = &function().blocks[target]) {
    const ir::Value& branch = values[at->end - 1];
    const auto between = std::span(values).subspan(0, at->end).subspan(at == &block ? select + 1 : at->first);
    if (branch.op != Op::If || std::ranges::any_of(between, [](const ir::Value& value) {
          return value.op != Op::Extract && value.op != Op::BinOp && value.op != Op::If;
        })) {
      return target;
    }
    const auto test = ir::as_if<ir::BinOp>(values[as<ir::If>(branch).condition]);
    if (!test || test->op != ir::Operator::Equal) {
      return target;
    }
    const auto index = ir::as_if<ir::Extract>(values[test->x]);
    if (!index || index->tuple != select || index->index != 0) {
      return target;
    }
    if (ir::integer_constant(values[test->y]) == chosen) {
      return at->next[0];
    }
    target = at->next[1];
    if (&function().blocks[target] == &block) {
      return target;  // An empty last case, in a loop that holds only the select.
    }
  }
}

Draft::Node Eraser::erase_select(ir::ValueId at, const ir::Block& block, Node tail) {
  const ir::Value& value = function().values[at];
  const auto choice = as<ir::Select>(value);
  if (!choice.blocks && choice.cases.empty()) {
    return tail;
  }
  const Node select = draft_.add({.action = Action::Select, .has_default = !choice.blocks, .line = value.line});
  const Node rest = draft_.add();
  const auto go_on = [&](Node from, std::int64_t chosen) {
    const Node target = dispatch(at, block, chosen);
    draft_.link(from, target == no_id ? rest : target);
  };
  draft_.link(tail, select);
  draft_.add_statement(lines_of(value.line), select, select + 1);
  for (std::int64_t index = 0; const ir::SelectCase& each : choice.cases) {
    const Node option = draft_.add({.action = each.sends ? Action::Send : Action::Receive,
                                    .is_case = true,
                                    .line = each.line,
                                    .targets = tables_.objects(analysis_.node(instance_, each.channel)),
                                    .subject = tables_.text(each.subject)});
    draft_.link(select, option);
    go_on(option, index++);
  }
  if (!choice.blocks) {
    go_on(select, -1);
  }
  if (choice.cases.size() == 1) {
    draft_.add_statement(lines_of(choice.cases[0].line), select, select + 1);  // It compiles to a call on this line.
  }
  return rest;
}

// Puts before each return the calls that may have been deferred on the way to it, the latest first. Once a defer is in
// a loop there is no order, and any may run any number of times.
void Eraser::run_defers() {
  struct Deferred {
    Point call;
    std::vector<bool> after;
    std::vector<bool> without;
  };
  std::vector<Deferred> defers;
  bool unordered = false;
  for (Node node = 0; node < draft_.size() && function().kind != ir::FunctionKind::LoopBody; ++node) {
    if (Point call = draft_.point(node); call.action == Action::Defer && call.targets != 0) {
      call.action = Action::Call;
      call.recovers = false;
      call.pair = 0;
      defers.push_back({call, draft_.reachable(node), draft_.reachable(0, node)});
      unordered = unordered || defers.back().after[node];
    }
  }
  std::ranges::stable_sort(defers, {}, [](const Deferred& defer) { return std::ranges::count(defer.after, true); });
  const Node exit = draft_.add({.action = Action::Return});
  std::map<std::vector<std::uint8_t>, Span> chains;
  for (const auto& [tail, line] : returns_) {
    enum : std::uint8_t { Never, Maybe, Always };
    std::vector<std::uint8_t> pending;
    pending.reserve(defers.size());
    for (const Deferred& defer : defers) {
      pending.push_back(!defer.after[tail] ? Never : defer.without[tail] ? Maybe : Always);
    }
    const auto [chain, added] = chains.try_emplace(pending);
    if (added) {
      Node last = chain->second.first = draft_.add();
      for (std::size_t index = 0; index < defers.size(); ++index) {
        if (pending[index] != Never) {
          Point call = defers[index].call;
          call.optional = call.optional || pending[index] == Maybe;
          const Node node = draft_.add(call);
          draft_.link(last, node);
          unordered ? draft_.link(node, last) : static_cast<void>(last = node);
        }
      }
      draft_.link(last, exit);
      chain->second.last = draft_.size();
    }
    draft_.link(tail, chain->second.first);
    if (line != 0) {
      draft_.add_statement(lines_of(line), chain->second.first, chain->second.last, chain->second.first);
    }
  }
}

}  // namespace chanwatch::inference
