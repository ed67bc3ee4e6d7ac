#include "report/json.hpp"

#include <fmt/chrono.h>

#include <nlohmann/json.hpp>

#include "report/json_values.hpp"

namespace chanwatch {
namespace {

constexpr int schema = 1;
constexpr std::size_t most_listed_of_a_group = 100;

Json encode(const Position& position) {
  return {{"file", position.file}, {"line", position.line}, {"function", position.function}};
}

Json encode(const Tracing& tracing) {
  Json shed = Json::array();
  for (const Tracing::Shed& each : tracing.shed) {
    shed.push_back({{"operation", each.operation}, {"traced_sites", each.traced_sites}, {"sites", each.sites}});
  }
  return {{"traced", tracing.traced}, {"shed", shed}};
}

Json encode(const Cost& cost) {
  return {{"probe_hits", cost.probe_hits},   {"probe_seconds", cost.probe_seconds},
          {"own_seconds", cost.own_seconds}, {"target_seconds", cost.target_seconds},
          {"seconds", cost.seconds},         {"share", cost.share()}};
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json or_null(GoroutineId goroutine) { return goroutine == 0 ? Json() : Json(goroutine); }

Json encode(const std::vector<Position>& stack) {
  Json frames = Json::array();
  for (const Position& frame : stack) {
    frames.push_back(encode(frame));
  }
  return frames;
}

Json encode(const std::optional<Position>& position) { return position ? encode(*position) : Json(); }

Json milliseconds(std::optional<std::uint64_t> time) { return time ? Json(*time / 1'000'000) : Json(); }

Json encode(const std::vector<Related>& all) {
  Json places = Json::array();
  for (const Related& related : all) {
    Json place{{"role", related.role}};
    place.update(encode(related.position));
    place["message"] = related.message;
    place["goroutine"] = or_null(related.goroutine);
    places.push_back(place);
  }
  return places;
}

Json encode(const Unproven& group) {
  const auto listed = static_cast<std::ptrdiff_t>(std::min(group.goroutines.size(), most_listed_of_a_group));
  return {{"count", group.count},
          {"growth", group.growth},
          {"state", group.state},
          {"site", encode(group.site)},
          {"created_at", encode(group.created_at)},
          {"why", group.why},
          {"route", group.route},
          {"standing", name_of(group.standing)},
          {"rank_reason", group.rank_reason},
          {"goroutines", std::vector(group.goroutines.begin(), group.goroutines.begin() + listed)},
          {"stack", encode(group.stack)},
          {"related", encode(group.related)},
          {"waited_ms", milliseconds(group.waited)},
          {"labels", group.labels},
          {"peers", group.peers}};
}

Json encode(const WaitChain::Step& step) {
  return {{"goroutine", step.goroutine},
          {"count", step.count},
          {"state", step.state},
          {"site", encode(step.site)},
          {"object", or_null(step.object)},
          {"role", or_null(step.role)},
          {"role_at", encode(step.role_at)}};
}

Json encode(const WaitChain& chain) {
  Json steps = Json::array();
  for (const WaitChain::Step& step : chain.steps) {
    steps.push_back(encode(step));
  }
  return {{"text", chain.text},
          {"waiting", chain.waiting},
          {"proven", chain.is_proven},
          {"steps", steps},
          {"end", chain.end},
          {"back_to", chain.back_to ? encode(*chain.back_to) : Json()},
          {"related", encode(chain.suspects)}};
}

Json with_origin(Json record, const std::optional<Origin>& origin) {
  if (origin) {
    record.update(
        {{"pid", origin->pid}, {"executable", origin->executable}, {"container", or_null(origin->container)}});
  }
  return record;
}

Json encode(const Sessions& sessions) {
  return {{"protocol", sessions.protocol}, {"completed", sessions.completed}, {"running", sessions.running},
          {"violated", sessions.violated}, {"unknown", sessions.unknown},     {"messages", sessions.messages}};
}

Json encode(const std::optional<Work>& work) {
  return work ? Json{{"goroutines", work->goroutines}, {"cpu_seconds", work->cpu_seconds}, {"seconds", work->seconds}}
              : Json();
}

Json encode(const std::optional<GateVerdict>& gate) {
  if (!gate) {
    return {};
  }
  Json findings = Json::array();
  for (const GateVerdict::Entry& each : gate->findings) {
    findings.push_back({{"id", each.id},
                        {"status", each.status},
                        {"fails", each.fails},
                        {"baseline_id", or_null(each.baseline_id)},
                        {"rate", each.rates ? Json(each.rates->first) : Json()},
                        {"baseline_rate", each.rates ? Json(each.rates->second) : Json()}});
  }
  return {{"verdict", gate->verdict}, {"doubts", gate->doubts}, {"unit", or_null(gate->unit)}, {"findings", findings}};
}

std::string line(const Json& record) { return json_text(record) + '\n'; }

}  // namespace

std::string json_text(const Json& value) { return value.dump(-1, ' ', true, Json::error_handler_t::replace); }

std::string timestamp(std::uint64_t time, std::int64_t wall_offset) {
  const std::uint64_t milliseconds = (time + static_cast<std::uint64_t>(wall_offset)) / 1'000'000;
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(static_cast<std::time_t>(milliseconds / 1000)),
                     milliseconds % 1000);
}

Json encode(const TraceStep& step) {
  Json record{{"goroutine", step.goroutine}};
  record.update(encode(step.position));
  record.update({{"action", step.action}, {"operation", step.operation}, {"peer", or_null(step.peer)}});
  for (const auto& [name, value] : step.values) {
    record["values"][name] = value;
  }
  return record;
}

Json encode(const Finding& finding, std::int64_t wall_offset) {
  Json record{{"type", "finding"},
              {"id", finding.id},
              {"kind", name_of(finding.kind)},
              {"certainty", name_of(finding.certainty)},
              {"proof", finding.proof},
              {"operation", finding.operation},
              {"site", encode(finding.site)},
              {"created_at", encode(finding.created_at)},
              {"count", finding.goroutines.size()},
              {"goroutines", finding.goroutines},
              {"stack", encode(finding.stack)},
              {"related", encode(finding.related)},
              {"message", finding.message},
              {"time", timestamp(finding.time, wall_offset)},
              {"at_exit", finding.at_exit},
              {"root_cause", finding.root_cause},
              {"cycle", finding.cycle},
              {"waited_ms", milliseconds(finding.waited)},
              {"pinned_bytes", finding.pinned_bytes ? Json(*finding.pinned_bytes) : Json()},
              {"labels", finding.labels},
              {"waits_on", address_texts(finding.waits_on)},
              {"source_digest", or_null(finding.source_digest)}};
  if (const std::optional<Breach>& breach = finding.breach) {
    record.update({{"protocol", breach->protocol},
                   {"role", breach->role},
                   {"fault", breach->fault},
                   {"got", breach->got},
                   {"expected", breach->expected}});
  }
  record["persistence"] = or_null(finding.persistence);
  if (finding.certainty != Certainty::Possible) {
    record["predicted_by"] = or_null(finding.predicted_by);
    record["chain"] = or_null(finding.chain);
    record["gained"] = finding.gained;
    record["suppressed"] = or_null(finding.ignored.value_or(""));
    return record;
  }
  record["assuming"] = or_null(finding.assuming);
  record["ignored"] = or_null(finding.ignored.value_or(""));
  record["repeats_from"] = finding.repeats_from ? Json(*finding.repeats_from) : Json();
  record["trace"] = Json::array();
  for (const TraceStep& step : finding.trace) {
    record["trace"].push_back(encode(step));
  }
  return record;
}

std::string json_line(const Finding& finding, std::int64_t wall_offset, const std::optional<Origin>& origin) {
  return line(with_origin(encode(finding, wall_offset), origin));
}

std::string json_line(const Summary& summary) { return line(encode(summary)); }
std::string json_line(const CheckSummary& summary) { return line(encode(summary)); }

std::string json_line(const TraceStep& step, std::int64_t wall_offset) {
  Json record{{"type", "step"}, {"time", timestamp(step.time, wall_offset)}};
  record.update(encode(step));
  record["objects"] = address_texts(step.objects);
  return line(record);
}

std::string json_line(const GoroutineState& goroutine, std::int64_t wall_offset) {
  return line({{"type", "goroutine"},
               {"id", goroutine.id},
               {"state", goroutine.state},
               {"time", timestamp(goroutine.time, wall_offset)},
               {"site", encode(goroutine.site)},
               {"created_at", encode(goroutine.created_at)},
               {"stack", encode(goroutine.stack)},
               {"waits_on", address_texts(goroutine.waits_on)},
               {"next", goroutine.next},
               {"finding", or_null(goroutine.finding)}});
}

std::string json_line(const Tracing& tracing, std::uint64_t time, std::int64_t wall_offset,
                      const std::optional<Origin>& origin) {
  Json record{{"type", "tracing"}, {"time", timestamp(time, wall_offset)}};
  record.update(encode(tracing));
  return line(with_origin(record, origin));
}

std::string json_line(const ProcessNews& news, std::uint64_t time, std::int64_t wall_offset, const Origin& origin) {
  Json record =
      with_origin({{"type", "process"}, {"event", news.event}, {"time", timestamp(time, wall_offset)}}, origin);
  record.update({{"model", or_null(news.model_path)},
                 {"failure", or_null(news.failure)},
                 {"summary", news.summary ? encode(*news.summary) : Json()}});
  return line(record);
}

Json encode(const Summary& summary) {
  Json entries = Json::array();
  for (const auto& [function, entry] : summary.entries) {
    entries.push_back({{"function", function}, {"goroutines", entry.goroutines}, {"steps", entry.steps}});
  }
  Json unproven = Json::array();
  for (const Unproven& group : summary.unproven) {
    unproven.push_back(encode(group));
  }
  Json chains = Json::array();
  for (const WaitChain& chain : summary.chains) {
    chains.push_back(encode(chain));
  }
  Json predictions = Json::array();
  for (const Prediction& each : summary.predictions) {
    predictions.push_back(
        {{"id", each.id}, {"kind", name_of(each.kind)}, {"site", encode(each.site)}, {"seen", each.seen}});
  }
  return {{"type", "summary"},
          {"schema", schema},
          {"findings", summary.findings},
          {"suspected", summary.suspected},
          {"goroutines", summary.goroutines},
          {"events", summary.events},
          {"dropped", summary.dropped},
          {"steps", summary.steps},
          {"pauses", summary.pauses},
          {"max_pause_ms", summary.max_pause_ms},
          {"model", summary.model},
          {"differing_functions", summary.differing_functions},
          {"entries", entries},
          {"steps_by_function", summary.steps_by_function},
          {"unproven", unproven},
          {"chains", chains},
          {"watched_seconds", summary.watched_seconds},
          {"inconclusive", or_null(summary.inconclusive)},
          {"predictions", predictions},
          {"cost", summary.cost ? encode(*summary.cost) : Json()},
          {"tracing", summary.tracing ? encode(*summary.tracing) : Json()},
          {"defects", summary.defects},
          {"suppressed", summary.suppressed},
          {"lingering", summary.lingering},
          {"work", encode(summary.work)},
          {"gained", summary.gained},
          {"piling_up", summary.piling_up},
          {"gate", encode(summary.gate)},
          {"sessions", summary.sessions ? encode(*summary.sessions) : Json()},
          {"processes", summary.processes ? Json(*summary.processes) : Json()}};
}

Json encode(const CheckSummary& summary) {
  Json properties = Json::object();
  Json notes = Json::object();
  for (const PropertyVerdict& property : summary.properties) {
    properties[property.name] = property.verdict;
    if (!property.note.empty()) {
      notes[property.name] = property.note;
    }
  }
  Json undecided = Json::array();
  for (const UnknownFragment& fragment : summary.unknown_fragments) {
    undecided.push_back({{"name", fragment.name}, {"site", encode(fragment.position)}, {"reason", fragment.reason}});
  }
  return {
      {"type", "summary"},
      {"schema", schema},
      {"findings", summary.findings},
      {"ignored", summary.ignored},
      {"hidden", summary.hidden},
      {"states", summary.states},
      {"properties", properties},
      {"notes", notes},
      {"classic", summary.classic},
      {"control", or_null(summary.control)},
      {"k", summary.k == 0 ? Json() : Json(summary.k)},
      {"parameters", or_null(summary.parameters)},
      {"fragments",
       {{"held", summary.held}, {"failed", summary.failed}, {"unknown", summary.unknown}, {"cached", summary.cached}}},
      {"fragments_by_sort", summary.sorts},
      {"unknown_reasons", summary.unknown_reasons},
      {"unknown_fragments", undecided},
      {"gate", encode(summary.gate)}};
}

}  // namespace chanwatch
