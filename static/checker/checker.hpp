#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "static/checker/system.hpp"

// The model checker. docs/reference/check.md defines the properties.
namespace chanwatch::checker {

enum class Property : std::uint8_t { DeadlockFreedom, Liveness, Safety, EventualReception };
inline constexpr std::size_t property_count = 4;

enum class Verdict : std::uint8_t { Holds, Fails, Unknown };

// Why a verdict is unknown.
enum class Limit : std::uint8_t { None, Time, Memory, States, Goroutines, Stack, Objects, GaveUp, Bound };

struct Options {
  bool classic = false;  // The papers' meanings, not those of Go as it runs.

  // Reaching a limit makes unknown of whatever has not failed by then. Zero is no limit.
  std::chrono::milliseconds time_limit{0};
  std::size_t memory_limit = std::size_t{4} << 30;  // Bytes.
  std::size_t state_limit = 0;
  std::uint32_t goroutine_limit = 64;  // At once; at most 64, which zero also means.

  unsigned threads = 0;    // Zero is every core. None is started for a small search. Results do not depend on it.
  bool reductions = true;  // Symmetry, partial order and dropping stuck goroutines. Off is for testing them.
  std::uint32_t k = 0;     // How many channels of each recursive `make` a fenced system tracks. Zero picks a number.
  bool find_loops = true;  // Whether to fill in Result::loops, which costs a search for each loop.
  bool find_repeated_choices = false;
};

struct Outcome {
  Verdict verdict = Verdict::Unknown;
  Limit limit = Limit::None;
  std::string reason;  // For an unknown verdict: a clause such as "more than 64 goroutines at once".
};

// Goroutines are numbered as a counterexample starts them, from main's 0.
using GoroutineId = std::uint32_t;
inline constexpr GoroutineId no_goroutine = ~GoroutineId{0};

// A step of a counterexample: a spawn, a free choice, a write to a record or an operation on a primitive. A meeting on
// an unbuffered channel is two events, the send and then the receive.
struct Event {
  GoroutineId goroutine = 0;
  StepRef step;
  std::uint32_t way = 0;             // Which of a Select's cases, or of a choice's `next`.
  GoroutineId other = no_goroutine;  // The partner in a meeting, or the goroutine that a Spawn starts.
};

// A goroutine as a counterexample leaves it.
struct Goroutine {
  std::optional<StepRef> spawned_at;  // Main has none.
  std::vector<StepRef> stack;         // The step that it stands at, then the calls around it. Empty if it has ended.
  bool stuck = false;                 // It is known never to move again.
};

struct Counterexample {
  std::vector<Event> events;
  std::vector<Goroutine> goroutines;  // By GoroutineId.
};

enum class FailureKind : std::uint8_t {
  GlobalDeadlock,  // Deadlock freedom. The same wait is also listed as Stuck.
  Stuck,           // Liveness.
  SendOnClosed,    // Safety,
  CloseOfClosed,   // likewise,
  CloseOfNil,      // and these three.
  UnlockOfUnlocked,
  NegativeWaitGroup,
  UnreceivedMessage,  // Eventual reception. Its step is the NewChannel.
};

// What a Stuck or UnreceivedMessage failure costs.
enum class Persistence : std::uint8_t {
  PilesUp,    // One run of the system can repeat it without end.
  Abandoned,  // No goroutine that still runs holds what it waits on. It piles up if the entry is called repeatedly.
  Lingers,    // Goroutines that run for ever hold what it waits on, but never release it: it lasts as the process does.
};

// There is one for each kind and step, with a short run that shows it.
struct Failure {
  FailureKind kind = FailureKind::Stuck;
  StepRef step;
  std::uint32_t way = 0;                 // The case, when a Select sends on a closed channel.
  GoroutineId goroutine = no_goroutine;  // Who fails. For an unreceived message, nobody.
  Persistence persistence = Persistence::Abandoned;
  bool after_main_returned = false;  // In the counterexample.
  std::vector<StepRef> made_at;      // The New steps of the objects that it waits on or misuses. Nil has none.
  std::optional<StepRef> closed_at;  // For SendOnClosed and CloseOfClosed.
  Counterexample counterexample;
};

// A loop that ends by a free choice, or by a test of an unknown value, and that liveness needs to end.
struct LoopDependence {
  LoopId loop = no_loop;
  StepRef test;
  std::optional<StepRef> waiter;  // What is stuck if it never ends. None if a limit left the question open.
};

enum class Control : std::uint8_t {
  Finite,    // No spawn and no new channel under recursion or in a loop, and no recursion that uses stack.
  Fenced,    // Not finite, but every channel is forgotten in the end.
  Unfenced,  // Neither. The search is still exact if it ends, as it does when counters bound the loops.
};

struct Result {
  std::array<Outcome, property_count> outcomes;
  std::vector<Failure> failures;       // By kind, then step. Each is a run of the system, whatever limit was reached.
  std::vector<LoopDependence> loops;   // Among those marked by Step::loop; only when liveness holds.
  std::set<StepRef> repeated_choices;  // The free choices that one run can make without end, if asked for.
  Control control = Control::Finite;
  std::uint32_t k = 0;  // If not zero, the search met this bound, and what holds was proved by parts.
  std::uint64_t states = 0;
  std::uint64_t transitions = 0;
  std::size_t memory = 0;  // Bytes that the largest search held.

  const Outcome& operator[](Property property) const { return outcomes[static_cast<std::size_t>(property)]; }
};

// Checks all four properties. It throws only what validate() does, and may run on several threads at once.
Result verify(const System& system, const Options& options = {});

Property property_of(FailureKind kind);
const char* name_of(Property property);  // As the summary spells it: "global-deadlock-freedom".
const char* name_of(Verdict verdict);
const char* name_of(FailureKind kind);

}  // namespace chanwatch::checker
