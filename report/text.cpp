#include "report/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "base/printable.hpp"
#include "base/source_file.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t listed_goroutines = 8;
constexpr std::size_t listed_callers = 4;
constexpr std::size_t listed_steps = 40;
constexpr std::size_t listed_unseen = 10;
constexpr std::size_t longest_excerpt = 140;

std::string source_line(const Position& position) {
  std::ifstream file = open_source(position.file);
  std::string text;
  for (std::uint32_t line = 0; line < position.line; ++line) {
    if (!std::getline(file, text)) {
      return {};
    }
  }
  text.erase(0, text.find_first_not_of(" \t"));
  text.erase(text.find_last_not_of(" \t\r") + 1);
  std::ranges::replace(text, '\t', ' ');
  return printable(text.substr(0, longest_excerpt));
}

std::string label(const Finding& finding) {
  if (finding.proof == "future") {
    return finding.operation == "assert" ? "an assertion fails after this" : "departs from its future here";
  }
  switch (finding.kind) {
    case Kind::PartialDeadlock:
    case Kind::GlobalDeadlock:
    case Kind::Stranded:
      return "blocked in this " + finding.operation;
    case Kind::UnreceivedMessage:
      return "its channel is made here";
    case Kind::NonTermination:
      return "this loop";
    case Kind::Stall:
      return "waiting here: " + finding.operation;
    case Kind::PileUp:
      return finding.operation == "go" ? "started here, and still running" : "piling up here: " + finding.operation;
    case Kind::ModelMismatch:
      return "seen here";
    case Kind::ProtocolViolation:
      return finding.breach ? finding.breach->role + " " + finding.breach->got : "here";
    case Kind::Retracted:
      return "was blocked here";
    case Kind::PropertyViolation:
      return "the run goes wrong here";
    default:
      return "panics here";
  }
}

std::string addresses(const std::vector<Address>& objects) {
  return objects.empty() ? "" : fmt::format(" ({})", fmt::join(address_texts(objects), ", "));
}

std::string size_text(std::uint64_t bytes) {
  return bytes < (1 << 20) ? fmt::format("{} KiB", (bytes + 1023) >> 10)
                           : fmt::format("{:.1f} MiB", static_cast<double>(bytes) / (1 << 20));
}

