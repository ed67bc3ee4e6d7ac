#pragma once

#include <deque>
#include <functional>

#include "monitor/explain/explainer.hpp"
#include "monitor/finding_store.hpp"
#include "monitor/protocol/role_instance.hpp"

namespace chanwatch {

// Turns violations into findings, one for a session at most. Each waits a while, since a later event may show an
// earlier fault, or that there was none. An early end then waits for a proof that nothing will act for the role, since
// a timer or a pool may do so after any time.
class PendingViolations {
 public:
  enum class Cause : std::uint8_t {
    Own,
    MayFollow,   // From another role's fault.
    Contingent,  // An unlabelled send, which counts if its session goes wrong and no message takes its place.
  };
  struct Violation {
    std::shared_ptr<RoleInstance> instance;
    States states;  // In which it was.
    std::string fault;
    std::string operation;
    std::string got;
    Pc pc;
    std::uint64_t time = 0;
    std::vector<Related> related;
    Cause cause = Cause::Own;
    std::shared_ptr<RoleInstance> receiver;  // Of a contingent one.
    Address pairing;                         // It rests on how messages were paired on this channel.
    bool is_peers = false;                   // The fault is that of a sender with no role. The instance only received.
    GoroutineId peer;
    std::uint64_t added = 0;
    std::uint64_t since = 0;  // The time of its last message before that.
    bool precedes_loss = false;
    std::string doubt;  // Why it can only be suspected.
  };

  PendingViolations(const protocol::Contract& contract, const CodeMap& code, const Explainer& explainer,
                    RoleInstances& instances, FindingStore& store)
      : contract_(contract), code_(code), explainer_(explainer), instances_(instances), store_(store) {}

  void add(Violation violation, std::uint64_t now);
  void drop(const RoleInstance& instance);
  void drop_contingent(const RoleInstance& sender, const RoleInstance& receiver);
  void drop_pairings(Address channel);
  void note_no_role(bool sends, const protocol::Labels& labels);  // A goroutine with no role has had this message.
  void note_unknown_role(bool sends, const protocol::Labels& labels,
                         std::uint64_t time);  // Or one whose role is unknown.
  void note_loss();
  void decide_before(std::uint64_t time);
  void confirm_missed_ends();
  void confirm_ends_before(std::uint64_t time);  // From then on, nothing was left that could act for a role.
  void suspect_ends_before(std::uint64_t time);

  Related relate(Pc pc, std::string message, GoroutineId goroutine) const;

 private:
  void decide(Violation violation, bool rests_on_end);
  void confirm_ends(const std::function<bool(const Violation&)>& is_certain);
  void report(const Violation& violation, std::string_view doubt);
  std::string reason_to_doubt(const Violation& violation) const;
  States peers_states(const Violation& violation) const;

  const protocol::Contract& contract_;
  const CodeMap& code_;
  const Explainer& explainer_;
  RoleInstances& instances_;
  FindingStore& store_;
  std::deque<Violation> pending_;
  std::deque<Violation> unconfirmed_;                 // Early ends, oldest first.
  std::size_t suspected_ = 0;                         // How many of those have been reported as such.
  std::set<std::pair<bool, std::uint32_t>> no_role_;  // Whether they send, and the label.
  std::map<std::pair<bool, std::uint32_t>, std::uint64_t> unknown_role_;  // Likewise, with the last time.
};

}  // namespace chanwatch
