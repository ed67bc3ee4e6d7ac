#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <bit>
#include <deque>
#include <map>
#include <mutex>

#include "static/checker/shape.hpp"

namespace chanwatch::checker {

// The automata of a system's goroutines, compiled into tables as a search first needs each entry. Threads share it, and
// take a lock only to add an entry.
class Tables {
 public:
  struct Settings {
    bool erase_silent = false;      // End a goroutine once it can no longer communicate.
    LoopId endless_loop = no_loop;  // At a free test of this loop, a goroutine may resolve never to leave it so.
  };

  Tables(const System& system, const Usage& usage, Settings settings)
      : system_(system), usage_(usage), settings_(settings), interpreter_(system, usage) {}

  const Edge& start();

  // Where an offer leads with these results. A phase other than zero stays at the step, and `first` is the ticket.
  const Edge& edge(const Shape& shape, std::uint32_t way, Value first, Value second, std::uint8_t phase) {
    const Edge* known = find_edge(shape.offers[way], first, second, phase);
    return known != nullptr ? *known : compile_edge(shape, way, first, second, phase);
  }
  const Edge& child(const Shape& shape);

  // The operations that a run of choices can lead to. A goroutine that can reach none has one edge, to itself.
  const std::vector<Edge>& outcomes(const Shape& shape);

  const Shape& object(std::span<const Value> key);

  const Shape& shape(std::uint32_t id) const {
    const auto [block, offset] = place_of(id);
    return *directory_[block][offset];
  }
  Stack stack_of(const Shape& shape) const { return interpreter_.decode(shape.words()); }

  // These two must not be called while threads search.
  const std::map<LoopId, StepRef>& freely_tested_loops() const { return loops_; }
  std::size_t bytes() const { return bytes_; }

 private:
  class ChoiceClosure;

  static const Edge* find_edge(const Offer& offer, Value first, Value second, std::uint8_t phase) {
    const Edge* edge = offer.edges.load(std::memory_order_acquire);
    while (edge != nullptr && (edge->first != first || edge->second != second || edge->phase != phase)) {
      edge = edge->sibling;
    }
    return edge;
  }

  // The directory's blocks double in size and never move.
  static constexpr std::uint32_t first_block = 256;
  static std::pair<std::uint32_t, std::uint32_t> place_of(std::uint32_t id) {
    const std::uint32_t block = std::bit_width(id / first_block + 1) - 1;
    return {block, id - first_block * ((1U << block) - 1)};
  }

  const Edge& compile_edge(const Shape& shape, std::uint32_t way, Value first, Value second, std::uint8_t phase);
  Edge& run_to_edge(Stack stack);
  Edge edge_to(const Stack& stack, Stop stop);
  std::pair<Shape*, bool> intern(std::span<const Value> key);
  void describe(Shape& shape, Stop stop);

  const System& system_;
  const Usage& usage_;
  Settings settings_;
  Interpreter interpreter_;

  std::mutex mutex_;
  std::deque<Shape> shapes_;
  std::deque<Edge> edges_;
  std::deque<std::vector<Edge>> outcomes_;
  absl::flat_hash_map<absl::Span<const Value>, Shape*> by_key_;
  std::array<std::vector<const Shape*>, 24> directory_;
  std::map<LoopId, StepRef> loops_;
  std::size_t bytes_ = 0;
};

}  // namespace chanwatch::checker
