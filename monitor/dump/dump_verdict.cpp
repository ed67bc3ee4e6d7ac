#include "monitor/dump/dump_verdict.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "monitor/dump/dump_details.hpp"
#include "monitor/explain/explainer.hpp"
#include "monitor/explain/predictions.hpp"
#include "monitor/finding_store.hpp"
#include "monitor/triage/triage.hpp"

namespace chanwatch {
namespace {

constexpr std::uint64_t minute = 60'000'000'000;

class DumpJudge {
 public:
  DumpJudge(const Dump& dump, const Subject& subject)
      : dump_(dump),
        snapshot_(dump.snapshot),
        code_(subject),
        index_(subject.model == nullptr ? nullptr : std::make_unique<CallIndex>(*subject.model)),
        prover_(code_, index_.get()),
        explainer_(code_, history_, nullptr) {
    snapshot_.consistent = true;  // Or a goroutine with no stack would be left out, rather than do anything.
    if (subject.model != nullptr) {
      release_timer_waits();
    }
    verdict_ = prover_.judge(snapshot_, {.model = dump.defect.empty(), .heap = false});
  }

  DumpVerdict judge() {
    report_stuck();
    for (const WaitingGroup& group : verdict_.groups) {
      if (group.stuck.empty()) {
        report_wait(group.members, why_unproven(group));
      }
    }
    report_other_waits();
    DumpVerdict verdict{store_.take_news(), {.goroutines = snapshot_.goroutines.size()}};
    rank(verdict);
    store_.add_counts(verdict.summary);
    return verdict;
  }

 private:
  // Its findings have the waits, so they take the order and the reasons of their groups.
  void rank(DumpVerdict& verdict) const {
    const Snapshot detailed = with_details(dump_, code_);
    absl::flat_hash_map<GoroutineId, Finding*> findings;
    for (Finding& finding : verdict.findings) {
      std::ranges::for_each(finding.goroutines, [&](GoroutineId id) { findings[id] = &finding; });
    }
    const auto is_stuck = [&](const Goroutine& each) {
      return findings.contains(each.id) && is_deadlock(findings.at(each.id)->kind);
    };
    triage::Triage found = triage::triage(
        code_, detailed,
        {.is_proven = [](const Goroutine&) { return false; },
         .is_steady = [](const Goroutine&) { return true; },
         .waited = [&](const Goroutine& each) { return dump_.minutes[&each - detailed.goroutines.data()] * minute; },
         .is_idle = [](const Goroutine&) { return std::nullopt; }});
    const triage::DetailsIndex index(code_, detailed);
    absl::flat_hash_map<std::string, std::size_t> ranks;
    for (std::size_t at = 0; at < found.groups.size(); ++at) {
      const Goroutine& example = detailed.goroutines[found.examples[at]];
      Unproven& group = found.groups[at];
      group.why = findings.contains(example.id) ? findings[example.id]->message
                                                : "it is not in a wait that chanwatch can judge";
      if (findings.contains(example.id) && ranks.try_emplace(findings[example.id]->id, at).second) {
        triage::add_holders(*findings[example.id], index, example);
      }
      if (group.created_at && group.created_at->line == 0) {
        group.created_at.reset();
      }
      if (!is_stuck(example) && !group.stack.empty()) {
        verdict.summary.unproven.push_back(std::move(group));
      }
    }
    verdict.summary.chains = std::move(found.chains);
    std::ranges::stable_sort(verdict.findings, {}, [&](const Finding& finding) {
      return std::pair(!is_deadlock(finding.kind), ranks.contains(finding.id) ? ranks.at(finding.id) : SIZE_MAX);
    });
  }

  bool is_timer(ObjectId id) const {
    const Model& model = *code_.subject().model;
    const std::uint32_t maker = model.objects[id].function;
    return maker != no_id && model.functions[maker].name.starts_with("time.");
  }

  // The model leaves it to memory to say that a timer is armed, and a dump does not.
  void release_timer_waits() {
    const Model& model = *code_.subject().model;
    absl::flat_hash_map<std::pair<std::uint32_t, Pc>, bool> timed;
    for (Goroutine& goroutine : snapshot_.goroutines) {
      if (goroutine.wait != Wait::Receive && goroutine.wait != Wait::Select) {
        continue;
      }
      const auto [known, added] = timed.try_emplace({goroutine.stack, goroutine.created_at});
      for (const Need& need : added ? needs_of(model, prover_.placement(snapshot_, goroutine), goroutine.wait, 0).any_of
                                    : std::vector<Need>()) {
        known->second |= std::ranges::any_of(model.list(model.points[need.point].targets),
                                             [&](ObjectId id) { return is_timer(id); });
      }
      goroutine.wait = known->second ? Wait::None : goroutine.wait;
    }
  }

