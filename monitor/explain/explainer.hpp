#pragma once

#include "monitor/explain/chains.hpp"
#include "monitor/instances/fates.hpp"
#include "monitor/stepping/history.hpp"
#include "monitor/stepping/stepper.hpp"

namespace chanwatch {

// Turns what was proved or seen into findings that a person can act on.
class Explainer {
 public:
  Explainer(const CodeMap& code, const ChannelHistory& history, const Stepper* stepper);

  // Has the id, site and stack of the deadlock, which is enough to tell whether it is news.
  Finding outline(Kind kind, const Snapshot& snapshot, const Goroutine& goroutine) const;
  Finding outline(Kind kind, std::string_view operation, const std::vector<SourceFrame>& frames, Pc created_at) const;
  void explain_deadlock(Finding& finding, const Snapshot& snapshot, const Verdict& verdict, const WaitingGroup& group,
                        const instances::Fate* fate = nullptr) const;
  void explain_stranded(Finding& finding, const Snapshot& snapshot, const Verdict& verdict,
                        const WaitingGroup& group) const;
  void explain_chain(Finding& finding, const Snapshot& snapshot, const Link& link) const;
  void explain_global_deadlock(Finding& finding, const Snapshot& snapshot, const Verdict& verdict) const;

  Finding fault(const Fault& fault) const;
  Finding all_asleep(std::span<const Fault> sleepers) const;  // The main goroutine first.
  Finding mismatch(const Event& event, std::span<const PointId> expected) const;

 private:
  std::string wanted_by(const WaitingGroup& group) const;
  void add_origins(Finding& finding, const Goroutine& goroutine, const Needs& needs) const;
  void add_counterparts(Finding& finding, const Snapshot& snapshot, const Verdict& verdict,
                        const WaitingGroup& group) const;
  void add_last_counterpart(Finding& finding, const Snapshot& snapshot, const Verdict& verdict,
                            const Goroutine& goroutine, std::span<const PointId> counterparts) const;
  void add_closer(Finding& finding, const Fault& fault, const SourceFrame& operation) const;
  std::vector<PointId> operations_on(std::span<const Need> needs) const;

  const CodeMap& code_;
  const Model* model_;
  const ChannelHistory& history_;
  const Stepper* stepper_;
};

}  // namespace chanwatch
