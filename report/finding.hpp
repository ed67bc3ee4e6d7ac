#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/go_names.hpp"
#include "base/strong_types.hpp"

namespace chanwatch {

// Model files hold the numbers of these two.
enum class Kind : std::uint8_t {
  PartialDeadlock,
  GlobalDeadlock,
  SendOnClosed,
  DoubleClose,
  CloseNil,
  UnlockOfUnlocked,
  NegativeWaitGroup,
  UnreceivedMessage,
  NonTermination,
  Stall,
  ModelMismatch,
  Retracted,
  ProtocolViolation,
  PropertyViolation,
  PileUp,
  Stranded,
};

enum class Certainty : std::uint8_t { Proven, Suspected, Possible };

std::string_view name_of(Kind kind);
std::string_view name_of(Certainty certainty);
std::vector<std::string_view> kind_names();
std::optional<Kind> kind_named(std::string_view name);
bool is_channel_fault(Kind kind);

std::string_view risk_of(Kind kind);  // What an offline finding of this kind says can happen.

// Its text may come from the target, and so be any bytes.
struct Position {
  std::string file;
  std::uint32_t line = 0;
  std::string function;

  bool operator==(const Position&) const = default;
};

// Such as main.go:12.
inline std::string brief(const Position& position) {
  return std::string(base_name(position.file)) + ":" + std::to_string(position.line);
}

struct Related {
  // made, closed, last-counterpart, counterpart, blocked, cycle, guard, holder, possible-holder, releaser, shutdown or
  // expected.
  std::string role;
  Position position;
  std::string message;
  GoroutineId goroutine;  // Who is or was there, if that is known.
};

// A step of a counterexample, or of what a process did.
struct TraceStep {
  GoroutineId goroutine;
  Position position;
  std::string action;     // Such as "sends on jobs".
  std::string operation;  // Such as send or go. Also wait, run, fault, and gap for events that are missing.
  GoroutineId peer;       // The goroutine that it starts or meets.
  // These are only for a process.
  std::vector<Address> objects;  // The addresses of channels or locks.
  std::uint64_t time = 0;
  std::vector<std::pair<std::string, std::string>> values;  // In a model with data: variables, after the step.
};

// How a role has left its protocol.
struct Breach {
  std::string protocol;
  std::string role;                   // The one at fault.
  std::string fault;                  // label, peer, order or early-end.
  std::string got;                    // Such as "sends quote to Alice".
  std::vector<std::string> expected;  // Likewise.
};

// Goroutines that have one stack.
struct StackGroup {
  std::vector<Position> stack;
  std::vector<GoroutineId> goroutines;
};

using LabelValues = std::map<std::string, std::set<std::string>>;  // pprof's: some values of each key.

struct Finding {
  std::string id;
  Kind kind = Kind::PartialDeadlock;
  Certainty certainty = Certainty::Proven;
  std::string proof;
  std::string operation;
  Position site;
  std::optional<Position> created_at;
  std::vector<GoroutineId> goroutines;
  std::vector<Position> stack;  // Innermost first.
  std::vector<Related> related;
  std::string message;
  std::uint64_t time = 0;  // CLOCK_MONOTONIC nanoseconds.
  bool at_exit = false;
  std::uint64_t gained = 0;            // How many of its goroutines were not there already at the first look.
  std::optional<std::string> ignored;  // The reason that a suppression or an ignore comment gives.

  bool root_cause = false;              // It waits for no other stuck goroutine, or is part of a cycle that does not.
  std::vector<GoroutineId> cycle;       // Each of these goroutines waits for the next, and the last for the first.
  std::optional<std::uint64_t> waited;  // At least this many nanoseconds, for the oldest.
  std::optional<std::uint64_t> pinned_bytes;
  LabelValues labels;
  std::string chain;                  // Whom it waits for, and so on to the end, as a sentence.
  std::string predicted_by;           // The id of the offline finding that foretold it, if one did.
  GoroutineId example;                // The goroutine that its explanation is of.
  std::vector<Address> waits_on;      // The addresses of that one's channels or lock.
  std::vector<StackGroup> newcomers;  // The goroutines that it has gained since it was last given.
  std::vector<TraceStep> trace;       // What led to it.
  std::optional<Breach> breach;
  std::string source_digest;  // Of the text of its site and its go statement, if the source could be read.
  std::string persistence;    // lingers or nothing. Offline, also piles-up or abandoned.

