#include "report/metrics.hpp"

#include <fmt/core.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>

#include "base/printable.hpp"

namespace chanwatch {
namespace {

constexpr std::uint64_t kept_after_end = 900'000'000'000;  // Long enough for an alert on the fault that ended it.
constexpr std::size_t most_ended = 1'000;
constexpr std::size_t longest_label = 200;

struct Family {
  const char* name;
  const char* help;

  bool operator<(const Family& other) const { return std::string_view(name) < other.name; }
};

constexpr Family deadlocked{"deadlocked_goroutines",
                            "Goroutines that will never wake, or only at shutdown, by where they wait."};
constexpr Family stranded{"stranded_goroutines", "Those of the deadlocked goroutines that a shutdown would release."};
constexpr Family lingering{"lingering_goroutines", "Idle goroutines that nothing will wake, and that do not count."};
constexpr Family piled_up{"piled_up_goroutines", "Goroutines in a group that keeps growing, by where they are."};
constexpr Family pinned{"pinned_bytes", "Memory that only deadlocked goroutines keep alive."};
constexpr Family faults{"safety_faults_total", "Panics in channel operations."};
constexpr Family violations{"protocol_violations_total", "Goroutines that have left the protocol, by where they did."};
constexpr Family watched{"watched_processes", "Processes being watched."};
constexpr Family started{"goroutines_started_total", "About how many goroutines the processes have started."};
constexpr Family targets{"targets", "Processes being watched, in all."};
constexpr Family without_model{"targets_without_model", "Those of them that no model matches."};
constexpr Family inconclusive{"targets_inconclusive",
                              "Those of them in which a limit or a defect may hide a deadlock."};
constexpr Family goroutines{"goroutines", "Goroutines at the last look."};
constexpr Family suppressed{"suppressed_findings", "Findings that a suppression covers."};
constexpr Family longest_pause{"longest_pause_seconds", "The longest that a process has been stopped."};
constexpr Family budget_used{"budget_used_ratio", "What watching has cost, over what the budget has allowed."};
constexpr Family events{"events_total", "Events consumed."};
constexpr Family dropped{"dropped_events_total", "Events lost to a full buffer."};
constexpr Family pauses{"pauses_total", "Times that a process has been stopped."};
constexpr Family spent{"cost_seconds_total", "CPU time that watching has cost, in probes and in chanwatch."};
constexpr Family allowed{"budget_seconds_total", "CPU time that the budget has allowed."};
constexpr Family failures{"target_failures_total", "Processes that could not be watched."};
constexpr Family own_errors{"own_errors_total", "Model mismatches and retracted proofs, which are bugs in chanwatch."};

using Labels = std::map<std::string, std::string>;

// The end of a name tells the most.
std::string label_text(std::string_view text) {
  return printable(text.substr(text.size() - std::min(text.size(), longest_label)));
}

std::string site_text(const Position& site) {
  const std::size_t slash = site.file.rfind('/');
  const std::size_t start = slash == std::string::npos || slash == 0 ? 0 : site.file.rfind('/', slash - 1) + 1;
  return label_text(fmt::format("{}:{}", site.file.substr(start), site.line));
}

Labels labels_of(const Origin& origin) {
  return {{"executable", label_text(origin.executable)}, {"container", origin.container}};
}

void add_counts(TargetStats& sum, const TargetStats& more) {
  sum.events += more.events;
  sum.dropped += more.dropped;
  sum.pauses += more.pauses;
  sum.cost_seconds += more.cost_seconds;
  sum.allowed_seconds += more.allowed_seconds;
  sum.longest_pause_seconds = std::max(sum.longest_pause_seconds, more.longest_pause_seconds);
}

}  // namespace

class Metrics::Families {
 public:
  template <typename Number>
  void add(Family family, Number value, Labels labels = {}) {
    std::map<Labels, double>& series = values_[family];
    if (series.size() >= most_series && !series.contains(labels)) {
      for (auto& [name, text] : labels) {
        text = name == "certainty" || name == "kind" ? text : "other";
      }
    }
    series[labels] += static_cast<double>(value);
  }

