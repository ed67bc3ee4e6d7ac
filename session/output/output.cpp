#include "session/output/output.hpp"

#include "base/error.hpp"
#include "report/json.hpp"
#include "report/source_digest.hpp"
#include "session/output/console.hpp"

namespace chanwatch {
namespace {

bool takes_standard_output(const WatchOptions& options) {
  return options.json == "-" || options.html == "-" || options.pprof == "-" || options.record == "-";
}

std::optional<Gate> gate_of(const GateOptions& options) {
  if (options.baseline.empty()) {
    return options.fail_on.empty() && !options.least_work ? std::nullopt
                                                          : std::optional(Gate(parse_fail_on(options.fail_on), {}));
  }
  std::ifstream file(options.baseline, std::ios::binary);
  if (!file) {
    throw system_error("cannot open the baseline " + options.baseline, "name a file that --json wrote");
  }
  return Gate(parse_fail_on(options.fail_on), read_baseline(file, options.baseline));
}

}  // namespace

struct Output::Shared {
  Shared(int text_descriptor, const WatchOptions& options)
      : rules(options.gate),
        with_lingering(options.lingering),
        lists_all(options.all),
        gate(gate_of(rules)),
        server(options.metrics.empty() ? nullptr : std::make_unique<MetricsServer>(options.metrics)),
        streams(takes_standard_output(options) ? STDERR_FILENO : text_descriptor, options.json) {}