  // The rest is for offline findings.
  std::string assuming;                     // The parameters that show it, such as "len(items) = 2".
  std::optional<std::size_t> repeats_from;  // The trace is a lasso: from this step on, it repeats for ever.
};

std::string headline(const Finding& finding);  // Such as "2 goroutines will never wake".
bool is_deadlock(Kind kind);
bool is_lingering(const Finding& finding);  // A live finding of goroutines that are idle for good, rather than stuck.
// Whether anything may react to it: a total, a status, the gate, an alert or the flight recorder. Each of those may
// still want a certainty, a kind, or no suppression. `with_lingering` is --lingering.
bool is_counted(const Finding& finding, bool with_lingering);
std::vector<std::string> address_texts(const std::vector<Address>& addresses);  // Such as "0xc000012345".

// An offline finding that the model carries, and whether the run bore it out.
struct Prediction {
  std::string id;
  Kind kind = Kind::PartialDeadlock;
  Position site;
  bool seen = false;
};

// Goroutines that wait alike, and of which nothing is proved.
struct Unproven {
  // How likely it is to be the trouble. The terminal folds those from Idle on into a line.
  enum class Standing : std::uint8_t { Suspect, Waiting, Idle, Server, Moving };

  std::uint64_t count = 0;
  std::int64_t growth = 0;  // Since the first look.
  std::string state;
  Position site;
  std::optional<Position> created_at;
  std::string why;
  std::vector<std::string> route;  // The calls by which live code may get to an operation that releases them.
  Standing standing = Standing::Waiting;
  std::string rank_reason;
  std::vector<GoroutineId> goroutines;
  std::vector<Position> stack;
  std::vector<Related> related;
  std::optional<std::uint64_t> waited;
  LabelValues labels;
  std::vector<std::string> peers;
};

std::string_view name_of(Unproven::Standing standing);

// Waiters, the goroutine that they wait for, the one that it waits for, and so on.
struct WaitChain {
  struct Step {
    GoroutineId goroutine;
    std::uint64_t count = 1;  // Only the first step has more than one.
    std::string state;
    Position site;
    std::string object;  // What it waits for, such as "hub.mu" or "10.0.0.7:5432". Or empty.
    // Why the step before waits for it: holder, possible-holder, writer or releaser. The place is where it took the
    // lock, or would release the wait.
    std::string role;
    std::optional<Position> role_at;
  };

  std::string text;
  std::vector<Step> steps;
  std::string end;  // cycle, unheld, socket, syscall, sleep, running or wait.
  // A cycle's last step waits for an earlier one, which this repeats with its role.
  std::optional<Step> back_to;
  std::vector<Related> suspects;  // Of an unheld lock: the functions that may have left it held.
  std::uint64_t waiting = 0;      // All whose waits lead to the same end, or to one like it.
  bool is_proven = false;         // Its first goroutines are in a proven finding.
};

// A goroutine, as last heard of.
struct GoroutineState {
  GoroutineId id;
  std::string state;  // As Go names it, or what its last event began.
  Position site;
  std::optional<Position> created_at;
  std::vector<Position> stack;  // Only if a look is the last that was heard.
  std::vector<Address> waits_on;
  std::uint64_t time = 0;
  std::vector<std::string> next;  // What its automaton allows.
  std::string finding;            // The id of a proof that it is stuck.
};

// Which operations have probes, under a budget. Channel faults always do.
struct Tracing {
  struct Shed {
    std::string operation;
    std::uint64_t traced_sites = 0;  // The quiet ones among the calls of the operation.
    std::uint64_t sites = 0;

    bool operator==(const Shed&) const = default;
  };

  std::vector<std::string> traced;
  std::vector<Shed> shed;

