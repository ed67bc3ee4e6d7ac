#include "report/gate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/math/special_functions/beta.hpp>

#include "base/error.hpp"
#include "base/printable.hpp"

namespace chanwatch {
namespace {

constexpr double tolerance = 1.25;
constexpr double significance = 0.01;
constexpr double least_units = 50;  // Go hands ids out 16 at a time.
constexpr std::uint64_t default_least_work = 20;
constexpr double busy_share_of_a_core = 0.02;
constexpr double busy_events_a_second = 20;
constexpr double least_share_of_cpu = 0.1;  // Of the baseline's.
constexpr double least_share_of_starts = 0.02;
constexpr double chance_goroutines = 2;  // So few more are no growth.

int sureness(Certainty certainty) {
  return certainty == Certainty::Proven ? 2 : certainty == Certainty::Possible ? 1 : 0;
}

// Closures are numbered in order, and take the name of any function that their maker is inlined into.
std::string lasting_name(std::string_view function) {
  std::string name = without_type_arguments(function);
  for (const std::string_view suffix : {".func", ".gowrap", ".deferwrap", "-range"}) {
    for (std::size_t at = 0; (at = name.find(suffix, at)) != std::string::npos; ++at) {
      if (std::isdigit(static_cast<unsigned char>(name[at + suffix.size()])) != 0) {
        name = name.substr(0, at) + ".func";
      }
    }
  }
  return name;
}

// All that stays when lines move within a function, which changes an id. A closure with another number may be another
// closure, so it must also wait as far from its go statement as before.
auto likeness_of(const GatedFinding& finding, bool renumbered) {
  const Position creator = finding.created_at.value_or(Position{});
  const auto name = renumbered ? lasting_name : without_type_arguments;
  const bool is_inside = lasting_name(finding.site.function).starts_with(lasting_name(creator.function));
  return std::tuple(is_deadlock(finding.kind) ? Kind::PartialDeadlock : finding.kind, finding.operation,
                    name(finding.site.function), name(creator.function),
                    renumbered && finding.created_at && is_inside ? finding.site.line - creator.line : 0);
}

// The goroutines of a pile-up that move about are known by their go statement alone, and may be seen at rest next time.
bool is_same_pile_up(const GatedFinding& one, const GatedFinding& other) {
  return one.kind == Kind::PileUp && other.kind == Kind::PileUp && one.created_at && other.created_at &&
         one.created_at->function == other.created_at->function && one.created_at->line == other.created_at->line &&
         (one.operation == "go" || other.operation == "go");
}

// Rather than another of the same shape, which has come as the old one went.
bool is_surely_same(const GatedFinding& finding, const GatedFinding& old) {
  return finding.id == old.id || is_same_pile_up(finding, old) ||
         (!finding.source_digest.empty() && finding.source_digest == old.source_digest) ||
         (finding.site.function == old.site.function && finding.site.line == old.site.line &&
          finding.created_at.value_or(Position{}).line == old.created_at.value_or(Position{}).line);
}

// Goroutines that were only idle excuse none that are stuck.
bool may_excuse(const GatedFinding& old, const GatedFinding& finding) { return !old.lingers || finding.lingers; }

// A shutdown may release some of the goroutines of one leak, and not others.
bool is_same_leak(const GatedFinding& one, const GatedFinding& other) {
  return is_deadlock(one.kind) && is_deadlock(other.kind) &&
         (one.kind == Kind::Stranded) != (other.kind == Kind::Stranded) && one.operation == other.operation &&
         one.site == other.site && one.created_at == other.created_at;
}

// Each of the baseline's findings excuses one at most. Those that only look alike are paired in the order of their
// lines, unless the text of those lines differs.
std::map<std::string, const GatedFinding*> pair_up(std::vector<const GatedFinding*> findings,
                                                   const Baseline& baseline) {
  std::map<std::string, const GatedFinding*> unpaired;
  for (const GatedFinding& old : baseline.findings) {
    unpaired[old.id] = &old;
  }
  std::map<std::string, const GatedFinding*> pairs;
  const std::vector<const GatedFinding*> all = findings;
  std::erase_if(findings, [&](const GatedFinding* finding) {
    const auto old = unpaired.find(finding->id);
    return old != unpaired.end() && may_excuse(*old->second, *finding) && pairs.insert(unpaired.extract(old)).inserted;
  });
  const auto lines = [](const GatedFinding* each) {
    return std::pair(each->site.line, each->created_at.value_or(Position{}).line);
  };
  std::vector<const GatedFinding*> rest;
  std::ranges::transform(unpaired, std::back_inserter(rest), [](const auto& entry) { return entry.second; });
  std::ranges::stable_sort(rest, {}, lines);
  std::ranges::stable_sort(findings, {}, lines);
  for (const bool renumbered : {false, true}) {
    std::multimap<decltype(likeness_of({}, false)), const GatedFinding*> alike;
    for (const GatedFinding* old : rest) {
      if (unpaired.contains(old->id)) {
        alike.emplace(likeness_of(*old, renumbered), old);
      }
    }
    for (const GatedFinding* finding : findings) {
      const auto [first, end] = alike.equal_range(likeness_of(*finding, renumbered));
      const auto match = std::find_if(first, end, [&](const auto& entry) {
        const GatedFinding& old = *entry.second;
        return may_excuse(old, *finding) &&
               (finding->source_digest.empty() || old.source_digest.empty() || is_surely_same(*finding, old));
      });
      if (match != end && pairs.try_emplace(finding->id, match->second).second) {
        unpaired.erase(match->second->id);
        alike.erase(match);
      }
    }
  }
  for (const GatedFinding* finding : findings) {
    const auto match =
        std::ranges::find_if(unpaired, [&](const auto& entry) { return is_same_pile_up(*finding, *entry.second); });
    if (match != unpaired.end() && pairs.try_emplace(finding->id, match->second).second) {
      unpaired.erase(match);
    }
  }
  for (const GatedFinding* finding : findings) {
    for (const GatedFinding* twin : all) {
      if (is_same_leak(*finding, *twin) && pairs.contains(twin->id) && may_excuse(*pairs.at(twin->id), *finding)) {
        pairs.try_emplace(finding->id, pairs.at(twin->id));
      }
    }
  }
  return pairs;
}

struct Units {
  std::string name;
  double own = 0;
  double baseline = 0;
};

// The goroutines that leak are no measure of the work, or a leak that doubled would double it too.
std::optional<Units> units_of(const Work& own, const std::vector<const GatedFinding*>& findings,
                              const Baseline& baseline) {
  const auto leaked = [](const GatedFinding& each) {
    return is_deadlock(each.kind) || each.kind == Kind::PileUp ? static_cast<double>(each.gained) : 0;
  };
  Units started{"goroutine started", static_cast<double>(own.goroutines),
                static_cast<double>(baseline.work->goroutines)};
  for (const GatedFinding* finding : findings) {
    started.own -= leaked(*finding);
  }
  for (const GatedFinding& old : baseline.findings) {
    started.baseline -= leaked(old);
  }
  if (std::min(started.own, started.baseline) >= least_units) {
    return started;
  }
  const Units time{"CPU second", own.cpu_seconds, baseline.work->cpu_seconds};
  return std::min(time.own, time.baseline) > 0 ? std::optional(time) : std::nullopt;
}

// Why a finding that is paired, and not shown to be faster, cannot pass as known.
std::string doubt_about_known(const GatedFinding& finding, const GatedFinding& old, const std::optional<Units>& units,
                              bool is_watched) {
  if (!is_surely_same(finding, old)) {
    return fmt::format(
        "[{}] is like the baseline's [{}], but its lines differ, and without the source of both runs it may be another",
        finding.id, old.id);
  }
  if (!units) {
    const bool grows =
        finding.gained > 0 || (old.gained > 0 && !is_watched && finding.certainty != Certainty::Possible);
    return grows ? fmt::format("[{}] grows, and one of the runs has no measure of work to compare that by", finding.id)
                 : "";
  }
  const double expected = static_cast<double>(old.gained) * units->own / units->baseline;
  return static_cast<double>(finding.gained) > tolerance * expected + chance_goroutines
             ? fmt::format(
                   "[{}] gained {} where the baseline's rate gives {:.0f}, which may be chance: watch for longer",
                   finding.id, finding.gained, expected)
             : "";
}

// Timers alone can look busy, but not as busy as the traffic that the baseline had.
bool falls_short_of(const Work& work, const Work& baseline) {
  const double length = baseline.seconds > 0 ? std::min(1.0, work.seconds / baseline.seconds) : 1;
  const double started = length * static_cast<double>(baseline.goroutines);
  const bool little_cpu = work.cpu_seconds < least_share_of_cpu * length * baseline.cpu_seconds;
  return started < least_units
             ? little_cpu
             : work.goroutines < default_least_work ||
                   (little_cpu && static_cast<double>(work.goroutines) < least_share_of_starts * started);
}

}  // namespace

bool FailOn::has(Kind kind, Certainty certainty) const {
  // A global deadlock takes the place of the partial ones, and a stranded goroutine is as good as in one. A stall or a
  // pile-up is never more than suspected, so to name it is to ask for that.
  return (kinds.empty() || kinds.contains(kind) || (is_deadlock(kind) && kinds.contains(Kind::PartialDeadlock))) &&
         (sureness(certainty) >= sureness(least) || ((kind == Kind::Stall || kind == Kind::PileUp) && !kinds.empty()));
}

FailOn parse_fail_on(const std::vector<std::string>& words) {
  FailOn chosen{.is_default = words.empty()};
  std::optional<Certainty> least;
  for (const std::string& word : words) {
    constexpr std::array certainties{Certainty::Proven, Certainty::Possible, Certainty::Suspected};
    const auto certainty = std::ranges::find(certainties, word, [](Certainty each) { return name_of(each); });
    if (const std::optional<Kind> kind = kind_named(word)) {
      chosen.kinds.insert(*kind);
    } else if (certainty != certainties.end()) {
      least = std::min(least.value_or(*certainty), *certainty,
                       [](Certainty one, Certainty other) { return sureness(one) < sureness(other); });
    } else {
      throw Error("--fail-on " + word + " is neither a kind nor a certainty",
                  fmt::format("choose among proven, possible, suspected, {}", fmt::join(kind_names(), ", ")));
    }
  }
  chosen.least = least.value_or(chosen.least);
  return chosen;
}

void Gate::add(const Finding& finding, bool with_lingering) {
  GatedFinding seen{finding.id,         finding.kind,   finding.certainty,           finding.operation,    finding.site,
                    finding.created_at, finding.gained, finding.ignored.has_value(), finding.source_digest};
  seen.lingers = is_lingering(finding);
  seen.counted = is_counted(finding, with_lingering);
  GatedFinding& known = findings_.try_emplace(finding.id, seen).first->second;
  const std::uint64_t gained = std::max(known.gained, seen.gained);
  const bool suppressed = known.suppressed && seen.suppressed;
  // Of many processes, it may linger in only some.
  const auto weight = [](const GatedFinding& each) { return std::pair(sureness(each.certainty), !each.lingers); };
  known = weight(seen) >= weight(known) ? seen : known;
  known.gained = gained;
  known.suppressed = suppressed;
}

void Gate::add_ending(const Summary& summary, bool saw_it_all) {
  for (auto& [id, finding] : findings_) {
    const auto count = summary.gained.find(id);
    finding.gained = std::max(finding.gained, count == summary.gained.end() ? 0 : count->second);
    finding.piles_up = summary.piling_up.contains(id);
  }
  std::erase_if(findings_,
                [](const auto& entry) { return entry.second.kind == Kind::PileUp && !entry.second.piles_up; });
  pile_up_doubt_ = counts_pile_ups() ? summary.pile_up_doubt : "";
  if (fail_on_.kinds.contains(Kind::PileUp) && !saw_it_all && summary.watched_seconds < least_seconds_for_pile_ups) {
    pile_up_doubt_ = fmt::format("it takes {:g} s of watching to tell a pile-up", least_seconds_for_pile_ups);
  }
}

bool Gate::counts_pile_ups() const {
  return (baseline_ && fail_on_.is_default) || fail_on_.has(Kind::PileUp, Certainty::Suspected);
}

bool Gate::counts(const GatedFinding& finding) const {
  return fail_on_.has(finding.kind, finding.certainty) || (finding.piles_up && counts_pile_ups());
}

// If both runs had one rate, each of the goroutines would fall to this run by its share of the work.
bool grows_faster(std::uint64_t gained, double work, std::uint64_t baseline_gained, double baseline_work) {
  constexpr double most_counted = 1e9;
  const double share = tolerance * work / (tolerance * work + baseline_work);
  return gained > 0 && share >= 0 && share <= 1 &&
         boost::math::ibeta(std::min(static_cast<double>(gained), most_counted),
                            std::min(static_cast<double>(baseline_gained), most_counted) + 1, share) < significance;
}

GateVerdict Gate::judge(const std::optional<Work>& work, std::vector<std::string> doubts) const {
  std::vector<const GatedFinding*> findings;
  std::ranges::transform(findings_, std::back_inserter(findings), [](const auto& entry) { return &entry.second; });
  const std::optional<Units> units =
      work && baseline_ && baseline_->work ? units_of(*work, findings, *baseline_) : std::nullopt;
  std::erase_if(findings, [](const GatedFinding* finding) { return !finding->counted; });
  const auto pairs = baseline_ ? pair_up(findings, *baseline_) : std::map<std::string, const GatedFinding*>();
  GateVerdict verdict{.doubts = std::move(doubts), .unit = units ? units->name : ""};
  if (!pile_up_doubt_.empty()) {
    verdict.doubts.push_back(pile_up_doubt_);
  }
  for (const GatedFinding* finding : findings) {
    GateVerdict::Entry& entry =
        verdict.findings.emplace_back(GateVerdict::Entry{finding->id, finding->kind, finding->site, "new"});
    if (const auto old = pairs.find(finding->id); old != pairs.end()) {
      entry.baseline_id = old->second->id;
      entry.status =
          units && grows_faster(finding->gained, units->own, old->second->gained, units->baseline) ? "faster" : "known";
      if (units) {
        entry.rates = {static_cast<double>(finding->gained) / units->own,
                       static_cast<double>(old->second->gained) / units->baseline};
      }
      if (std::string doubt = doubt_about_known(*finding, *old->second, units, work.has_value());
          !doubt.empty() && entry.status == "known" && !finding->suppressed && counts(*finding)) {
        verdict.doubts.push_back(std::move(doubt));
      }
    }
    entry.status = finding->suppressed ? "suppressed" : entry.status;
    entry.fails = (entry.status == "new" || entry.status == "faster") && counts(*finding);
    if (!entry.fails && !finding->suppressed && is_deadlock(finding->kind) &&
        finding->certainty == Certainty::Suspected && fail_on_.has(finding->kind, Certainty::Proven) &&
        !fail_on_.has(finding->kind, Certainty::Suspected)) {
      verdict.doubts.push_back(fmt::format("the deadlock [{}] could be neither proved nor ruled out", finding->id));
    }
  }
  verdict.verdict = std::ranges::any_of(verdict.findings, &GateVerdict::Entry::fails) ? "fail"
                    : verdict.doubts.empty()                                          ? "pass"
                                                                                      : "inconclusive";
  return verdict;
}

std::vector<std::string> doubts_of(const Summary& summary, const std::optional<Baseline>& baseline,
                                   std::optional<std::uint64_t> least_work, bool needs_work) {
  std::vector<std::string> doubts = summary.blind_spots;
  if (!summary.inconclusive.empty()) {
    doubts.push_back(summary.inconclusive);
  }
  if (!summary.cut_short.empty()) {
    doubts.push_back(summary.cut_short);
  }
  if (summary.model == "differs") {
    doubts.emplace_back("the model is not of this binary");
  } else if (summary.model == "none" && baseline && baseline->had_model) {
    doubts.emplace_back("the baseline was taken with a model, and this run has none");
  }
  const Work work = summary.work.value_or(Work{});
  const bool busy = work.goroutines >= least_work.value_or(default_least_work) ||
                    (!least_work && work.seconds > 0 &&
                     (work.cpu_seconds >= busy_share_of_a_core * work.seconds ||
                      static_cast<double>(summary.events) >= busy_events_a_second * work.seconds));
  if ((least_work || (needs_work && baseline)) && !busy) {
    doubts.push_back(fmt::format("the target was all but idle: it started about {} and used {:.2f} s of CPU",
                                 counted(work.goroutines, "goroutine"), work.cpu_seconds));
  } else if (needs_work && !least_work && baseline && baseline->work && falls_short_of(work, *baseline->work)) {
    doubts.push_back(
        fmt::format("the target was all but idle beside the baseline: it started about {} and used {:.2f} s of CPU",
                    counted(work.goroutines, "goroutine"), work.cpu_seconds));
  }
  return doubts;
}

}  // namespace chanwatch
