// The search over paths, and the code's control flow.
#include "static/futures/executor.hpp"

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

Executor::Executor(const Subject& subject, Changes& changes, Premises premises)
    : program_(subject.program),
      spec_(subject.spec),
      ties_(subject.ties),
      tie_(subject.tie),
      surroundings_(subject.surroundings),
      logic_(spec_),
      memory_(program_, spec_, logic_, changes),
      follower_(spec_, logic_, memory_),
      position_(tie_.position),
      result_{.tie = &tie_, .premises = premises} {
  for (FutureId id = 0; id < spec_.futures.size(); ++id) {
    const Future& future = spec_.futures[id];
    for (NodeId node = 0; node < future.nodes.size(); ++node) {
      const bool repeats = future.nodes[node].op == Op::Loop || future.nodes[node].op == Op::Call;
      has_silent_future_loop_ |=
          repeats && !futures::may_act(spec_, future, node) && !is_only_for_assertions(future, node);
    }
  }
}

Conformance Executor::prove() {
  cuts_.emplace(program_, spec_, logic_, memory_, follower_);
  return explore(questions_of_a_proof);
}

Conformance Executor::search() { return explore(questions_of_a_search); }

Conformance Executor::explore(std::size_t questions) {
  logic_.allow(questions);
  steps_left_ = most_steps;
  try {
    try {
      start();
    } catch (const Obstacle& obstacle) {
      doubt(position_, obstacle.reason);
    }
    for (;;) {
      if (!work_.empty()) {
        Path path = std::move(work_.front());
        work_.pop_front();
        follow(std::move(path));
      } else if (std::optional<Path> general = cuts_ ? cuts_->next() : std::nullopt) {
        follow(std::move(*general));
      } else {
        result_.verdict = cuts_ ? checker::Verdict::Holds : checker::Verdict::Unknown;
        result_.needs_assertions = follower_.has_assumed();
        return result_;
      }
    }
  } catch (const Logic::Exhausted&) {
    if (cuts_) {
      result_.position = position_;
      result_.reason = "the proof takes too much work: there are too many paths, or the arithmetic is too hard";
    }
    return result_;
  } catch (const z3::exception& failure) {
    result_.position = position_;
    result_.reason = std::string("the solver failed: ") + failure.msg();
    return result_;
  } catch (const Concluded&) {
    return result_;
  }
}

void Executor::start() {
  const ir::Function& function = program_.functions[tie_.function];
  Path path{.last_made_group = logic_.number(0), .last_declared_group = logic_.number(0)};
  Frame frame{.function = tie_.function, .next = function.blocks[0].first, .line = function.line};
  const auto name_of = [&](ir::ValueId id) {
    return function.values[id].texts.empty() ? "" : function.values[id].texts[0];
  };
  // Any other function gets its arguments from one that has a future.
  const bool is_exposed = tie_.future == spec_.main && surroundings_.may_interfere_with(tie_.function);
  const Memory::Source source{.state = is_exposed ? Object::State::Wild : Object::State::Shared,
                              .has_future = tie_.future != spec_.main};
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
  const Memory::View given = memory_.arguments(path, tie_, roots);
  arguments_ = given.terms;
  Unseen unseen{memory_.types, logic_, path, symbols_in(arguments_)};
  for (auto& [id, root] : path.frames[0].values) {
    unseen.mark(root, name_of(id));
  }
  path.facts.insert(path.facts.end(), given.needs.begin(), given.needs.end());
  for (std::size_t i = 0; i < arguments_.size() && result_.premises.natural; ++i) {
    const Leaf& leaf = spec_.futures[tie_.future].slots[i];
    if (leaf.sort == Sort::Int && !leaf.is_array) {
      path.facts.push_back(arguments_[i] >= 0);
    }
  }
  path.future.push_back(follower_.enter(path, tie_.future, arguments_));
  if (!logic_.may(path, logic_.always(true))) {
    throw Obstacle{"its comment gives the future a negative number"};
  }
  resume(follower_.settle(std::move(path)));
}

void Executor::resume(std::vector<Path> paths) { std::ranges::move(paths, std::front_inserter(work_)); }

void Executor::follow(Path path) {
  try {
    while (step(path)) {
    }
  } catch (const Obstacle& obstacle) {
    doubt(position_, obstacle.reason);
  } catch (const PathEnded&) {
    return;
  }
}