  bool operator==(const Tracing&) const = default;
};

// What watching has cost since start-up.
struct Cost {
  std::uint64_t probe_hits = 0;
  double probe_seconds = 0;
  double own_seconds = 0;
  double target_seconds = 0;  // The target's CPU time.
  double seconds = 0;

  double share() const { return target_seconds > 0 ? (probe_seconds + own_seconds) / target_seconds : 0; }
};

// Which process it is.
struct Origin {
  std::int64_t pid = 0;
  std::string executable;
  std::string container;
};

// What the target did while it was watched.
struct Work {
  std::uint64_t goroutines = 0;  // Started, as far as their ids tell.
  double cpu_seconds = 0;
  double seconds = 0;

  Work operator+(const Work& more) const {
    return {goroutines + more.goroutines, cpu_seconds + more.cpu_seconds, seconds + more.seconds};
  }
};

// The sessions of a protocol, by how they stand.
struct Sessions {
  std::string protocol;
  std::uint64_t completed = 0;
  std::uint64_t running = 0;
  std::uint64_t violated = 0;
  std::uint64_t unknown = 0;
  std::uint64_t messages = 0;  // Sends and receives that were held to it.
};

struct GateVerdict {
  struct Entry {
    std::string id;
    Kind kind = Kind::PartialDeadlock;
    Position site;
    std::string status;  // new, faster, known or suppressed.
    bool fails = false;
    std::string baseline_id;
    std::optional<std::pair<double, double>>
        rates;  // Goroutines gained for each unit of work: here, and in the baseline.
  };

  std::string verdict;  // pass, fail or inconclusive.
  std::vector<std::string> doubts;
  std::string unit;  // Of work. Empty if growth cannot be compared.
  std::vector<Entry> findings;
};

struct Summary {
  struct Entry {
    std::uint64_t goroutines = 0;
    std::uint64_t steps = 0;
  };

  std::uint64_t findings = 0;  // Those that are not merely suspected.
  std::uint64_t suspected = 0;
  std::uint64_t goroutines = 0;
  std::uint64_t events = 0;
  std::uint64_t dropped = 0;
  std::uint64_t steps = 0;
  std::uint64_t pauses = 0;
  double max_pause_ms = 0;
  std::string model = "none";  // Or matches, differs, or for a dump unchecked.
  std::uint64_t differing_functions = 0;
  std::map<std::string, Entry> entries;  // By the function that a goroutine starts in.
  std::map<std::string, std::uint64_t> steps_by_function;
  std::vector<Unproven> unproven;  // The likeliest trouble first.
  std::vector<WaitChain> chains;   // Likewise.
  double watched_seconds = 0;      // From the first look to the last.
  std::string inconclusive;        // Why a verdict that was needed could not be taken.
  std::vector<Prediction> predictions;
  std::optional<Cost> cost;
  std::optional<Tracing> tracing;
  std::vector<std::string> defects;  // Of a trace or a dump: what it lacks, and where.
  std::uint64_t suppressed = 0;
  std::uint64_t lingering = 0;  // Those that do not count.
  std::optional<Work> work;
  std::map<std::string, std::uint64_t> gained;  // By finding, up to the end: goroutines that got stuck, or panics.
  std::vector<std::string> blind_spots;  // What may have hidden a deadlock, short of making the run inconclusive.
  std::string cut_short;                 // Why it ended before it was meant to.
  std::set<std::string> piling_up;       // The findings, deadlocks too, whose goroutines still piled up at the end.
  std::string pile_up_doubt;             // Why a pile-up may have been missed.
  // Why what looks deadlocked has no proof, by its suspected finding, or by "" if it has none.
  std::map<std::string, std::string> unconfirmed;
  std::optional<GateVerdict> gate;
  std::optional<std::uint64_t> processes;  // Of `watch`.
  std::optional<Sessions> sessions;
};

// What `watch` says of a process.
struct ProcessNews {
  std::string event;  // started, failed or ended.
  std::string model_path;
  std::string failure;
  std::optional<Summary> summary;
};

}  // namespace chanwatch
