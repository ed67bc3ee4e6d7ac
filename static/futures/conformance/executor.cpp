#include "static/futures/conformance/executor.hpp"

#include <algorithm>
#include <utility>

namespace chanwatch::futures {
namespace {

constexpr std::size_t questions_of_a_proof = 30'000;
constexpr std::size_t questions_of_a_search = 2'500;
constexpr std::size_t most_steps = 300'000;
constexpr std::size_t longest_run = 200;  // In conditions and actions. The solver slows with each.

// Whoever starts the function may well give it only harmless values in the places that its future does not see, so no
// departure may rest on those.
struct Unseen {
  const GoTypes& types;
  Logic& logic;
  Path& path;
  std::vector<expr> seen;

  void mark(Datum& datum, const std::string& name) {
    for (expr& term : datum.terms) {
      const auto is_same = [&](const expr& symbol) { return z3::eq(symbol, term); };
      if (!term.is_numeral() && logic.doubt_in({term}).empty() && std::ranges::none_of(seen, is_same)) {
        const expr doubted = logic.fresh(term.is_array(), name + ", which its future is not given");
        path.facts.push_back(doubted == term);
        term = doubted;
      }
    }
    for (std::size_t i = 0; i < datum.parts.size(); ++i) {
      const bool is_field = datum.kind == Datum::Kind::Tuple;
      mark(datum.parts[i], is_field ? name + "." + types[datum.type].fields[i].name : name);
    }
    if (datum.object != no_object) {
      mark(path.heap[datum.object].content, name);
    }
  }
};

}  // namespace

Executor::Executor(const Subject& subject, Changes& changes, Premises premises, Goal goal)
    : context_(subject, changes, premises), obligations_(context_, goal == Goal::Proof) {
  if (goal == Goal::Proof) {
    cuts_.emplace(subject.program, subject.spec, logic_, memory_, context_.follower);
  }
  for (const Future& future : subject.spec.futures) {
    for (NodeId node = 0; node < future.nodes.size(); ++node) {
      const bool repeats = future.nodes[node].op == Op::Loop || future.nodes[node].op == Op::Call;
      has_silent_future_loop_ |=
          repeats && !futures::may_act(subject.spec, future, node) && !is_only_for_assertions(future, node);
    }
  }
}

Conformance Executor::run() {
  Conformance& result = context_.result;
  logic_.allow(cuts_ ? questions_of_a_proof : questions_of_a_search);
  try {
    try {
      start();
    } catch (const Unsupported& unsupported) {
      obligations_.doubt(unsupported.reason);
    }
    for (;;) {
      if (!work_.empty()) {
        Path path = std::move(work_.front());
        work_.pop_front();
        follow(std::move(path));
      } else if (std::optional<Path> general = cuts_ ? cuts_->next() : std::nullopt) {
        follow(std::move(*general));
      } else {
        result.verdict = cuts_ ? checker::Verdict::Holds : checker::Verdict::Unknown;
        result.needs_assertions = context_.follower.has_assumed();
        return result;
      }
    }
  } catch (const Logic::Exhausted&) {
    if (cuts_) {
      result.position = obligations_.position();
      result.reason = "the proof takes too much work: there are too many paths, or the arithmetic is too hard";
    }
    return result;
  } catch (const z3::exception& failure) {
    result.position = obligations_.position();
    result.reason = std::string("the solver failed: ") + failure.msg();
    return result;
  } catch (const Concluded&) {
    return result;
  }
}

void Executor::start() {
  const ir::Function& function = context_.program.functions[context_.tie.function];
  Path path{.last_made_group = logic_.number(0), .last_declared_group = logic_.number(0)};
  Frame frame{.function = context_.tie.function, .next = function.blocks[0].first, .line = function.line};
  const auto name_of = [&](ir::ValueId id) { return std::string(ir::as<ir::Named>(function.values[id]).name); };
  // Any other function gets its arguments from one that has a future.
  const bool is_exposed =
      context_.tie.future == context_.spec.main && context_.environment.may_interfere_with(context_.tie.function);
  const Memory::Source source{.state = is_exposed ? Object::State::Exposed : Object::State::Shared,
                              .has_future = context_.tie.future != context_.spec.main};
  std::vector<Datum> roots;
  for (ir::ValueId id = 0; id < function.params + function.captures; ++id) {
    Datum& root = roots.emplace_back(memory_.any(path, function.values[id].type, source));
    if (id >= function.params && root.kind == Datum::Kind::Pointer) {
      set(root.terms[0], logic_.number(1));
      path.heap[root.object].label = name_of(id);
    }
    frame.values[id] = root;
  }
  path.frames.push_back(std::move(frame));

  // Whoever starts the function has shown that these pointers are not nil.
  const View given = context_.viewer.arguments(path, context_.tie, roots);
  obligations_.set_arguments(given.terms);
  Unseen unseen{memory_.types, logic_, path, symbols_in(given.terms)};
  for (auto& [id, root] : path.frames[0].values) {
    unseen.mark(root, name_of(id));
  }
  path.facts.insert(path.facts.end(), given.needs.begin(), given.needs.end());
  for (std::size_t i = 0; i < given.terms.size() && context_.result.premises.natural; ++i) {
    const Leaf& leaf = context_.spec.futures[context_.tie.future].slots[i];
    if (leaf.sort == Sort::Int && !leaf.is_array) {
      path.facts.push_back(given.terms[i] >= 0);
    }
  }
  path.future.push_back(context_.follower.enter(path, context_.tie.future, given.terms));
  if (!logic_.may(path, logic_.always(true))) {
    throw Unsupported{"its comment gives the future a negative number"};
  }
  actions_.resume(context_.follower.settle(std::move(path)));
}

void Executor::follow(Path path) {
  try {
    while (step(path)) {
    }
  } catch (const Unsupported& unsupported) {
    obligations_.doubt(unsupported.reason);
  } catch (const PathEnded&) {
    return;
  }
}

// False if the path has ended, or has been handed on.
bool Executor::step(Path& path) {
  if (steps_taken_++ == most_steps) {
    throw Logic::Exhausted{};
  }
  Frame& frame = path.frames.back();
  const ir::ValueId id = frame.next++;
  const ir::Value& value = context_.function_of(path).values[id];
  if (value.op == ir::Op::RunDefers && !frame.deferred.empty()) {
    Invocation last = std::move(frame.deferred.back());
    frame.deferred.pop_back();
    frame.next = id;
    frame.line = context_.function_of(path).values[last.call].line;
    obligations_.locate(path);
    return calls_.call(path, std::move(last), ir::none);
  }
  // A return at the closing brace has no line.
  frame.line = value.line != 0 ? value.line : value.op == ir::Op::Return ? context_.function_of(path).line : frame.line;
  obligations_.locate(path);
  if (const auto call = ir::as_if<ir::AnyCall>(value)) {
    Invocation invocation{id, evaluator_.operand(path, call->callee), evaluator_.operands(path, call->arguments)};
    if (call->mode != ir::CallMode::Defer) {
      return calls_.call(path, std::move(invocation), call->mode == ir::CallMode::Go ? ir::none : id);
    }
    frame.deferred.push_back(std::move(invocation));
    return true;
  }
  switch (value.op) {
    case ir::Op::RunDefers:
      return true;
    case ir::Op::Jump:
      return jump(path, 0);
    case ir::Op::If:
      path.turn = path.turn.line == 0 ? obligations_.position() : path.turn;
      return branch(path, is_true(memory_.term_of(evaluator_.operand(path, ir::as<ir::If>(value).condition))));
    case ir::Op::Return:
      return calls_.return_from(path, evaluator_.operands(path, ir::as<ir::Return>(value).results));
    case ir::Op::Panic:
      obligations_.require(path, logic_.always(false), "panics");
      return false;
    case ir::Op::MakeChan:
      actions_.make_channel(path, id);
      return false;
    case ir::Op::Send:
    case ir::Op::Receive:
    case ir::Op::Select:
      return actions_.communicate(path, id);
    default:
      frame.values[id] = evaluator_.evaluate(path, id);
      return true;
  }
}

bool Executor::branch(Path& path, const expr& condition) {
  if (logic_.must(path, condition)) {
    return jump(path, 0);
  }
  if (logic_.may(path, condition)) {
    Path other = path;
    other.conditions.push_back(condition);
    if (jump(other, 0)) {
      work_.push_front(std::move(other));
    }
    path.conditions.push_back(!condition);
  }
  return jump(path, 1);
}

bool Executor::jump(Path& path, std::size_t way) {
  const ir::Function& function = context_.function_of(path);
  Frame& frame = path.frames.back();
  const std::int32_t from = std::exchange(frame.block, function.blocks[frame.block].next[way]);
  std::map<ir::ValueId, Datum> merged;
  for (frame.next = function.blocks[frame.block].first; function.values[frame.next].op == ir::Op::Phi; ++frame.next) {
    merged[frame.next] = evaluator_.operand(path, ir::as<ir::Phi>(function.values[frame.next]).from(from));
  }
  merged.merge(frame.values);
  frame.values.swap(merged);
  const ir::Loop* loop = context_.control_flow_of(path).headed_by(frame.block);
  if (loop != nullptr) {
    reach_header(std::move(path), *loop, std::ranges::count(loop->latches, from) != 0);
  }
  return loop == nullptr;
}

// The future's silent steps may be taken at any time, so this is only a guess at what makes the invariants simple: a
// loop of the future that is like the code's makes one round for each of the code's.
void Executor::reach_header(Path path, const ir::Loop& loop, bool repeats) {
  const ir::Function& function = context_.function_of(path);
  const std::pair header(path.frames.back().function, loop.header);
  if (!path.quiet_loops.insert(header).second && repeats) {
    silent_loops_.insert(header);
  }
  const bool acts =
      std::ranges::any_of(loop.blocks, [&](ir::BlockId block) { return may_act(function, function.blocks[block]); });
  const auto is_alike = [&](const Path& each) {
    return context_.follower.waits_at_loop(each) &&
           futures::may_act(context_.spec, context_.follower.future_of(each), each.future.back().at) == acts;
  };
  const bool keeps_step = path.is_paired && (acts || has_silent_future_loop_);
  for (Path& next : keeps_step ? context_.follower.settle(std::move(path), true) : std::vector{std::move(path)}) {
    next.is_paired = is_alike(next) || (next.is_paired && !keeps_step);
    if (cuts_) {
      cuts_->arrive(std::move(next));
    } else if (next.conditions.size() + next.steps.size() < longest_run) {
      work_.push_back(std::move(next));
    }
  }
}

bool Executor::may_act(ir::FunctionId id) {
  const auto [known, is_new] = acting_functions_.emplace(id, false);
  if (const ir::Function& function = context_.program.functions[id]; is_new) {
    const stdlib::Function library = stdlib::lookup(context_.program, function);
    known->second =
        library.package == stdlib::Package::Sync
            ? library.receiver == stdlib::Type::WaitGroup
            : std::ranges::any_of(function.blocks, [&](const ir::Block& block) { return may_act(function, block); });
  }
  return known->second;
}

bool Executor::may_act(const ir::Function& function, const ir::Block& block) {
  const auto acts = [&](const ir::Value& value) {
    if (value.op != ir::Op::Call || ir::is_call(value, ir::CallMode::Go)) {
      return value.op == ir::Op::Send || value.op == ir::Op::Receive || value.op == ir::Op::Select ||
             value.op == ir::Op::MakeChan || value.op == ir::Op::Call || ir::is_builtin(value, ir::BuiltinName::Close);
    }
    const ir::FunctionId callee = ir::static_callee(function, value);
    return callee != ir::none && may_act(callee);
  };
  return std::any_of(function.values.begin() + block.first, function.values.begin() + block.end, acts);
}

}  // namespace chanwatch::futures