std::string cost_text(const Finding& finding) {
  std::vector<std::string> parts;
  if (finding.waited) {
    parts.push_back(fmt::format("waiting for at least {:.1f} s", static_cast<double>(*finding.waited) / 1e9));
  }
  if (finding.pinned_bytes) {
    parts.push_back("pinning " + size_text(*finding.pinned_bytes));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string sessions_text(const Summary& summary) {
  if (!summary.sessions) {
    return {};
  }
  const auto& [protocol, completed, running, violated, unknown, messages] = *summary.sessions;
  const bool has_gaps = summary.dropped > 0 || (summary.tracing && !summary.tracing->shed.empty());
  std::string text =
      fmt::format("chanwatch: sessions of {}: {} completed, {} running, {} violated, {} unknown{}\n",
                  printable(protocol), completed, running, violated, unknown,
                  has_gaps && (unknown > 0 || messages == 0) ? "; events were dropped, or shed for the budget" : "");
  for (const std::string& blind_spot : summary.gate ? std::vector<std::string>() : summary.blind_spots) {
    text += fmt::format("chanwatch: {}\n", printable(blind_spot));
  }
  return text;
}

}  // namespace

TextReport::TextReport(bool colour, std::filesystem::path base) : colour_(colour), base_(std::move(base)) {}

std::string TextReport::paint(std::string_view style, std::string_view text) const {
  return colour_ ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : std::string(text);
}

std::string TextReport::place(const Position& position) const {
  const std::string prefix = (base_ / "").string();
  const std::string file =
      prefix.size() > 1 && position.file.starts_with(prefix) ? position.file.substr(prefix.size()) : position.file;
  return printable(fmt::format("{}:{}{}{}", file.empty() ? "?" : file, position.line,
                               position.function.empty() ? "" : " in ", position.function));
}

std::string TextReport::excerpt(const Position& position, std::string_view style, char mark,
                                std::string_view label) const {
  const std::string source = source_line(position);
  const std::string bar = paint(margin, "      |");
  std::string text = fmt::format("{} {}\n", paint(margin, "     -->"), place(position));
  if (source.empty()) {
    return text + fmt::format("{} {}\n", bar, paint(style, printable(label)));
  }
  const std::string underline(std::min(source.find(" //"), source.size()), mark);
  return text + fmt::format("{} {}\n{} {}\n", paint(margin, fmt::format("{:5} |", position.line)), source, bar,
                            paint(style, underline + " " + printable(label)));
}

std::string TextReport::note(std::string_view topic, const std::string& body) const {
  return fmt::format("{} {} {}\n", paint(margin, "      ="), paint(strong, topic), body);
}

std::string TextReport::callers(const Finding& finding) const {
  std::string text;
  auto caller = std::ranges::find(finding.stack, finding.site);
  std::ranges::advance(caller, 1, finding.stack.end());
  for (std::size_t count = 0; caller != finding.stack.end(); ++count, ++caller) {
    if (count == listed_callers || caller->function.starts_with("runtime.")) {
      break;
    }
    text += note("from:", place(*caller));
  }
  return text;
}

// The end of a long run is what explains the failure.
std::string TextReport::describe(const std::vector<TraceStep>& trace) const {
  const auto listed = std::span(trace).last(std::min(trace.size(), listed_steps));
  std::string text =
      note("run:", listed.size() == trace.size() ? counted(trace.size(), "step")
                                                 : fmt::format("the last {} of {} steps", listed.size(), trace.size()));
  const TraceStep* last = nullptr;
  for (const TraceStep& step : listed) {
    const bool same = last != nullptr && last->goroutine == step.goroutine;
    text += fmt::format("          {:13} {}  {}\n", same ? "" : fmt::format("goroutine {}", step.goroutine),
                        paint(margin, place({step.position.file, step.position.line})), printable(step.action));
    last = &step;
  }
  return text;
}

// Of a long one, what leads to the fault or the cycle, and how the cycle begins. Values are given as they change.
std::string TextReport::describe_lasso(const Finding& finding) const {
  const std::vector<TraceStep>& trace = finding.trace;
  const std::size_t cycle = finding.repeats_from.value_or(trace.size());
  const std::size_t fault = std::ranges::find(trace, "fault", &TraceStep::operation) - trace.begin();
  const std::size_t lead = std::min(fault + 1, cycle);
  std::string text = note("run:", counted(trace.size(), "step"));
  const TraceStep* last = nullptr;
  for (std::size_t i = 0; i < trace.size(); ++i) {
    const std::size_t resume = i < lead ? lead - std::min(lead, listed_steps) : i < cycle ? cycle : trace.size();
    const std::size_t grace = i < lead ? 1 : i < cycle ? lead + listed_callers : cycle + listed_steps;
    if (i >= grace && resume > i + 1) {
      text += fmt::format("          ... {} more steps\n", resume - i);
      last = nullptr;
      i = resume - 1;
      continue;
    }
    const TraceStep& step = trace[i];
    std::string values;
    for (std::size_t each = 0; each < step.values.size(); ++each) {
      if (last == nullptr || last->values.size() <= each || last->values[each] != step.values[each]) {
        values +=
            fmt::format("{}{} = {}", values.empty() ? "" : ", ", step.values[each].first, step.values[each].second);
      }
    }
    text += i == cycle ? note("loop:", "these steps repeat for ever") : "";
    const bool same = last != nullptr && last->goroutine == step.goroutine && i != cycle;
    text += fmt::format("        {} {:13} {}  {}{}\n", i == fault ? paint(alarm, ">") : " ",
                        same ? "" : fmt::format("goroutine {}", step.goroutine),
                        paint(margin, place({step.position.file, step.position.line})), printable(step.action),
                        values.empty() ? "" : "  " + paint(strong, "(" + printable(values) + ")"));
    last = &step;
  }
  return text;
}

std::string TextReport::describe_possible(const Finding& finding) const {
  const std::string kind = fmt::format("{}:", name_of(finding.kind));
  if (finding.ignored) {
    return fmt::format("{} ignored at {}: {}\n", kind, place(finding.site), printable(*finding.ignored));
  }
  std::string text = fmt::format("\n{} {} (possible) [{}]\n", paint(alarm, kind), paint(strong, risk_of(finding.kind)),
                                 printable(finding.id));
  text += excerpt(finding.site, alarm, '^', label(finding)) + note("why:", printable(finding.message));
  if (!finding.assuming.empty()) {
    text += note("when:", printable(finding.assuming));
  }
  if (finding.created_at) {
    text += note("who:", "a goroutine started at " + place(*finding.created_at));
  }
  if (!finding.persistence.empty()) {
    text += note("cost:", finding.persistence == "piles-up"  ? "one run can repeat it without end"
                          : finding.persistence == "lingers" ? "it lasts as long as the process"
                                                             : "it piles up if this code is run repeatedly");
  }
  text += callers(finding);
  if (!finding.trace.empty()) {
    const bool is_lasso = finding.kind == Kind::PropertyViolation && finding.proof != "future";
    text += is_lasso ? describe_lasso(finding) : describe(finding.trace);
  }
  for (const Related& related : finding.related) {
    text += excerpt(related.position, margin, '-', related.message);
  }
  return text + '\n';
}

std::string TextReport::describe(const Finding& finding, bool with_lingering) {
  if (finding.certainty == Certainty::Possible) {
    return describe_possible(finding);
  }
  const std::string_view style = finding.certainty == Certainty::Proven ? alarm : caution;
  const std::string title =
      fmt::format("{} {}", paint(style, fmt::format("{}:", name_of(finding.kind))), paint(strong, headline(finding)));
  if (!finding.ignored && !is_counted(finding, with_lingering)) {
    const bool is_new = shown_.try_emplace({finding.id + " uncounted", Certainty::Proven}).second;
    return is_new ? fmt::format("lingers: {} at {} [{}]; --lingering says why\n", headline(finding),
                                place(finding.site), finding.id)
                  : "";
  }
  // One that ceases to linger is shown afresh.
  std::size_t& shown =
      shown_[{finding.id + (finding.ignored ? " suppressed" : finding.persistence), finding.certainty}];
  if (finding.ignored) {
    return std::exchange(shown, 1) > 0 ? ""
                                       : fmt::format("{}: suppressed at {}: {}\n", name_of(finding.kind),
                                                     place(finding.site), printable(*finding.ignored));
  }
  if (shown > 0) {
    if (finding.goroutines.size() < 2 * shown) {
      return {};
    }
    shown = finding.goroutines.size();
    return fmt::format("{} at {} [{}]\n", title, place(finding.site), finding.id);
  }
  shown = std::max<std::size_t>(finding.goroutines.size(), 1);
  if (finding.kind == Kind::Stall && finding.at_exit) {
    return fmt::format("{} (suspected): {} at {}\n", title, printable(finding.operation), place(finding.site));
  }

  std::string text = fmt::format("\n{} ({}: {}) [{}]\n", title, name_of(finding.certainty), finding.proof, finding.id);
  text += excerpt(finding.site, style, '^', label(finding));
  text += note("why:", printable(finding.message));
  const auto listed = std::span(finding.goroutines).first(std::min(finding.goroutines.size(), listed_goroutines));
  text += note("who:", fmt::format("goroutine{} {}{}{}", listed.size() == 1 ? "" : "s", fmt::join(listed, ", "),
                                   listed.size() < finding.goroutines.size() ? ", ..." : "",
                                   finding.created_at ? ", started at " + place(*finding.created_at) : ""));
  if (!finding.chain.empty()) {
    text += note("chain:", printable(finding.chain));
  }
  if (!finding.cycle.empty()) {
    text += note("cycle:", fmt::format("goroutine {} -> {}, each waiting for the next",
                                       fmt::join(finding.cycle, " -> "), finding.cycle.front()));
  }
  if (const std::string cost = cost_text(finding); !cost.empty()) {
    text += note("cost:", cost);
  }
  for (const auto& [key, values] : finding.labels) {
    text += note("label:", printable(fmt::format("{}={}", key, fmt::join(values, ", "))));
  }
  if (!finding.predicted_by.empty()) {
    text += note("predicted:", fmt::format("by the offline check [{}]", printable(finding.predicted_by)));
  }
  text += callers(finding);
  for (const Related& related : finding.related) {
    text += excerpt(related.position, margin, '-', related.message);
  }
  return text + '\n';
}

std::string TextReport::describe(const TraceStep& step, std::uint64_t start) const {
  return fmt::format("{:12.6f}s  {}{}{}{}\n", seconds_between(start, step.time),
                     step.operation == "gap" ? ""
                     : step.goroutine == 0   ? "the runtime "
                                             : fmt::format("goroutine {} ", step.goroutine),
                     printable(step.action), addresses(step.objects),
                     step.position.file.empty() ? "" : " at " + paint(margin, place(step.position)));
}

std::string TextReport::describe(const GoroutineState& goroutine, std::uint64_t start) const {
  std::string text = fmt::format(
      "{} {}{}{}, as of {:.6f}s{}\n", paint(strong, fmt::format("goroutine {}:", goroutine.id)),
      printable(goroutine.state), addresses(goroutine.waits_on),
      goroutine.site.file.empty() ? "" : " at " + place(goroutine.site), seconds_between(start, goroutine.time),
      goroutine.finding.empty() ? "" : paint(alarm, fmt::format("; proven stuck [{}]", goroutine.finding)));
  if (goroutine.created_at) {
    text += fmt::format("        started at {}\n", place(*goroutine.created_at));
  }
  if (!goroutine.next.empty()) {
    const auto listed = std::span(goroutine.next).first(std::min(goroutine.next.size(), listed_callers));
    text += printable(fmt::format("        next: {}{}", fmt::join(listed, " | "),
                                  listed.size() < goroutine.next.size() ? " | ..." : "")) +
            '\n';
  }
  return text;
}

std::string TextReport::describe(const std::vector<Prediction>& predictions) const {
  if (predictions.empty()) {
    return {};
  }
  const std::size_t seen = std::ranges::count(predictions, true, &Prediction::seen);
  std::string text = paint(strong, "Predicted by the offline check:") + '\n';
  for (const bool wanted : {true, false}) {
    std::size_t listed = 0;
    for (const Prediction& each : predictions) {
      if (each.seen == wanted && (wanted || listed++ < listed_unseen)) {
        text += fmt::format("  {:9} {} at {} [{}]\n", wanted ? "seen" : "not seen", name_of(each.kind),
                            place(each.site), printable(each.id));
      }
    }
  }
  const std::size_t unseen = predictions.size() - seen;
  return text + (unseen > listed_unseen ? fmt::format("  not seen  {} more\n", unseen - listed_unseen) : "");
}

std::string TextReport::describe(const CheckSummary& summary) const {
  std::string text;
  for (const UnknownFragment& fragment : summary.unknown_fragments) {
    text += fmt::format("{} {} at {}: {}\n", paint(caution, "unknown:"), printable(fragment.name),
                        place(fragment.position), printable(fragment.reason));
  }
  const auto row = [&](std::string_view topic, const std::string& body) {
    text += fmt::format("{:24} {}\n", printable(topic), body);
  };
  for (const auto& [name, verdict, remark] : summary.properties) {
    row(name, paint(verdict == "holds"   ? strong
                    : verdict == "fails" ? alarm
                                         : caution,
                    printable(verdict)) +
                  (remark.empty() ? "" : ": " + printable(remark)));
  }
  if (!summary.parameters.empty()) {
    row("parameters", printable(summary.parameters));
  }
  if (!summary.control.empty()) {
    row("control",
        printable(summary.control) + (summary.k == 0 ? "" : fmt::format(", checked in parts (k = {})", summary.k)));
  }
  // A protocol's roles count as fragments, but each has had its own row.
  if (!summary.sorts.contains("role")) {
    row("fragments", fmt::format("{} held, {} failed, {} unknown{}", summary.held, summary.failed, summary.unknown,
                                 summary.cached == 0 ? "" : fmt::format(" ({} from the cache)", summary.cached)));
  }
  for (const auto& [reason, count] : summary.unknown_reasons) {
    row("", fmt::format("{} unknown: {}", count, printable(reason)));
  }
  return text +
         fmt::format("chanwatch: {}{}{}; {}{}\n",
                     summary.findings > 0 ? paint(alarm, counted(summary.findings, "finding")) : "no findings",
                     summary.ignored == 0 ? "" : fmt::format(", {} ignored", summary.ignored),
                     summary.hidden == 0 ? "" : fmt::format(", {} not shown", summary.hidden),
                     counted(summary.states, "state"), summary.classic ? ", in the classic meaning" : "") +
         describe(summary.gate);
}

std::string TextReport::describe(const Tracing& tracing) {
  if (tracing.shed.empty()) {
    return "chanwatch: tracing every operation\n";
  }
  std::string traced = "faults";
  std::string shed;
  for (const std::string& operation : tracing.traced) {
    traced += ", " + operation;
  }
  for (const auto& [operation, traced_sites, sites] : tracing.shed) {
    shed += (shed.empty() ? "" : ", ") + operation +
            (traced_sites == 0 ? "" : fmt::format(" at {} of {}", sites - traced_sites, counted(sites, "site")));
  }
  return fmt::format("chanwatch: tracing {}; shed for the budget: {}\n", printable(traced), printable(shed));
}

std::string TextReport::describe(const Summary& summary) const {
  const std::string verdict = summary.findings > 0 ? paint(alarm, counted(summary.findings, "finding"))
                              : summary.inconclusive.empty()
                                  ? "no findings"
                                  : paint(caution, "no proof is possible, as " + printable(summary.inconclusive));
  const std::string cost =
      summary.cost && summary.tracing
          ? fmt::format("chanwatch: watching cost {:.0f} ms of CPU in {:.1f} s, in which the target used {:.1f} s\n",
                        1e3 * (summary.cost->probe_seconds + summary.cost->own_seconds), summary.cost->seconds,
                        summary.cost->target_seconds)
          : "";
  return describe(summary.predictions) + cost + sessions_text(summary) +
         fmt::format("chanwatch: {}{}; {}, {} ({} dropped), {}, {}{}\n", verdict,
                     (summary.suspected == 0 ? "" : fmt::format(", {} suspected", summary.suspected)) +
                         (summary.suppressed == 0 ? "" : fmt::format(", {} suppressed", summary.suppressed)) +
                         (summary.lingering == 0 ? "" : fmt::format(", {} lingering", summary.lingering)) +
                         (summary.processes > 0
                              ? fmt::format(" in {} process{}", *summary.processes, *summary.processes == 1 ? "" : "es")
                              : ""),
                     counted(summary.goroutines, "goroutine"), counted(summary.events, "event"), summary.dropped,
                     counted(summary.steps, "step"), counted(summary.pauses, "pause"),
                     summary.pauses == 0 ? "" : fmt::format(" (longest {:.1f} ms)", summary.max_pause_ms)) +
         describe(summary.gate);
}

std::string TextReport::describe(const Origin& origin) {
  constexpr std::size_t short_id = 12;
  return printable(fmt::format("[{} {}{}{}] ", origin.pid, origin.executable, origin.container.empty() ? "" : " in ",
                               origin.container.substr(0, short_id)));
}

std::string TextReport::describe(const ProcessNews& news) {
  return printable(!news.failure.empty()     ? "cannot be watched: " + news.failure
                   : news.model_path.empty() ? "watching, with no model"
                                             : "watching, with " + news.model_path) +
         '\n';
}

std::string TextReport::describe(const std::optional<GateVerdict>& gate) const {
  if (!gate) {
    return {};
  }
  std::string text;
  for (const GateVerdict::Entry& each : gate->findings) {
    text += fmt::format(
        "  {} {} at {} [{}]{}\n", paint(each.fails ? alarm : strong, fmt::format("{:10}", each.status)),
        name_of(each.kind), place(each.site), printable(each.id),
        each.rates
            ? fmt::format(": {:.3g} for each {}, against {:.3g}", each.rates->first, gate->unit, each.rates->second)
        : each.status == "known" && each.kind != Kind::Stall && gate->unit.empty() ? ": its growth is not compared"
                                                                                   : "");
  }
  for (const std::string& doubt : gate->doubts) {
    text += fmt::format("  {} {}\n", paint(caution, "doubt     "), printable(doubt));
  }
  return text + fmt::format("chanwatch: gate: {}\n", paint(gate->verdict == "pass"   ? strong
                                                           : gate->verdict == "fail" ? alarm
                                                                                     : caution,
                                                           gate->verdict));
}

}  // namespace chanwatch