// False if the path has ended, or has been handed on.
bool Executor::step(Path& path) {
  if (steps_left_ == 0) {
    throw Logic::Exhausted{};
  }
  --steps_left_;
  Frame& frame = path.frames.back();
  const ir::ValueId id = frame.next++;
  const ir::Value& value = function_of(path).values[id];
  if (value.op == ir::Op::RunDefers && !frame.deferred.empty()) {
    Frame::Deferred last = std::move(frame.deferred.back());
    frame.deferred.pop_back();
    frame.next = id;
    const ir::Value& deferred = function_of(path).values[last.call];
    frame.line = deferred.line;
    position_ = stack_of(path)[0];
    return call(path, deferred, std::move(last.operands), ir::none);
  }
  // A return at the closing brace has no line.
  frame.line = value.line != 0 ? value.line : value.op == ir::Op::Return ? function_of(path).line : frame.line;
  position_ = stack_of(path)[0];
  std::vector<Datum> operands;
  for (const ir::ValueId each : value.operands) {
    operands.push_back(operand(path, each));
  }
  if (value.is_call()) {
    if (value.mode() != ir::CallMode::Defer) {
      return call(path, value, std::move(operands), value.mode() == ir::CallMode::Go ? ir::none : id);
    }
    frame.deferred.push_back({id, std::move(operands)});
    return true;
  }
  switch (value.op) {
    case ir::Op::RunDefers:
      return true;
    case ir::Op::Jump:
      return jump(path, 0);
    case ir::Op::If:
      path.turn = path.turn.line == 0 ? position_ : path.turn;
      return branch(path, is_true(memory_.term_of(operands[0])));
    case ir::Op::Return:
      return give_back(path, std::move(operands));
    case ir::Op::Panic:
      require(path, logic_.always(false), "panics");
      return false;
    case ir::Op::MakeChan:
      make_channel(path, id, operands[0]);
      return false;
    case ir::Op::Send:
    case ir::Op::Receive:
    case ir::Op::Select:
      return communicate(path, id, operands);
    default:
      frame.values[id] = evaluate(path, value, operands);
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
  const ir::Function& function = function_of(path);
  Frame& frame = path.frames.back();
  const std::int32_t from = std::exchange(frame.block, function.blocks[frame.block].next[way]);
  std::map<ir::ValueId, Datum> merged;
  for (frame.next = function.blocks[frame.block].first; function.values[frame.next].op == ir::Op::Phi; ++frame.next) {
    const ir::Value& phi = function.values[frame.next];
    merged[frame.next] = operand(path, phi.operands[std::ranges::find(phi.numbers, from) - phi.numbers.begin()]);
  }
  merged.merge(frame.values);
  frame.values.swap(merged);
  const termination::Loop* loop = nests_.try_emplace(frame.function, function).first->second.headed_by(frame.block);
  if (loop != nullptr) {
    reach_header(std::move(path), *loop, std::ranges::count(loop->latches, from) != 0);
  }
  return loop == nullptr;
}

// The future's silent steps may be taken at any time, so this is only a guess at what makes the invariants simple: a
// loop of the future that is like the code's makes one round for each of the code's.
void Executor::reach_header(Path path, const termination::Loop& loop, bool repeats) {
  const std::pair header(path.frames.back().function, loop.header);
  if (!path.quiet_loops.insert(header).second && repeats) {
    silent_loops_.insert(header);
  }
  const bool acts = may_act(header.first, &loop.blocks);
  const auto is_alike = [&](const Path& each) {
    return follower_.waits_at_loop(each) &&
           futures::may_act(spec_, spec_.futures[each.future.back().future], each.future.back().at) == acts;
  };
  const bool keeps_step = path.is_paired && (acts || has_silent_future_loop_);
  for (Path& next : keeps_step ? follower_.settle(std::move(path), true) : std::vector{std::move(path)}) {
    next.is_paired = is_alike(next) || (next.is_paired && !keeps_step);
    if (cuts_) {
      cuts_->arrive(std::move(next));
    } else if (next.conditions.size() + next.steps.size() < longest_run) {
      work_.push_back(std::move(next));
    }
  }
}

// Of these blocks, or with none of the whole function.
bool Executor::may_act(ir::FunctionId id, const std::vector<std::int32_t>* blocks) {
  if (blocks == nullptr && !acting_functions_.emplace(id, false).second) {
    return acting_functions_[id];
  }
  const ir::Function& function = program_.functions[id];
  const auto acts = [&](const ir::Value& value) {
    if (value.op != ir::Op::Call || value.mode() == ir::CallMode::Go) {
      return value.op == ir::Op::Send || value.op == ir::Op::Receive || value.op == ir::Op::Select ||
             value.op == ir::Op::MakeChan || value.op == ir::Op::Call ||
             (value.op == ir::Op::Builtin && value.texts[0] == "close");
    }
    const ir::Value* callee = &function.values[value.operands[0]];
    callee = callee->op == ir::Op::MakeClosure ? &function.values[callee->operands[0]] : callee;
    return callee->op == ir::Op::Function && may_act(callee->numbers[0], nullptr);
  };
  if (function.name.starts_with("sync.")) {
    return acting_functions_[id] = function.name.starts_with("sync.(*WaitGroup)");
  }
  bool found = false;
  for (std::int32_t index = 0; const ir::Block& block : function.blocks) {
    if (blocks == nullptr || std::ranges::binary_search(*blocks, index)) {
      found = found || std::any_of(function.values.begin() + block.first, function.values.begin() + block.end, acts);
    }
    ++index;
  }
  if (blocks == nullptr) {
    acting_functions_[id] = found;
  }
  return found;
}

}  // namespace chanwatch::futures
