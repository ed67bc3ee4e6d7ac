#pragma once

#include <vector>

#include "static/checker/state.hpp"
#include "static/checker/tables.hpp"

namespace chanwatch::checker {

inline constexpr std::uint8_t nobody = 0xff;

enum Writer : std::uint8_t { NoWriter, WriterWaits, WriterHolds };          // A mutex's word::writer.
enum Progress : std::uint8_t { NotBegun, Running, Done };                   // A Once's word::count.
enum Phase : std::uint8_t { Arriving, SleepingOnCond, WaitingForReaders };  // Shape::phase.

struct Move {
  std::uint8_t goroutine = 0;
  std::uint8_t receiver = nobody;  // In a meeting on an unbuffered channel.
  std::uint32_t way = 0;           // An index into the offers, or the outcomes of a choice.
  std::uint32_t variant = 0;       // The receiver's way, or else which of an operation's results it has.
};

// Says that a goroutine's offer could be enabled, disabled or changed by another's doing one of `conflicts` to
// `object`.
struct Dependency {
  std::uint8_t goroutine = 0;
  ObjectIndex object = 0;
  Access conflicts = 0;
};

// Whether the operation's first operand is an object that it applies to.
bool fits(const State& state, Op op, Value target);

// The nearest of a context and those above it whose word is set, or nil.
Value context_with(const State& state, Value context, word::Context which);

// Finds what can happen next in a state, and what that depends on. Machine::apply makes it happen.
class MoveFinder {
 public:
  // `trust_releases` assumes that no Unlock or Done ever panics, which lets them commute with everything.
  MoveFinder(Tables& tables, bool trust_releases) : tables_(tables), trust_releases_(trust_releases) {}

  void find(const State& state);

  std::vector<Move> moves;
  std::vector<Dependency> dependencies;
  GoroutineSet enabled = 0;
  GoroutineSet looping = 0;  // Those with a choice that leads back to itself.

 private:
  struct Endpoint {
    std::uint8_t goroutine;
    bool polls;
    ObjectIndex channel;
    std::uint32_t way;
  };

  void allow(std::uint32_t variants = 1);
  void depend_on(Value object, Access conflicts);
  void wait_unless(bool ready, Value object, Access if_ready, Access if_not);
  bool offer(const Offer& offer);
  bool offer_on_channel(Op op, Value channel);
  bool offer_on_context(Op op, Value context);
  void offer_on_record(const Offer& offer, Value record);
  void offer_on_mutex(Op op, Value mutex);
  void offer_cond_wait(const Offer& offer);
  void pair_up();

  Tables& tables_;
  bool trust_releases_;
  const State* state_ = nullptr;
  Node node_;
  std::uint8_t goroutine_ = 0;
  std::uint32_t way_ = 0;
  std::vector<Endpoint> senders_;
  std::vector<Endpoint> receivers_;
};

}  // namespace chanwatch::checker
