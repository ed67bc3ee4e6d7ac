#pragma once

#include "monitor/protocol/monitored_protocol.hpp"
#include "monitor/protocol/pending_violations.hpp"

namespace chanwatch {

// Knows which role each goroutine is playing, from the probes on the roles' functions and, after a gap, from stacks.
class RoleTracker {
 public:
  struct Tracked {
    std::vector<std::shared_ptr<RoleInstance>> instances;  // Innermost last.
    std::shared_ptr<RoleInstance> helps;                   // The instance that started it, directly or not.
    Pc created_at;
    std::uint32_t lost = 0;
    bool is_whole = false;         // `instances` are all that it is in. Otherwise they wait for a look to confirm them.
    std::uint64_t time = 0;        // Of its last event, or of the start of the look that confirmed it.
    std::uint64_t look_ended = 0;  // Until then, its events may have come before or after that look.

    std::uint64_t element_type = 0;  // These two describe its next event.
    std::optional<std::uint64_t> dynamic_type;
    Pc waits_at;  // If its last event began a receive or a select.
    Address waits_on;
    std::uint64_t began = 0;  // Its last channel operation.

    std::shared_ptr<RoleInstance> instance() const {
      return is_whole && !instances.empty() ? instances.back() : nullptr;
    }
  };

  RoleTracker(const MonitoredProtocol& monitored, const CodeMap& code, RoleInstances& instances,
              PendingViolations& violations, bool from_start);

  // Returns the event's goroutine, or null if a look has already accounted for the event.
  Tracked* follow(const Event& event);
  void on_look(const Snapshot& snapshot);
  void on_end();

  void restart_role(Tracked& tracked, const Event& event);  // Its inlined function has been called again.
  const Tracked* find(GoroutineId id) const;
  std::uint32_t lost() const { return lost_; }  // As of the last event.
  std::size_t size() const { return goroutines_.size(); }

 private:
  using Roles = std::vector<std::pair<std::uint32_t, bool>>;  // Outermost first: its number, and if it is inlined.

  void lose_track(Tracked& tracked);
  void on_spawn(const Tracked& parent, const Event& event);
  void on_role(Tracked& tracked, const Event& event);
  void begin(Tracked& tracked, GoroutineId id, std::uint32_t number, RoleInstance instance);
  void end_last(Tracked& tracked, const Event& event);
  static void stop_helping(Tracked& tracked);
  const Roles& roles_at(StackFrame frame);
  void adopt(Tracked& tracked, const Goroutine& goroutine, const Snapshot& snapshot);

  const MonitoredProtocol& monitored_;
  const CodeMap& code_;
  RoleInstances& instances_;
  PendingViolations& violations_;
  bool from_start_;
  std::uint32_t lost_ = 0;
  std::uint64_t last_look_ = 0;
  absl::node_hash_map<GoroutineId, Tracked> goroutines_;
  absl::flat_hash_map<Pc, Roles> roles_by_pc_;
  absl::flat_hash_map<Pc, bool> own_spawns_;
};

}  // namespace chanwatch
