#include "monitor/growth/pile_ups.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace chanwatch {
namespace {

// While there is more to see, a pool gets longer to fill than it does at the end.
constexpr double shortest_early_window = 20;
constexpr double longest_needed_window = 300;
constexpr double shortest_doubtful_window = 2;
constexpr double shortest_period = 2;
constexpr double longest_period = 15;
constexpr double periods_in_a_watch = 16;
constexpr double growth_that_is_news = 1.25;

std::string_view explanation_of(const Pile& pile) {
  switch (pile.reason) {
    case Pile::Reason::Blocked:
      return "whatever they wait for has stopped, or cannot keep up";
    case Pile::Reason::ClientsWait:
      return "their clients get no answer";
    case Pile::Reason::CallsWait:
      return "their calls get no answer, and have not timed out";
    case Pile::Reason::BodiesUnread:
      return "each waits for the body of an HTTP response to be read or closed";
    case Pile::Reason::ConnectionsIdle:
      return "each keeps an idle HTTP connection open, as when every call has its own Transport";
    default:
      return pile.trend.is_moving() ? "they keep running, and no rise in served clients accounts for them"
                                    : "no rise in served clients accounts for them";
  }
}

std::string_view explanation_of(Doubt::Reason reason) {
  switch (reason) {
    case Doubt::Reason::Uneven:
      return "more have come and stayed, but too few, too late or too unevenly to tell: watch for longer";
    case Doubt::Reason::Standing:
      return "none has got any further, while calls or clients wait for an answer: if those are long polls, watch for "
             "longer than one takes";
    case Doubt::Reason::Unrelated:
      return "they grow as clients connect, but nothing shows that they belong to those: watch while the number of "
             "clients is steady";
    case Doubt::Reason::Surplus:
      return "they grow a little faster than clients connect: watch while the number of clients is steady";
    case Doubt::Reason::Streams:
      return "they grow like streams on a shared connection, whose clients may have left: watch while the number of "
             "streams is steady";
    default:
      return "they stand still, and over TLS or a Unix socket we cannot see whether their clients got an answer";
  }
}

using FindingsByGoroutine = absl::flat_hash_map<GoroutineId, std::string_view>;

FindingsByGoroutine by_goroutine(const std::map<std::string, std::vector<GoroutineId>>& extents) {
  FindingsByGoroutine findings;
  for (const auto& [id, goroutines] : extents) {
    for (const GoroutineId goroutine : goroutines) {
      findings[goroutine] = id;
    }
  }
  return findings;
}

std::string message_of(const Pile& pile, Window window) {
  return pile.reason == Pile::Reason::Full
             ? fmt::format("none has got any further in {:.0f} s, while clients wait for an answer", window.length())
             : fmt::format("there are {} more than {:.0f} s ago, and the old ones are still there; {}",
                           pile.trend.size - pile.trend.first_size, window.length(), explanation_of(pile));
}

// The deadlock finding that has most of the older half of them, if one does.
std::string deadlock_of(std::span<const Growth::Membership> members, const FindingsByGoroutine& findings) {
  const std::span older = members.first((members.size() + 1) / 2);
  std::map<std::string_view, std::size_t> votes;
  for (const Growth::Membership& member : older) {
    if (const auto finding = findings.find(member.id);
        finding != findings.end() && 2 * ++votes[finding->second] > older.size()) {
      return std::string(finding->second);
    }
  }
  return {};
}

// Groups that came to one site through different callers have one id.
void merge(Finding& into, Finding more) {
  const std::size_t before = into.goroutines.size();
  std::vector<GoroutineId> all;
  std::ranges::set_union(into.goroutines, more.goroutines, std::back_inserter(all));
  into.goroutines = std::move(all);
  if (into.goroutines.size() == before + more.goroutines.size()) {
    into.gained += more.gained;
    std::ranges::move(more.newcomers, std::back_inserter(into.newcomers));
  }
}

}  // namespace