  void report_stuck() {
    for (const WaitingGroup& group : verdict_.groups) {
      const Goroutine& first = snapshot_.goroutines[group.members.front()];
      if (!group.stuck.empty() && !is_parked_main(first)) {
        Finding finding = explainer_.outline(Kind::PartialDeadlock, snapshot_, first);
        explainer_.explain_deadlock(finding, snapshot_, verdict_, group);
        finding.message += "; but a dump is no proof";
        record(std::move(finding), group.stuck);
      }
    }
  }

  std::string why_unproven(const WaitingGroup& group) const {
    if (group.counterpart != no_id) {
      const Position where = code_.position(group.counterpart);
      return fmt::format("live code may release it, with the {} in {}",
                         name_of(code_.subject().model->points[group.counterpart].action), where.function);
    }
    const std::string& why = code_.subject().model != nullptr && !dump_.defect.empty() ? "the dump is not complete"
                             : verdict_.obstacle.empty()                               ? group.needs.unknown
                                                                                       : verdict_.obstacle;
    return "whether it has a counterpart is unknown, as " + why;
  }

  // Those that the prover takes to be live.
  void report_other_waits() {
    std::map<std::pair<std::uint32_t, Pc>, std::vector<std::uint32_t>> groups;
    for (std::uint32_t index = 0; index < snapshot_.goroutines.size(); ++index) {
      const Goroutine& goroutine = snapshot_.goroutines[index];
      if (!goroutine.system && goroutine.wait == Wait::None && !why_waiting(index).empty()) {
        groups[{goroutine.stack, goroutine.created_at}].push_back(index);
      }
    }
    for (const auto& [place, members] : groups) {
      report_wait(members, std::string(why_waiting(members.front())));
    }
  }

  std::string_view why_waiting(std::uint32_t index) const {
    const Goroutine& goroutine = dump_.snapshot.goroutines[index];
    const std::string& state = snapshot_.states[goroutine.state];
    return goroutine.wait != Wait::None ? "a timer may wake it"
           : state == "IO wait"         ? "it waits for the outside world"
           : state == unnamed_wait      ? "the dump does not say for what, but most likely a channel or a select"
                                        : "";
  }

  void report_wait(std::span<const std::uint32_t> members, const std::string& why) {
    Finding finding = explainer_.outline(Kind::Stall, snapshot_, dump_.snapshot.goroutines[members.front()]);
    finding.proof = "dump";
    finding.message = why;
    record(std::move(finding), members);
  }

  void record(Finding finding, std::span<const std::uint32_t> members) {
    finding.certainty = Certainty::Suspected;
    if (finding.created_at && finding.created_at->line == 0) {
      finding.created_at.reset();  // The dump names none.
    }
    for (const std::uint32_t member : members) {
      finding.goroutines.push_back(snapshot_.goroutines[member].id);
      if (dump_.minutes[member] > 0) {
        finding.waited = std::max(finding.waited.value_or(0), dump_.minutes[member] * minute);
      }
    }
    store_.record(std::move(finding));
  }

  const Dump& dump_;
  Snapshot snapshot_;
  CodeMap code_;
  std::unique_ptr<CallIndex> index_;
  Prover prover_;
  ChannelHistory history_;
  Explainer explainer_;
  FindingStore store_;
  Verdict verdict_;
};

}  // namespace

DumpVerdict judge_dump(const Dump& dump, const Subject& subject) {
  DumpVerdict verdict = DumpJudge(dump, subject).judge();
  Predictions predictions(subject);
  for (Finding& finding : verdict.findings) {
    predictions.compare(finding);
  }
  verdict.summary.predictions = predictions.list();
  verdict.summary.model = subject.model == nullptr ? "none" : "unchecked";
  if (!dump.defect.empty()) {
    verdict.summary.defects = {dump.defect};
  }
  return verdict;
}

}  // namespace chanwatch
