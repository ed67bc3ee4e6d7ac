#pragma once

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

// Whether the case can go with no partner. Its channel is not nil.
bool is_ready(const State& state, const Local& local, const Case& way);
bool is_blocked(const State& state, std::uint8_t slot, const Local& local);          // Of a request on memory.
const char* limit_met_by(const Code& code, const State& state, const Local& local);  // Null if there is none.

// The moves of a state. They come in the same order each time, so a search stores no labels on its edges.
class EnabledMoves {
 public:
  explicit EnabledMoves(const Model& model) : model_(model) {}

  void find(const State& state);

  std::vector<Move> moves;
  Slots able = 0;  // Those that can move with no partner.
  bool may_race = false;
  std::optional<Loss> loss;  // Some move is missing.
  Footprint contended;       // What lies ahead of at least two goroutines.

 private:
  struct Offer {
    Word channel = 0;
    std::uint8_t slot = 0;
    std::int32_t way = 0;
    bool sends = false;
    bool polls = false;
    bool is_parked = false;
    bool is_buffered = false;
  };

  void add_moves(const State& state, std::uint8_t slot, const Local& local);
  void add_channel_moves(const State& state, std::uint8_t slot, const Local& local);
  void add_buffered_offers(const State& state, std::uint8_t slot, const Local& local);
  void add_rendezvous();
  void add_tears(const State& state, Slots slots);

  const Model& model_;
  std::vector<Offer> offers_;
};

}  // namespace chanwatch::data
