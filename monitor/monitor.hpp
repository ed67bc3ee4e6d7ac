#pragma once

#include <memory>
#include <span>

#include "collector/probing/event.hpp"
#include "collector/snapshot/look.hpp"
#include "monitor/code_map.hpp"

namespace chanwatch {

struct MonitoredProtocol;

// What the monitor wants to know next. Times are CLOCK_MONOTONIC nanoseconds.
struct Request {
  bool pause = false;  // A look at the stopped process, rather than at the running one.
  Depth depth = Depth::Goroutines;
  std::uint64_t time = 0;
  bool routine = false;                    // Earlier walks of the heap have asked about the same waits.
  bool urgent = false;                     // The last look made a goroutine a suspect, and this one may agree.
  bool for_recording = false;              // A pause that is only for the recording.
  bool examines = false;                   // It should have the objects that the proof about instances needs.
  bool pressing = false;                   // And that is for a new kind of wait, of a goroutine that is not idle.
  std::uint64_t second_look = UINT64_MAX;  // From then, a plain look would tell whether such a wait lasts.

  Look answered_by(Snapshot snapshot) const {
    return {std::move(snapshot),
            for_recording ? Look::Purpose::Record
            : pause       ? Look::Purpose::Confirm
                          : Look::Purpose::Watch,
            depth};
  }
};

struct MonitorOptions {
  bool from_start = false;        // The events begin with the process.
  bool budgeted = false;          // There is a budget.
  bool one_verdict = false;       // Ask for no more than one verdict takes.
  std::uint64_t lead_in = 0;      // Before that one verdict, only look, for this long.
  std::uint64_t stall = 0;        // Suspect waits that are longer, unless it is 0.
  std::uint64_t pause_every = 0;  // Take a full verdict this often, needed or not, unless it is 0.
  bool for_recording = false;     // Pause on new long waits, so that a later model has something to prove from.
  bool with_traces = false;       // Give each finding the events that led to it.
  std::shared_ptr<const MonitoredProtocol> monitored;  // The protocol to hold goroutines to, if any.
};

// Judges one process from facts about it. It does no I/O and reads no clock, so the same facts give the same findings.
class Monitor {
 public:
  struct Indexes;  // Of a subject. Monitors on any threads may share them.
  static std::shared_ptr<const Indexes> index(const Subject& subject);

  Monitor(std::shared_ptr<const Indexes> indexes, const MonitorOptions& options);
  Monitor(const Subject& subject, const MonitorOptions& options);  // `subject` outlives the monitor.
  ~Monitor();

  void on_events(std::span<const Event> events);
  void on_fault(const Fault& fault);
  void on_look(Look look);
  void give_up(const std::string& why);  // If it wants a pause, what that was to prove is reported as suspected.
  void on_end();

  // For facts that a recording has lost. From then on the model neither proves nor forbids anything.
  void set_model_aside(std::string why);
  const std::string& distrust() const;  // Why the model proves nothing, if something has shown that it cannot.

  std::optional<Request> request() const;  // Nothing once a single verdict has been taken.
  bool can_examine() const;                // Objects would be of use to it.
  std::vector<Finding> take_findings();    // Those that are new, or have grown.
  bool has_uncounted_leak() const;         // At the last look, others waited where a reported goroutine does.
  bool wants_verdict() const;              // On a wait that no walk has seen, or that looks stuck.
  bool is_held_back() const;               // Something looks stuck, and the pause for it has failed.
  // By id: how many goroutines each pile-up and suspected deadlock has now.
  const std::map<std::string, std::uint64_t>& suspects();
  const Summary& counts() const;                 // The part of the summary that takes no work.
  Summary summary();                             // All but the count of dropped events.
  void add_verdicts(GoroutineState& goroutine);  // Its automaton's state, and any proof that it is stuck.
  std::size_t tracked() const;                   // Goroutines and channels.

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace chanwatch