Finding PileUps::describe(const Pile& pile, Window window, const std::vector<Growth::Membership>& members,
                          const Snapshot& last) const {
  const Trend& trend = pile.trend;
  const Pc created_at = trend.likeness->created_at;
  const auto is_example = [&](const Goroutine& goroutine) {
    return goroutine.created_at == created_at &&
           (trend.place == nullptr ? !last.stacks[goroutine.stack].frames.empty()
                                   : goroutine.parked && std::ranges::equal(last.stacks[goroutine.stack].frames,
                                                                            trend.place->stack, {}, &StackFrame::pc));
  };
  const auto example = std::ranges::find_if(last.goroutines, is_example);
  Finding finding;
  if (trend.is_place() && example != last.goroutines.end()) {
    // The state names the wait alike whether or not a timer is armed at the moment.
    Goroutine waiter = *example;
    waiter.wait = trend.wait;
    finding = explainer_.outline(Kind::PileUp, last, waiter);
  } else {
    // Only the go statement is the same for all of them, and from run to run.
    finding = explainer_.outline(Kind::PileUp, "go", code_.frames_of(created_at), created_at);
    finding.example = members.front().id;
    if (example != last.goroutines.end()) {
      const Finding seen = explainer_.outline(Kind::PileUp, last, *example);
      finding.stack = seen.stack;
      finding.related.push_back({"seen", seen.site, "they move about, and this is where one was", example->id});
    }
  }
  finding.certainty = Certainty::Suspected;
  finding.proof = "growth";
  finding.message = message_of(pile, window);
  finding.time = last.finished;
  std::ranges::transform(members, std::back_inserter(finding.goroutines), &Growth::Membership::id);
  finding.gained = std::ranges::count_if(members, [](const Growth::Membership& member) { return member.since > 0; });
  if (!trend.is_moving()) {
    const double since = std::ranges::min(members, {}, &Growth::Membership::since).since;
    finding.waited = static_cast<std::uint64_t>(1e9 * (window.end - since));
  }
  finding.newcomers = {{finding.stack, finding.goroutines}};
  return finding;
}

// Growth may have begun after the watch did, so the later half counts by itself, and in a long watch its later half
// too.
PileUps::Verdict PileUps::judge(const Snapshot& last, double shortest) const {
  Verdict verdict;
  const double now = growth_.watched();
  std::map<std::string, std::vector<GoroutineId>> extents;
  FindingsByGoroutine stuck;
  std::set<const Likeness*> judged;
  absl::flat_hash_set<Pc>& statements = verdict.statements;
  for (double length = std::min(now, Growth::longest_window);
       length >= std::max(shortest, std::min(now / 2, longest_needed_window)); length /= 2) {
    const Window window{now - length, now};
    const Clients::Judgement judgement = clients_.judge(growth_.trends(window), window);
    verdict.guessed = verdict.guessed || judgement.guessed;
    if (!judgement.piles.empty() && extents.empty()) {
      extents = deadlocks_.extents(last);
      stuck = by_goroutine(extents);
    }
    for (const Doubt& doubt : judgement.doubts) {
      verdict.doubts.emplace_back(doubt, window);
    }
    for (const Pile& pile : judgement.piles) {
      const Likeness& likeness = *pile.trend.likeness;
      const bool is_covered =
          pile.trend.is_place()
              ? std::ranges::any_of(judged,
                                    [&](const Likeness* other) {
                                      return other->stack.empty() && other->created_at == likeness.created_at;
                                    })
              : statements.contains(likeness.created_at);
      if (is_covered || !judged.insert(&likeness).second) {
        continue;
      }
      const std::vector<Growth::Membership> members = growth_.members_of(likeness);
      if (std::string deadlock = deadlock_of(members, stuck); !deadlock.empty()) {
        verdict.deadlocks.insert(std::move(deadlock));
        statements.insert(likeness.created_at);
        continue;
      }
      if (!growth_.saw_start_of(window)) {
        verdict.lacks_looks = true;
        judged.erase(&likeness);
        continue;
      }
      statements.insert(likeness.created_at);
      Finding finding = describe(pile, window, members, last);
      if (const auto same = std::ranges::find(verdict.findings, finding.id, &Finding::id);
          same != verdict.findings.end()) {
        merge(*same, std::move(finding));
      } else {
        verdict.findings.push_back(std::move(finding));
      }
    }
  }
  return verdict;
}

