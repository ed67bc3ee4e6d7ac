#pragma once

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <set>

#include "static/checker/usage.hpp"

// Reads a system with parameters as a counter machine: finitely many control states, and counters for all that grows
// with the parameters. Those are the goroutines of a `go` that runs more than once, by their local state; a buffer's
// free places, and its messages by value; a WaitGroup's count; and a lock's readers. The order of a buffer is
// forgotten, so the machine has every run of the system, and maybe more.
namespace chanwatch::fragments::counters {

inline constexpr std::size_t most_parameters = 4;
inline constexpr std::int32_t most_unrolled = 8;  // A loop of more rounds, or a parameter's, should use a countdown:
inline constexpr const char* countdown_note = "(countdown)";  // a channel with this note, which nothing receives from.

// The model checker reads it as an unknown number.
constexpr checker::Operand parameter(std::ptrdiff_t index) {
  return {checker::Operand::Kind::Unknown, static_cast<std::int32_t>(index + 1)};
}

// Counter 0 is always 1. The next `most_parameters` are any natural numbers, and never change.
using Counter = std::uint32_t;
inline constexpr Counter first_variable = 1 + most_parameters;

struct Value {
  enum class Kind : std::uint8_t { Number, Unknown, Object };

  Kind kind = Kind::Number;
  std::array<std::int32_t, first_variable>
      terms{};  // A number's factor of each fixed counter. An object's id is first.

  auto operator<=>(const Value&) const = default;
};

struct Frame {
  checker::StepRef at;
  bool returning = false;  // Its locals are then its results.
  std::vector<Value> locals;
  std::vector<std::pair<checker::ProcedureId, std::vector<Value>>> deferred;

  auto operator<=>(const Frame&) const = default;
};

struct Goroutine {
  std::vector<Frame> frames;
  bool is_main = false;
  bool waits_for_readers = false;

  auto operator<=>(const Goroutine&) const = default;
};

struct Control {
  std::multiset<Goroutine> goroutines;                 // Those that are not counted.
  std::map<std::int32_t, std::vector<Value>> objects;  // What is finite about each.
  std::set<checker::StepRef> started;

  auto operator<=>(const Control&) const = default;
};

struct Range {
  std::int64_t low = 0;
  std::optional<std::int64_t> high;

  auto operator<=>(const Range&) const = default;
};
using Guard = std::map<Counter, Range>;

struct Move {
  enum class End : std::uint8_t { GoesOn, Exits, Fails };  // It fails by a panic, or by what is not modelled.
  enum class Cause : std::uint8_t { Program, Choice, Outside };

  Control next;
  Guard guard;
  std::map<Counter, Value> changes;  // What is added to each.
  End end = End::GoesOn;
  Cause cause = Cause::Program;
  std::size_t actor = 0;  // Equal for the moves of one goroutine.
};

class Machine {
 public:
  // `repeated` has the steps that may start or make more than one thing.
  Machine(const checker::System& system, const checker::Usage& usage, std::vector<Value> parameters,
          std::set<checker::StepRef>& repeated)
      : system_(system), usage_(usage), parameters_(std::move(parameters)), repeated_(repeated) {}

  Move start();
  // `occupied` has the counters that may be above zero. If `repeated` grows, all that was found so far is void.
  std::vector<Move> moves(const Control& control, const std::set<Counter>& occupied);

  bool may_rest(const Goroutine& goroutine) const;
  bool counts_waiters(Counter counter) const;  // Goroutines that must not wait for ever.
  bool counts_messages(Counter counter) const { return meanings_[counter].role == Role::Messages; }

 private:
  enum class Role : std::uint8_t { Fixed, Goroutines, Messages, Rounds, Amount };

  struct Meaning {
    Role role = Role::Fixed;
    std::int32_t object = 0;
    Value message;
    Goroutine goroutine;

    auto operator<=>(const Meaning&) const = default;
  };
  struct Actor {
    const Goroutine* goroutine;
    std::optional<Counter> counter;
    std::size_t index;
  };
  // A send or a receive that a goroutine stands at.
  struct Offer {
    Actor actor;
    bool sends;
    Value channel;
    Value message;
    std::size_t way;
  };

  // locals.cpp: the steps that touch only a goroutine's own variables.
  Value read(const Frame& frame, checker::Operand operand) const;
  std::vector<Value> read(const Frame& frame, std::span<const checker::Operand> operands) const;
  Frame enter(checker::ProcedureId procedure, std::vector<Value> arguments) const;
  Value compute(checker::Op op, const Value& left, const Value& right) const;
  bool run_locally(Goroutine& goroutine) const;
  void complete(Goroutine& goroutine, std::size_t way, const Value& first, const Value& second) const;

  const checker::Step& step_of(const Goroutine& goroutine) const {
    return step_at(system_, goroutine.frames.back().at);
  }
  Counter counter_for(Meaning meaning);
  Counter amount_of(const Value& object) { return counter_for({Role::Amount, object.terms[0]}); }
  checker::Op kind_of(const Value& object) const;
  static void remove(Move& move, const Actor& actor);
  void place(Move& move, Goroutine goroutine, bool counted);
  void advance(Move& move, const Actor& actor, std::size_t way = 0, const Value& first = {}, const Value& second = {});
  Move& add_move(const Actor& actor, Move::End end = Move::End::GoesOn);
  void act(const Actor& actor);
  void spawn(const Actor& actor);
  void make(const Actor& actor, std::vector<Value> operands);
  void select(const Actor& actor);
  bool offer(const Offer& offer, Guard& unready);
  bool watch_context(const Actor& actor, const Value& context, std::size_t way, const Value& result);
  void on_record(const Actor& actor, const std::vector<Value>& operands);
  void on_primitive(const Actor& actor, const std::vector<Value>& operands);

  const checker::System& system_;
  const checker::Usage& usage_;
  std::vector<Value> parameters_;
  std::set<checker::StepRef>& repeated_;
  std::deque<Meaning> meanings_{first_variable};
  std::map<Meaning, Counter> counters_;
  // An object is known by the step that makes it, and a record that is made repeatedly also by its fields.
  using Identity = std::pair<checker::StepRef, std::vector<Value>>;
  std::vector<Identity> objects_{1};  // The first is the shared record.
  std::map<Identity, std::int32_t> object_ids_;

  // Of the current call of moves().
  const Control* control_ = nullptr;
  const std::set<Counter>* occupied_ = nullptr;
  std::vector<Move> moves_;
  std::vector<Offer> meetings_;
};

constexpr Value number(std::int32_t constant) { return {Value::Kind::Number, {constant}}; }
inline constexpr Value unknown{Value::Kind::Unknown};

// Whatever the parameters are. Nothing if that depends on them.
std::optional<bool> is_true(const Value& value);
std::optional<bool> is_negative(const Value& value);

}  // namespace chanwatch::fragments::counters
