#pragma once

#include "monitor/protocol/labeller.hpp"
#include "monitor/protocol/message_matcher.hpp"
#include "monitor/protocol/message_rules.hpp"
#include "monitor/protocol/role_tracker.hpp"
#include "monitor/protocol/wait_rules.hpp"

namespace chanwatch {

// Holds the goroutines that play a protocol's roles to it. Each message steps its sender's and its receiver's automata,
// and joins the two in one session.
class ProtocolMonitor {
 public:
  ProtocolMonitor(const MonitoredProtocol& monitored, const CodeMap& code, const Explainer& explainer,
                  FindingStore& store, bool from_start);

  void on_events(std::span<const Event> events);
  void on_look(const Snapshot& snapshot);
  void on_deadlock(const Finding& proof) { wait_rules_.on_deadlock(proof); }
  void on_end();

  void add_counts(Summary& summary) const;
  std::size_t tracked() const { return tracker_.size() + channels_.size(); }

 private:
  void step(const Event& event);
  ProtocolChannel& channel_of(const Event& event);
  MessageEnd end_of(const RoleTracker::Tracked& tracked, const Event& event, const Labeller::Operation& operation,
                    const Labeller::Reading& reading);
  void find_instance(MessageEnd& end, RoleTracker::Tracked& tracked, const Event& event, bool sends);
  void on_send(RoleTracker::Tracked& tracked, const Event& event, const Labeller::Operation& operation);
  void on_receive(RoleTracker::Tracked& tracked, const Event& event, const Labeller::Operation& operation);
  void on_close(RoleTracker::Tracked& tracked, const Event& event, const Labeller::Operation& operation);
  void on_unlabelled(const MessageEnd& end, const Labeller::Reading& reading, bool sends);

  const protocol::Contract& contract_;
  Labeller labeller_;
  RoleInstances instances_;
  PendingViolations violations_;
  RoleTracker tracker_;
  ProtocolChannels channels_{100'000};
  MessageRules message_rules_;
  WaitRules wait_rules_;
  absl::flat_hash_set<std::uint64_t> carriers_;  // Interface types that have carried labels.

  bool from_start_;
  std::uint32_t lost_ = 0;
  bool has_had_events_ = false;  // Since the last look.
};

}  // namespace chanwatch