// A group that has a finding is for the gate to judge.
std::string PileUps::first_doubt(const Verdict& verdict, const Snapshot& last) const {
  if (verdict.doubts.empty()) {
    return {};
  }
  const std::map<std::string, std::vector<GoroutineId>> extents = deadlocks_.extents(last);
  const FindingsByGoroutine stuck = by_goroutine(extents);
  for (const auto& [doubt, window] : verdict.doubts) {
    const Likeness& likeness = *doubt.trend.likeness;
    const std::vector<Growth::Membership> members = growth_.members_of(likeness);
    if (!verdict.statements.contains(likeness.created_at) && deadlock_of(members, stuck).empty()) {
      const Position site = describe({doubt.trend}, window, members, last).site;
      return fmt::format("{} goroutines at {}:{} may be piling up; {}", members.size(), site.file, site.line,
                         explanation_of(doubt.reason));
    }
  }
  return {};
}

void PileUps::report(Verdict verdict, double least_growth) {
  for (auto& [id, known] : known_) {
    known.size = 0;
  }
  growing_deadlocks_ = std::move(verdict.deadlocks);
  for (Finding& finding : verdict.findings) {
    Known& known = known_[finding.id];
    known.size = finding.goroutines.size();
    known.gained = finding.gained;
    if (static_cast<double>(known.size) > least_growth * static_cast<double>(known.reported_size)) {
      known.reported_size = known.size;
      news_.push_back(std::move(finding));
    }
  }
}

void PileUps::judge_if_due(const Snapshot& last) {
  const double now = growth_.watched();
  if (now >= shortest_early_window &&
      now >= judged_ + std::clamp(now / periods_in_a_watch, shortest_period, longest_period)) {
    judged_ = now;
    report(judge(last, shortest_early_window), growth_that_is_news);
  }
}

void PileUps::conclude(const Snapshot& last) {
  if (growth_.watched() < Growth::shortest_window) {
    const Verdict early = judge(last, std::max(growth_.watched(), shortest_doubtful_window));
    if (!early.findings.empty()) {
      const Position& site = early.findings.front().site;
      doubt_ = fmt::format("ever more goroutines are at {}:{}, and it takes {:g} s to tell a pile-up", site.file,
                           site.line, Growth::shortest_window);
    }
    return;
  }
  Verdict verdict = judge(last, Growth::shortest_window);
  if (verdict.lacks_looks) {
    doubt_ = "goroutines may have begun to pile up late in the watch, when the budget allowed too few looks to tell";
  } else if (verdict.guessed) {
    doubt_ = "goroutines grow as if clients were joining, but we lack the rights to see that those are served";
  } else {
    doubt_ = first_doubt(verdict, last);
  }
  report(std::move(verdict), 1);
}

void PileUps::add_sizes(std::map<std::string, std::uint64_t>& sizes) const {
  for (const auto& [id, known] : known_) {
    sizes[id] = known.size;
  }
}

void PileUps::add_counts(Summary& summary) const {
  summary.suspected += known_.size();
  summary.piling_up = growing_deadlocks_;
  summary.pile_up_doubt = doubt_;
  for (const auto& [id, known] : known_) {
    if (known.size > 0) {
      summary.piling_up.insert(id);
      summary.gained[id] = known.gained;
    }
  }
}

}  // namespace chanwatch
