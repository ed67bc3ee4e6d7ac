#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <functional>

#include "static/ltl/program/running/interpreter.hpp"
#include "static/ltl/program/running/moves.hpp"

namespace chanwatch::data {

// Changes a state by one move. It remembers where each reply takes a goroutine, so that the interpreter seldom runs.
class Executor {
 public:
  Executor(const Model& model, State& state);

  void perform(const Move& move);

  Slots moved = 0;  // Each goroutine that is started is added.
  std::function<void(const Move&)> before_each;

 private:
  struct Resumption {
    const Local* local = nullptr;
    std::array<Word, 3> reply{};

    bool operator==(const Resumption&) const = default;
  };
  struct ResumptionHash {
    std::size_t operator()(const Resumption& resumption) const;
  };
  struct Continuation {
    const Local* local = nullptr;
    bool drops_reference = false;  // Of some object.
    bool is_known = false;
  };
  void access_memory(const Move& move, const Local& local);
  void communicate(const Move& move, const Local& local);
  void receive_from_buffer(std::uint8_t slot, std::int32_t way);
  void spawn(const Move& move, const Local& local);
  void write(Word pointer, std::span<const Word> words);
  Continuation continuation_of(const Local& local, std::span<const Word> reply);
  void resume(std::uint8_t slot, const Local& local, std::span<const Word> reply);
  void resume(std::uint8_t slot, const Local& local, Word reply);

  const Model& model_;
  State& state_;
  Interpreter interpreter_;
  absl::flat_hash_map<Resumption, Continuation, ResumptionHash> continuations_;
  std::vector<std::array<Continuation, 4>> usual_continuations_;  // By Local, for the smallest replies of one word.
  std::vector<Word> reply_;
  bool may_have_garbage_ = false;
};

}  // namespace chanwatch::data