  void declare(Family family) { values_.try_emplace(family); }

  std::string text() const {
    std::vector<prometheus::MetricFamily> families;
    for (const auto& [family, series] : values_) {
      const bool counts = std::string_view(family.name).ends_with("_total");
      prometheus::MetricFamily& out = families.emplace_back(
          prometheus::MetricFamily{std::string("chanwatch_") + family.name, family.help,
                                   counts ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge});
      for (const auto& [labels, value] : series) {
        prometheus::ClientMetric& metric = out.metric.emplace_back();
        metric.counter.value = metric.gauge.value = value;
        for (const auto& [name, label] : labels) {
          metric.label.push_back({name, label});
        }
      }
    }
    return prometheus::TextSerializer().Serialize(families);
  }

 private:
  std::map<Family, std::map<Labels, double>> values_;
};

Metrics::Target Metrics::add_target(Origin origin) {
  const std::lock_guard lock(mutex_);
  targets_[++last_].origin = std::move(origin);
  return last_;
}

void Metrics::update(Target id, const Finding& finding, bool with_lingering) {
  const std::lock_guard lock(mutex_);
  std::map<std::string, Tally>& findings = targets_.at(id).findings;
  if (finding.kind == Kind::ModelMismatch || finding.kind == Kind::Retracted) {
    own_errors_ += findings.try_emplace(finding.id, Tally{finding.kind}).second ? 1 : 0;
    return;
  }
  // It has every goroutine of the others.
  if (finding.kind == Kind::GlobalDeadlock && finding.certainty == Certainty::Proven) {
    std::erase_if(findings, [](const auto& entry) {
      return entry.second.kind == Kind::PartialDeadlock || entry.second.kind == Kind::Stranded;
    });
  }
  Tally& tally = findings.try_emplace(finding.id, Tally{finding.kind, finding.site}).first->second;
  (finding.certainty == Certainty::Proven ? tally.proven : tally.suspected) = finding.goroutines;
  (finding.certainty == Certainty::Proven ? tally.proven_counts : tally.suspected_counts) =
      is_counted(finding, with_lingering);
  tally.pinned_bytes = std::max(tally.pinned_bytes, finding.pinned_bytes.value_or(0));
  tally.suppressed = finding.ignored.has_value();
}

void Metrics::update(Target id, const TargetStats& stats) {
  const std::lock_guard lock(mutex_);
  targets_.at(id).stats = stats;
}

void Metrics::end_target(Target id, std::uint64_t now) {
  const std::lock_guard lock(mutex_);
  targets_.at(id).ended = now;
  forget_the_long_gone(now);
}

void Metrics::add_overhead(double cost_seconds, double allowed_seconds) {
  const std::lock_guard lock(mutex_);
  add_counts(gone_, {.cost_seconds = cost_seconds, .allowed_seconds = allowed_seconds});
}

std::uint64_t Metrics::Watched::panics(const std::string& id) const {
  const Tally& tally = findings.at(id);
  const auto counted = stats.panics.find(id);
  return tally.inherited_panics + std::max(tally.proven.size(), counted == stats.panics.end() ? 0 : counted->second);
}

// A finding comes a moment before the first count of it.
std::uint64_t Metrics::Watched::suspects(const std::string& id) const {
  const Tally& tally = findings.at(id);
  if (const auto counted = stats.suspects.find(id); counted != stats.suspects.end()) {
    return counted->second;
  }
  return std::ranges::count_if(tally.suspected,
                               [&](GoroutineId each) { return !std::ranges::binary_search(tally.proven, each); });
}

// A counter that fell would look like one that had been reset, and had risen again.
void Metrics::carry_over(const Watched& gone) {
  add_counts(gone_, gone.stats);
  const auto heir = std::find_if(targets_.rbegin(), targets_.rend(), [&](const auto& entry) {
    return entry.second.origin.executable == gone.origin.executable &&
           entry.second.origin.container == gone.origin.container;
  });
  if (heir == targets_.rend()) {
    return;
  }
  heir->second.inherited_starts += gone.inherited_starts + gone.stats.started;
  for (const auto& [id, tally] : gone.findings) {
    if (is_channel_fault(tally.kind) && !tally.suppressed) {
      heir->second.findings.try_emplace(id, Tally{tally.kind, tally.site}).first->second.inherited_panics +=
          gone.panics(id);
    }
  }
}

void Metrics::count_failure() {
  const std::lock_guard lock(mutex_);
  ++failures_;
}

void Metrics::forget_the_long_gone(std::uint64_t now) {
  std::size_t ended = std::ranges::count_if(targets_, [](const auto& entry) { return entry.second.ended.has_value(); });
  for (auto entry = targets_.begin(); entry != targets_.end();) {
    const auto target = entry++;
    if (target->second.ended && (ended > most_ended || now > *target->second.ended + kept_after_end)) {
      --ended;
      carry_over(targets_.extract(target).mapped());
    }
  }
}

void Metrics::add_deadlock(Families& families, const Tally& tally, std::size_t suspects, const Labels& place) {
  bool pins = false;
  const auto add = [&](Certainty certainty, std::size_t count, bool counts) {
    if (count == 0) {
      return;
    }
    Labels labels = place;
    labels["certainty"] = name_of(certainty);
    families.add(counts ? deadlocked : lingering, count, labels);
    if (tally.kind == Kind::Stranded) {
      families.add(stranded, count, labels);
    }
    pins = pins || counts;
  };
  add(Certainty::Proven, tally.proven.size(), tally.proven_counts);
  add(Certainty::Suspected, suspects, tally.suspected_counts);
  if (pins) {
    families.add(pinned, tally.pinned_bytes, place);
  }
}

void Metrics::add_findings(Families& families, const Watched& target) {
  for (const auto& [id, tally] : target.findings) {
    Labels labels = labels_of(target.origin);
    labels.insert({{"site", site_text(tally.site)}, {"function", label_text(tally.site.function)}});
    if (tally.suppressed) {
      families.add(suppressed, target.ended ? 0 : 1);
    } else if (is_deadlock(tally.kind) && !target.ended) {
      add_deadlock(families, tally, target.suspects(id), labels);
    } else if (tally.kind == Kind::PileUp && !target.ended && target.suspects(id) > 0) {
      families.add(piled_up, target.suspects(id), labels);
    } else if (is_channel_fault(tally.kind)) {
      labels["kind"] = name_of(tally.kind);
      families.add(faults, target.panics(id), labels);
    } else if (tally.kind == Kind::ProtocolViolation) {
      families.add(violations, tally.proven.size(), labels);
    }
  }
}

std::string Metrics::text(std::uint64_t now) {
  const std::lock_guard lock(mutex_);
  forget_the_long_gone(now);
  Families families;
  for (const Family& family : {targets, without_model, inconclusive, goroutines, suppressed}) {
    families.add(family, 0);
  }
  for (const Family& family : {piled_up, stranded, lingering}) {
    families.declare(family);
  }
  TargetStats sum = gone_;
  // The living come first, so that it is the ended that go under "other".
  for (const bool ended : {false, true}) {
    for (const auto& [id, target] : targets_) {
      if (target.ended.has_value() != ended) {
        continue;
      }
      add_counts(sum, target.stats);
      add_findings(families, target);
      families.add(started, target.inherited_starts + target.stats.started, labels_of(target.origin));
      if (!ended) {
        families.add(watched, 1, labels_of(target.origin));
        families.add(targets, 1);
        families.add(without_model, !target.stats.has_model);
        families.add(inconclusive, target.stats.inconclusive);
        families.add(goroutines, target.stats.goroutines);
      }
    }
  }
  families.add(events, sum.events);
  families.add(dropped, sum.dropped);
  families.add(pauses, sum.pauses);
  families.add(longest_pause, sum.longest_pause_seconds);
  families.add(spent, sum.cost_seconds);
  families.add(allowed, sum.allowed_seconds);
  if (sum.allowed_seconds > 0) {
    families.add(budget_used, sum.cost_seconds / sum.allowed_seconds);
  }
  families.add(failures, failures_);
  families.add(own_errors, own_errors_);
  return families.text();
}

}  // namespace chanwatch