  GateOptions rules;
  bool with_lingering;
  bool lists_all;
  std::mutex gate_mutex;
  std::optional<Gate> gate;
  std::unique_ptr<MetricsServer> server;
  Streams streams;
};

Output::Output(int text_descriptor, const std::string& command, const WatchOptions& options)
    : shared_(std::make_shared<Shared>(text_descriptor, options)),
      text_(console::wants_colour(shared_->streams.text_descriptor()), working_directory()),
      documents_(command, options) {
  const FailOn chosen = parse_fail_on(options.gate.fail_on);
  if (chosen.kinds.contains(Kind::Stall) && options.stall.count() == 0 && (command == "attach" || command == "watch")) {
    throw Error("--fail-on stall could never fail, as no wait counts as a stall", "give --stall a length of time");
  }
  if (chosen.kinds == std::set{Kind::PileUp} && command == "check") {
    throw Error("--fail-on pile-up could never fail, as only a running program shows one", "leave `pile-up` out");
  }
  if (chosen.kinds == std::set{Kind::Stranded} && command == "check") {
    throw Error("--fail-on stranded could never fail, as only a running program shows that", "use `partial-deadlock`");
  }
  if (chosen.least == Certainty::Proven && command == "check") {
    throw Error("--fail-on proven could never fail, as the findings of check are possible", "leave `proven` out");
  }
}

Output::Output(const Output& whole, Origin origin)
    : shared_(whole.shared_),
      is_part_(true),
      origin_(std::move(origin)),
      text_(console::wants_colour(shared_->streams.text_descriptor()), working_directory()),
      documents_("", {}),
      wall_offset_(wall_offset_at(monotonic_now())) {}

Output::~Output() {
  if (target_) {
    shared_->server->metrics().end_target(*target_, monotonic_now());
  }
}

void Output::copy_text_to(const std::string& path) { shared_->streams.copy_text_to(path); }

void Output::begin(std::uint64_t start, std::int64_t wall_offset) {
  start_ = start;
  wall_offset_ = wall_offset;
  if (!is_part_) {
    shared_->streams.empty_json();
  }
  if (serves_metrics() && origin_) {
    target_ = shared_->server->metrics().add_target(*origin_);
  }
}

void Output::write_text(const std::function<std::string(TextReport&)>& describe) {
  std::string text = describe(text_);
  if (is_part_ && !text.empty()) {
    text.insert(text.find_first_not_of('\n'), TextReport::describe(*origin_));
  }
  shared_->streams.write_text(text, shared_->streams.has_copy() ? describe(copy_text_) : "");
}

void Output::write(Finding finding) {
  if (!finding.ignored && !unsuppressed_.contains(finding.id)) {
    finding.ignored = reason_to_suppress(shared_->rules.suppressions, finding);
    if (finding.ignored) {
      Certainty& surest = suppressed_.try_emplace(finding.id, finding.certainty).first->second;
      surest = std::min(surest, finding.certainty);
    } else {
      unsuppressed_.insert(finding.id);
      suppressed_.erase(finding.id);
    }
  }
  const Standing standing{finding.certainty, counts(finding)};
  if (Standing& known = standings_.try_emplace(finding.id, standing).first->second;
      standing.certainty <= known.certainty) {
    known = standing;
  }
  const auto [digest, is_first] = source_digests_.try_emplace(finding.id);
  finding.source_digest = digest->second = is_first ? source_digest(finding) : digest->second;
  if (target_) {
    shared_->server->metrics().update(*target_, finding, shared_->with_lingering);
  }
  shared_->streams.write_json(json_line(finding, wall_offset_, origin_));
  if (held_back_) {
    held_back_->push_back(finding);
  } else {
    write_text([&](TextReport& report) { return report.describe(finding, shared_->with_lingering); });
  }
  documents_.add(finding);
  if (const std::lock_guard lock(shared_->gate_mutex); shared_->gate) {
    shared_->gate->add(finding, shared_->with_lingering);
  }
}

void Output::write(const TraceStep& step) {
  shared_->streams.write_json(json_line(step, wall_offset_));
  write_text([&](TextReport& report) { return report.describe(step, start_); });
}

void Output::write(const GoroutineState& goroutine) {
  shared_->streams.write_json(json_line(goroutine, wall_offset_));
  write_text([&](TextReport& report) { return report.describe(goroutine, start_); });
}

void Output::write(const Tracing& tracing, std::uint64_t time) {
  shared_->streams.write_json(json_line(tracing, time, wall_offset_, origin_));
  if (!is_part_) {
    write_text([&](TextReport&) { return TextReport::describe(tracing); });
  }
}

void Output::write_start(const std::string& model_path) {
  shared_->streams.write_json(json_line(ProcessNews{"started", model_path}, monotonic_now(), wall_offset_, *origin_));
  write_text([&](TextReport&) { return TextReport::describe(ProcessNews{"started", model_path}); });
}

void Output::write_failure(const std::string& why) {
  shared_->streams.write_json(json_line(ProcessNews{"failed", "", why}, monotonic_now(), wall_offset_, *origin_));
  write_text([&](TextReport&) { return TextReport::describe(ProcessNews{"failed", "", why}); });
  if (serves_metrics()) {
    shared_->server->metrics().count_failure();
  }
}

bool Output::counts(const Finding& finding) const { return is_counted(finding, shared_->with_lingering); }

bool Output::has_gate() const { return shared_->gate.has_value(); }

bool Output::gates_on(Kind kind, Certainty certainty) const {
  return shared_->gate && shared_->gate->fail_on().has(kind, certainty);
}

bool Output::serves_metrics() const { return shared_->server != nullptr; }

void Output::update(const TargetStats& stats) {
  if (target_) {
    shared_->server->metrics().update(*target_, stats);
  }
}

void Output::add_overhead(double cost_seconds, double allowed_seconds) {
  if (serves_metrics()) {
    shared_->server->metrics().add_overhead(cost_seconds, allowed_seconds);
  }
}

void Output::beat() {
  if (serves_metrics() && !is_part_ && !shared_->streams.is_busy()) {
    shared_->server->beat();
  }
}

bool Output::is_uncounted(const std::string& id) const {
  const auto standing = standings_.find(id);
  return standing != standings_.end() && !standing->second.counts;
}

void Output::discount(Summary& summary) const {
  for (const auto& [id, certainty] : suppressed_) {
    --(certainty == Certainty::Proven ? summary.findings : summary.suspected);
    ++summary.suppressed;
  }
  for (const auto& [id, standing] : standings_) {
    if (!standing.counts && !suppressed_.contains(id)) {
      --(standing.certainty == Certainty::Proven ? summary.findings : summary.suspected);
      ++summary.lingering;
    }
  }
}

// A deadlock that would not count if it were proven leaves nothing open.
void Output::add_unconfirmed(Summary& summary) const {
  for (const auto& [id, why] : summary.unconfirmed) {
    if (summary.inconclusive.empty() && !suppressed_.contains(id) && !is_uncounted(id) &&
        (!has_gate() || gates_on(Kind::PartialDeadlock, Certainty::Proven) ||
         gates_on(Kind::Stranded, Certainty::Proven))) {
      summary.inconclusive = why;
    }
  }
}

Summary Output::conclude(Summary summary, bool with_unproven) {
  discount(summary);
  add_unconfirmed(summary);
  if (std::optional<Gate>& gate = shared_->gate; gate && !is_part_) {
    gate->add_ending(summary, summary.work && !expects_work_ && !summary.processes);
    summary.gate =
        gate->judge(summary.work, doubts_of(summary, gate->baseline(), shared_->rules.least_work, expects_work_));
  }
  shared_->streams.write_json(
      is_part_ ? json_line(ProcessNews{.event = "ended", .summary = summary}, monotonic_now(), wall_offset_, *origin_)
               : json_line(summary));
  // One process among many gets one line.
  Summary shown = summary;
  if (is_part_) {
    shown.cost.reset();
    shown.predictions.clear();
  }
  write_text([&](TextReport& report) {
    const bool lists = with_unproven || shared_->lists_all;
    std::string text = lists ? report.describe_chains(shown, shared_->lists_all) : "";
    for (const Finding& finding : held_back_.value_or(std::vector<Finding>())) {
      // A dump's waits are among its groups.
      text += finding.proof == "dump" && !finding.ignored ? "" : report.describe(finding, shared_->with_lingering);
    }
    return text + (lists ? report.describe_unproven(shown, shared_->lists_all) : "") + report.describe(shown);
  });
  return summary;
}

CheckSummary Output::conclude(CheckSummary summary, std::vector<std::string> doubts) {
  if (shared_->gate) {
    summary.gate = shared_->gate->judge({}, std::move(doubts));
  }
  shared_->streams.write_json(json_line(summary));
  write_text([&](TextReport& report) { return report.describe(summary); });
  return summary;
}

void Output::write_documents(const std::string& program, const Subject& subject, const Summary& summary,
                             std::uint64_t end) {
  failed_ = !documents_.write(program, subject, summary, {start_, end, wall_offset_}) || failed_;
}

bool Output::failed() const { return failed_ || shared_->streams.failed(); }

int Output::exit_status(const Summary& summary) const {
  return (summary.gate ? summary.gate->verdict == "fail" : summary.findings > 0)            ? status::findings
         : failed()                                                                         ? status::failed
         : (summary.gate ? summary.gate->verdict != "pass" : !summary.inconclusive.empty()) ? status::inconclusive
                                                                                            : status::clean;
}

}  // namespace chanwatch
