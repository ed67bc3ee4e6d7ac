#include "static/checker/tables.hpp"

#include <algorithm>
#include <optional>

#include "base/components.hpp"
#include "static/checker/flow.hpp"

namespace chanwatch::checker {
namespace {

constexpr std::size_t most_choices_merged = 256;

bool is_choice(Stop stop) { return stop == Stop::Choice || stop == Stop::Pause; }

}  // namespace

// Follows one goroutine's choices to the operations that they lead to, so that the search takes them in one step.
class Tables::ChoiceClosure {
 public:
  ChoiceClosure(Tables& tables, const Shape& shape) : tables_(tables) {
    add(tables.stack_of(shape), shape.word(shape.words().size() - 1) != 0 ? Stop::Pause : Stop::Choice, 0, {});
    for (std::uint32_t next = 0; next < points_.size(); ++next) {
      if (is_choice(points_[next].stop) && next < most_choices_merged) {
        expand(next);
      } else {
        ends_.push_back(next);
      }
    }
  }

  std::vector<Edge> edges() {
    const std::vector<bool> leads_out = reached_from(points_, ends_, &Point::predecessors);
    // All ways of spinning for ever look alike from outside, so one stands for them.
    if (const auto spins = std::find(leads_out.begin(), leads_out.end(), false); spins != leads_out.end()) {
      ends_.push_back(spins - leads_out.begin());
    }
    std::vector<Edge> edges;
    for (const std::uint32_t end : ends_) {
      Edge& edge = edges.emplace_back(tables_.edge_to(points_[end].stack, points_[end].stop));
      for (std::uint32_t point = end; point != 0; point = points_[point].predecessors[0]) {
        if (points_[point].choice) {
          edge.choices.push_back(*points_[point].choice);
        }
      }
      std::ranges::reverse(edge.choices);
    }
    return edges;
  }

 private:
  struct Point {
    Stack stack;
    Stop stop;
    std::optional<ChoiceMade> choice;  // That led here from the first predecessor.
    std::vector<std::uint32_t> predecessors;
  };

  void add(Stack stack, Stop stop, std::uint32_t from, std::optional<ChoiceMade> choice) {
    Interpreter::Image image = tables_.interpreter_.encode(stack);
    if (tables_.settings_.erase_silent && !image.communicates) {
      stop = Stop::End;
    }
    image.words.push_back(static_cast<Value>(stop));
    const auto [entry, is_new] = seen_.try_emplace(std::move(image.words), points_.size());
    if (is_new) {
      points_.push_back({std::move(stack), stop, choice, {}});
    }
    points_[entry->second].predecessors.push_back(from);
  }

  void follow(std::uint32_t from, std::optional<ChoiceMade> choice, bool resolves_to_stay) {
    Stack stack = points_[from].stack;
    stack.never_leaves_loop |= resolves_to_stay;
    if (choice) {
      tables_.interpreter_.finish(stack, choice->way);
    }
    const Stop stop = tables_.interpreter_.run(stack);
    add(std::move(stack), stop, from, choice);
  }

  void expand(std::uint32_t point) {
    if (points_[point].stop == Stop::Pause) {
      follow(point, std::nullopt, false);
      return;
    }
    const StepRef at = points_[point].stack.frames.back().at;
    const Step& step = step_at(tables_.system_, at);
    const auto leaves = [&](std::uint32_t way) { return way < 32 && (step.exits >> way & 1) != 0; };
    const bool tests_loop =
        step.loop != no_loop && static_cast<std::size_t>(std::popcount(step.exits)) < step.next.size();
    if (tests_loop) {
      StepRef& first = tables_.loops_.try_emplace(step.loop, at).first->second;
      first = std::min(first, at);
    }
    const bool endless = tests_loop && step.loop == tables_.settings_.endless_loop;
    for (std::uint32_t way = 0; way < step.next.size(); ++way) {
      if (!endless || !points_[point].stack.never_leaves_loop) {
        follow(point, ChoiceMade{at, way}, false);
      }
      if (endless && !leaves(way)) {
        follow(point, ChoiceMade{at, way}, true);
      }
    }
  }

