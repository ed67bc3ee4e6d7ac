#pragma once

#include "monitor/protocol/message_matcher.hpp"
#include "monitor/protocol/role_tracker.hpp"

namespace chanwatch {

// Says which deadlocks are violations, and when nothing is left that could act for a role that has ended early.
class WaitRules {
 public:
  WaitRules(const protocol::Contract& contract, const CodeMap& code, const RoleTracker& tracker,
            const ProtocolChannels& channels, RoleInstances& instances, PendingViolations& violations)
      : contract_(contract),
        code_(code),
        tracker_(tracker),
        channels_(channels),
        instances_(instances),
        violations_(violations) {}

  void on_deadlock(const Finding& proof);
  void on_look(const Snapshot& snapshot);
  void on_program_end();            // Nothing has come after the last look.
  void settle(std::uint64_t time);  // Decides all that has waited long enough by then.

 private:
  struct Deadlock {
    GoroutineId goroutine;
    std::uint64_t time = 0;
    bool sends = false;
  };

  void note_missed_roles(const std::vector<Deadlock>& stuck);
  void judge_waits(const std::vector<Deadlock>& stuck);
  void judge_unreceived(const MessageEnd& sending, const ProtocolChannel& channel, const RoleTracker::Tracked& waiter,
                        std::uint64_t time);

  const protocol::Contract& contract_;
  const CodeMap& code_;
  const RoleTracker& tracker_;
  const ProtocolChannels& channels_;
  RoleInstances& instances_;
  PendingViolations& violations_;
  absl::flat_hash_set<GoroutineId> known_stuck_;
  std::vector<Deadlock> stuck_;
  // The last look, if it showed no timer, and those of its goroutines that might yet act for a role.
  std::uint64_t quiet_look_ = 0;
  std::vector<GoroutineId> others_;
  std::uint64_t all_stuck_ = 0;  // When nothing was left that could.
};

}  // namespace chanwatch
