#pragma once

#include "monitor/explain/explainer.hpp"
#include "monitor/finding_store.hpp"
#include "monitor/proof/examiner.hpp"

namespace chanwatch {

// Turns snapshots into findings about waiting goroutines, and goes on checking the proofs that it has given.
class Deadlocks {
 public:
  Deadlocks(const CodeMap& code, Prover& prover, const Explainer& explainer, FindingStore& store);

  void distrust_model(std::string why) { distrust_ = std::move(why); }
  const std::string& distrust() const { return distrust_; }

  void follow(const Snapshot& snapshot);  // Every usable snapshot comes here first.
  // How deep a pause must look to prove something new, if one can. What none can prove is reported as suspected.
  std::optional<Depth> suspect(const Snapshot& snapshot, bool at_once);
  void conclude(const Snapshot& snapshot, bool at_exit);  // Of a consistent snapshot.
  void pause_failed(const std::string& why, std::uint64_t now);
  // A limit has stopped the pause that `look` led to. Reports what is left unproven as suspected, and returns the depth
  // of a smaller pause that can still prove some of it, if `may_retry`.
  std::optional<Depth> give_up(const Snapshot& look, const std::string& why, bool may_retry);

  // Whether the next look, at this time, should have the objects that the proof about instances needs.
  bool can_examine() const { return examiner_.is_possible() && distrust_.empty(); }
  Examiner::Need examination(std::uint64_t time) const { return examiner_.need(time); }
  std::uint64_t second_look_at() const { return examiner_.second_look_at(); }
  bool wants_another_pause(const Snapshot& snapshot) const { return examiner_.wants_another_pause(snapshot); }
  bool pause_must_examine() const { return pause_must_examine_; }
  void plan_examinations(const Snapshot& snapshot);  // Once it has been judged.

  void report_stalls(const Snapshot& snapshot, std::uint64_t longer_than);
  void report_survivors(const Snapshot& snapshot);

  void saw_event(const Event& event, bool timing_waits) {
    if (timing_waits) {
      suspects_.saw_running(event.goroutine);
    }
    if (const auto entry = reported_.find(event.goroutine);
        entry != reported_.end() && event.time > entry->second.time) {
      retract(event.goroutine, event.time);
    }
  }
  bool is_settled(const Goroutine& goroutine) const;  // Proven stuck, or parked on purpose.
  Concern concern(const Snapshot& last) const;        // The highest of any goroutine.
  std::uint64_t waited(const Goroutine& goroutine, std::uint64_t now) const { return suspects_.waited(goroutine, now); }
  std::optional<bool> is_idle(const Snapshot& snapshot, const Goroutine& goroutine) {  // By the model.
    return can_examine() ? std::optional(examiner_.is_idle(snapshot, goroutine)) : std::nullopt;
  }
  std::optional<std::size_t> reported_stack(GoroutineId id) const;  // Its hash.
  // The goroutines of each finding, with those that the last walk showed stuck in the same place.
  std::map<std::string, std::vector<GoroutineId>> extents(const Snapshot& last) const;
  std::string unconfirmed(
      const Snapshot& last) const;             // Why what looks stuck elsewhere has no finding, if anything does.
  std::string proof_of(GoroutineId id) const;  // The id of the finding that proves it stuck, or nothing.

 private:
  struct Reported {
    Kind kind;
    Certainty certainty;
    std::string finding;
    std::size_t stack;
    std::uint64_t time;
    bool lingers = false;
    std::uint32_t looks_elsewhere = 0;
  };
  struct Lingering {
    std::size_t first_size = 0;
    std::size_t size = 0;
    std::uint32_t gains = 0;  // How many later verdicts have added to it.
    bool counts = false;      // Others in the same place do not linger.

    bool grows() const { return gains >= 3 && size >= 2 * first_size; }
  };

  // Calls `visit` for each unreported goroutine that the last walk showed stuck, with the finding of its stack, or "".
  void for_each_unreported(const Snapshot& last,
                           const std::function<void(const Goroutine&, const std::string&)>& visit) const;
  Verdict judge(const Snapshot& snapshot, bool heap);
  bool lingers(const Snapshot& snapshot, const Verdict& verdict, std::uint32_t member);
  bool is_news(const Snapshot& snapshot, const Verdict& verdict, std::uint32_t member);
  void report_group(const Snapshot& snapshot, const Verdict& verdict, const Link& link, bool is_needed, bool at_exit);
  void report_stranded(const Snapshot& snapshot, const Verdict& verdict, bool at_exit);
  std::vector<std::uint32_t> stuck_by_model(const Snapshot& snapshot);  // Ascending.
  void report_groups(const Snapshot& snapshot, const Verdict& verdict, bool at_exit);
  void report_global(const Snapshot& snapshot, const Verdict& verdict, const WaitingGroup& main, bool at_exit);
  void suspect_groups(const Snapshot& snapshot, const Verdict& verdict, std::span<const std::uint32_t> ready,
                      const std::string& why_unproven);
  void suspect_standstill(const Snapshot& snapshot, const Verdict& verdict);
  void report_waits(const Snapshot& snapshot, const std::function<bool(const Goroutine&)>& selected,
                    const Finding& form);
  void record(Finding finding, const Snapshot& snapshot, std::span<const std::uint32_t> members);
  void remember_pinned(const Snapshot& snapshot, const Verdict& verdict);
  void remember_links(const Snapshot& snapshot, const Verdict& verdict);
  void retract(GoroutineId id, std::uint64_t time);

  const CodeMap& code_;
  Prover& prover_;
  const Explainer& explainer_;
  FindingStore& store_;
  Examiner examiner_;
  Suspects suspects_;
  Suspects doubts_;  // Likewise, for what only a distrusted model says.
  absl::flat_hash_map<GoroutineId, Reported> reported_;
  absl::flat_hash_map<GoroutineId, std::uint64_t> pinned_;  // Each one's share, from the last heap walk.
  absl::flat_hash_set<GoroutineId> ready_;                  // Those that the last pause was for.
  absl::flat_hash_map<std::string, Lingering> lingering_;   // By finding.
  bool pause_must_examine_ = false;
  WalkedLinks walked_links_;
  std::string distrust_;
  std::string pause_defect_;
  std::uint32_t failed_pauses_ = 0;
  std::uint32_t looks_at_standstill_ = 0;
};

}  // namespace chanwatch