  Tables& tables_;
  std::vector<Point> points_;
  std::vector<std::uint32_t> ends_;
  absl::flat_hash_map<std::vector<Value>, std::uint32_t> seen_;
};

const Edge& Tables::start() {
  const std::lock_guard lock(mutex_);
  return run_to_edge({.frames = {interpreter_.enter(system_.entry, {})}, .is_main = true});
}

const Edge& Tables::compile_edge(const Shape& shape, std::uint32_t way, Value first, Value second, std::uint8_t phase) {
  const std::lock_guard lock(mutex_);
  const Offer& offer = shape.offers[way];
  if (const Edge* raced = find_edge(offer, first, second, phase)) {
    return *raced;
  }
  Stack stack = stack_of(shape);
  if (phase == 0) {
    interpreter_.finish(stack, way, first, second);
  } else {
    stack.phase = phase;
    stack.ticket = first;
  }
  Edge& edge = run_to_edge(std::move(stack));
  edge.first = first;
  edge.second = second;
  edge.phase = phase;
  edge.sibling = offer.edges.load(std::memory_order_relaxed);
  offer.edges.store(&edge, std::memory_order_release);
  return edge;
}

const Edge& Tables::child(const Shape& shape) {
  if (shape.child.load(std::memory_order_acquire) == nullptr) {
    const std::lock_guard lock(mutex_);
    const Frame frame = interpreter_.enter(step_at(system_, shape.at).callee, shape.offers[0].operands);
    shape.child.store(&run_to_edge({.frames = {frame}}), std::memory_order_release);
  }
  return *shape.child.load(std::memory_order_acquire);
}

const std::vector<Edge>& Tables::outcomes(const Shape& shape) {
  if (shape.outcomes.load(std::memory_order_acquire) == nullptr) {
    const std::lock_guard lock(mutex_);
    const std::vector<Edge>& edges = outcomes_.emplace_back(ChoiceClosure(*this, shape).edges());
    for (const Edge& edge : edges) {
      bytes_ += sizeof(Edge) + edge.choices.capacity() * sizeof(ChoiceMade);
    }
    shape.outcomes.store(&edges, std::memory_order_release);
  }
  return *shape.outcomes.load(std::memory_order_acquire);
}

const Shape& Tables::object(std::span<const Value> key) {
  const std::lock_guard lock(mutex_);
  const auto [shape, is_new] = intern(key);
  if (is_new) {
    shape->slots = std::ranges::count_if(key, is_reference);
  }
  return *shape;
}

Edge& Tables::run_to_edge(Stack stack) {
  const Stop stop = interpreter_.run(stack);
  bytes_ += sizeof(Edge);
  return edges_.emplace_back(edge_to(stack, stop));
}

Edge Tables::edge_to(const Stack& stack, Stop stop) {
  Edge edge{.stop = stop, .at = stack.frames.empty() ? StepRef{} : stack.frames.back().at};
  if (stop != Stop::Operation && !is_choice(stop)) {
    return edge;
  }
  Interpreter::Image image = interpreter_.encode(stack);
  if (settings_.erase_silent && !image.communicates) {
    return {};
  }
  std::vector<Use> uses;
  std::vector<Value> key{static_cast<Value>(Kind::Goroutine)};
  for (std::size_t i = 0; i < image.words.size(); ++i) {
    Value word = image.words[i];
    if (is_reference(word)) {
      const std::size_t slot = std::ranges::find(edge.sources, index_of(word)) - edge.sources.begin();
      if (slot == edge.sources.size()) {
        edge.sources.push_back(index_of(word));
        uses.emplace_back();
      }
      uses[slot] |= image.uses[i];
      word = reference(slot);
    } else if (word == shared_value) {
      image.shared |= image.uses[i];
    }
    key.push_back(word);
  }
  key.push_back(stop == Stop::Pause);
  const auto [shape, is_new] = intern(key);
  if (is_new) {
    shape->slots = uses.size();
    shape->uses = std::move(uses);
    shape->shared = image.shared;
    describe(*shape, stop);
  }
  edge.to = shape;
  return edge;
}

std::pair<Shape*, bool> Tables::intern(std::span<const Value> key) {
  if (const auto known = by_key_.find(absl::MakeConstSpan(key)); known != by_key_.end()) {
    return {known->second, false};
  }
  Shape& shape = shapes_.emplace_back();
  shape.id = shapes_.size() - 1;
  shape.kind = static_cast<Kind>(key[0]);
  shape.key.assign(key.begin(), key.end());
  shape.hash = key.size();
  for (const Value word : key) {
    shape.hash = mix(shape.hash, word);
  }
  const auto [block, offset] = place_of(shape.id);
  if (offset == 0) {
    directory_[block].resize(std::size_t{first_block} << block);
  }
  directory_[block][offset] = &shape;
  by_key_.emplace(shape.key, &shape);
  constexpr std::size_t index_bytes = 96;
  bytes_ += sizeof(Shape) + key.size_bytes() + index_bytes;
  return {&shape, true};
}

void Tables::describe(Shape& shape, Stop stop) {
  const Stack stack = stack_of(shape);
  const Frame& frame = stack.frames.back();
  const Step& step = step_at(system_, frame.at);
  shape.at = frame.at;
  shape.phase = stack.phase;
  shape.is_main = stack.is_main;
  shape.may_rest = step.may_rest;
  shape.ticket = stack.ticket;
  shape.chooses = is_choice(stop);
  if (shape.chooses) {
    return;
  }
  shape.offers = std::vector<Offer>(step.op == Op::Select ? step.cases.size() : 1);
  bytes_ += shape.offers.size() * sizeof(Offer) + shape.slots * sizeof(Use);
  for (std::size_t way = 0; way < shape.offers.size(); ++way) {
    Offer& offer = shape.offers[way];
    const auto want = [&](StepId next, Local first, Local second) {
      const LiveUses& later = usage_.before({frame.at.procedure, next});
      offer.wants_first = !later.of(first).dead();
      offer.wants_second = !later.of(second).dead();
    };
    if (step.op == Op::Select) {
      static constexpr std::array ops{Op::Send, Op::Receive, Op::Move, Op::Select};
      const Case& option = step.cases[way];
      offer.op = ops[static_cast<std::size_t>(option.kind)];
      offer.operands = Interpreter::read(frame, std::array{option.channel, option.message});
      shape.polls |= option.kind == Case::Kind::Default;
      want(option.next, option.received, option.ok);
    } else {
      offer.op = step.op;
      offer.operands = Interpreter::read(frame, step.operands);
      want(step_after(step, frame.at.step), result_of(step, 0), result_of(step, 1));
    }
    if (offer.op != Op::Spawn && offer.operands.size() < 2) {
      offer.operands.resize(2);
    }
    if (offer.op == Op::Send && !usage_.messages_matter()) {
      offer.operands[1] = 0;
    }
  }
}

}  // namespace chanwatch::checker
