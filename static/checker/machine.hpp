#pragma once

#include <optional>

#include "static/checker/checker.hpp"
#include "static/checker/control.hpp"
#include "static/checker/move_finder.hpp"

namespace chanwatch::checker {

// Why a goroutine is followed no further.
struct Cutoff {
  Limit limit = Limit::None;
  StepRef at;
  const char* reason = nullptr;  // If null, the step's note.
};

// What a move did besides changing the state.
struct Effect {
  std::optional<FailureKind> fault;
  Cutoff cutoff;
};

// Carries out moves: the semantics of every primitive. Each thread has its own.
class Machine {
 public:
  struct Settings {
    std::uint32_t goroutine_limit = most_goroutines;
    std::uint32_t k = 0;  // If not zero, each step that `control` finds repeated takes effect only so often.
  };

  Machine(const System& system, Tables& tables, const ControlFacts& control, Settings settings)
      : system_(system), tables_(tables), control_(control), settings_(settings) {}

  Effect start(State& state);

  // Goroutines and objects keep their places, and new ones come last.
  Effect apply(State& state, Move move);

  // Whether the goroutine's next step counts towards k.
  bool is_tallied(const Shape& shape) const {
    return settings_.k != 0 && !shape.chooses && control_.repeated.contains(shape.at);
  }

 private:
  Value operand(std::size_t index) const { return state_->bind(node_, offer_->operands[index]); }
  void finish(Value first = 0, Value second = 0, Phase phase = Arriving);
  void finish(std::uint8_t goroutine, std::uint32_t way, Value first, Value second, Phase phase);
  Node follow(Node from, const Edge& edge, Value yielded);
  void halt(std::uint8_t flag);
  void fail(FailureKind kind);
  void cut_off(Limit limit, const char* reason);
  void refuse(Value target);
  bool exceeds_k();

  Values read(Value object) const;
  void write(Value object, Kind kind, std::span<const Value> words);
  void set(Value object, std::size_t index, Value value);
  Value create(Kind kind, std::span<const Value> words);

  void spawn();
  void make();
  void on_channel(Value channel);
  void on_context(Value context);
  void on_timer(Value timer);
  void on_record(Value record);
  void on_mutex(Op op, Value mutex);
  void on_wait_group(Value group);
  void on_cond(Value cond);
  void on_once(Value once);
  void cond_wait();

  const System& system_;
  Tables& tables_;
  const ControlFacts& control_;
  Settings settings_;
  absl::flat_hash_map<absl::Span<const Value>, const Shape*> known_objects_;  // Spares the lock of the tables.

  // The move in hand.
  State* state_ = nullptr;
  Move move_;
  Node node_;
  const Offer* offer_ = nullptr;
  Effect effect_;
};

}  // namespace chanwatch::checker
