#pragma once

#include <array>

#include "static/ltl/program/running/interpreter.hpp"
#include "static/ltl/program/model.hpp"
#include "static/ltl/program/running/state.hpp"

namespace chanwatch::data {

using Slots = std::uint64_t;  // A set of goroutines.
inline constexpr std::uint32_t most_goroutines = 64;

// One request of one goroutine, or the meeting of two on a channel.
struct Move {
  static constexpr std::uint8_t nobody = 0xff;

  std::uint8_t slot = 0;
  std::uint8_t partner = nobody;  // The receiver.
  std::int32_t way = 0;           // Which case, which value of a range, or whom a signal wakes.
  std::int32_t partner_way = 0;
  bool is_buffered = false;  // Each of the two could also go through the buffer, one after the other.

  Slots movers() const { return Slots{1} << slot | (partner == nobody ? 0 : Slots{1} << partner); }
  bool needs_both() const { return partner != nobody && !is_buffered; }
  bool operator==(const Move&) const = default;
};

// Where the model cannot follow the program.
struct Loss {
  std::string reason;
  Site site;
};

struct Reduction {
  bool partial_order = false;
  bool keeps_fairness = false;
};

// The successors of a state. They come in the same order each time, so a search stores no labels on its edges.
//
// Partial-order reduction is in two phases, after Nalumasu and Gopalakrishnan (2002). After a move, its goroutines go
// on for as long as their next move is the only one that they have, cannot change an atom, and commutes with all that
// any other goroutine may still do. Only where that ends is a state stored, and there every move is tried, so no cycle
// can put a move off for ever.
class Stepper {
 public:
  Stepper(const Model& model, Reduction reduction);

  // The states in which main begins: one for each choice of the inputs. It sets `loss` if some are missing.
  std::vector<std::vector<std::uint8_t>> initial_states(const std::function<bool()>& must_stop);

  // The bytes must outlast its use.
  void open(Bytes packed);
  void survey();  // Finds the moves of `state`, as open does.

  // Leaves the successor in `state`.
  void take(const Move& move);

  State state;
  std::vector<Move> moves;
  Slots able = 0;  // Those that can move with no partner.
  bool may_race = false;
  std::optional<Loss> loss;                      // Some move is missing.
  std::function<void(const Move&)> before_each;  // Is also told of the moves that the reduction adds.

 private:
  struct Question {
    const Local* local = nullptr;
    std::array<Word, 3> reply{};

    bool operator==(const Question&) const = default;
  };
  struct QuestionHash {
    std::size_t operator()(const Question& question) const;
  };
  struct Answer {
    const Local* local = nullptr;
    bool lets_go = false;  // Of some object.
    bool is_known = false;
  };
  struct Offer {
    Word channel = 0;
    std::uint8_t slot = 0;
    std::int32_t way = 0;
    bool sends = false;
    bool polls = false;
    bool is_parked = false;
    bool is_buffered = false;
  };

  // stepper_survey.cpp.
  void add_moves(std::uint8_t slot, const Local& local);
  void add_channel_moves(std::uint8_t slot, const Local& local);
  void add_buffered_offers(std::uint8_t slot, const Local& local);
  void add_meetings();
  void add_tears(Slots slots);
  bool is_ready(const Local& local, const Case& way) const;
  bool is_blocked(std::uint8_t slot, const Local& local) const;
  const char* limit_met_by(const Local& local) const;

  // stepper.cpp.
  void perform(const Move& move);
  void access_memory(const Move& move, const Local& local);
  void communicate(const Move& move, const Local& local);
  void receive_from_buffer(std::uint8_t slot, std::int32_t way);
  void spawn(const Move& move, const Local& local);
  void write(Word pointer, std::span<const Word> words);
  Answer ask(const Local& local, std::span<const Word> reply);
  void answer(std::uint8_t slot, const Local& local, std::span<const Word> reply);
  void answer(std::uint8_t slot, const Local& local, Word reply);

  // stepper_reduction.cpp.
  void go_on_unseen(std::uint8_t slot);
  bool is_unseen(std::uint8_t slot, const Local& local);

  const Model& model_;
  const Reduction reduction_;
  Interpreter interpreter_;
  absl::flat_hash_map<Question, Answer, QuestionHash> answers_;
  std::vector<std::array<Answer, 4>> usual_answers_;  // By Local, for the smallest replies of one word.
  std::vector<Offer> offers_;
  std::vector<Word> reply_;
  std::vector<Word> earlier_;
  Footprint contended_;  // What lies ahead of at least two goroutines.
  Slots moved_ = 0;
  bool may_have_garbage_ = false;
};

}  // namespace chanwatch::data
