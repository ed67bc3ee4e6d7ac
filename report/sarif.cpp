#include "report/sarif.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/printable.hpp"

namespace chanwatch {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* root_id = "%SRCROOT%";
constexpr std::size_t most_steps = 10'000;  // GitHub refuses the whole log if a result has more.

std::string percent_encoded(std::string_view path) {
  std::string uri;
  for (const unsigned char byte : path) {
    const bool plain = std::isalnum(byte) != 0 || std::string_view("/-._~@").find(byte) != std::string_view::npos;
    uri += plain ? std::string(1, byte) : fmt::format("%{:02X}", byte);
  }
  return uri;
}

// Brackets would make links of source text, and braces placeholders.
Json message(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    escaped += letter == '[' || letter == ']' || letter == '\\' ? "\\" : "";
    escaped.append(letter == '{' || letter == '}' ? 2 : 1, letter);
  }
  return {{"text", escaped}};
}

const char* level_of(const Finding& finding) {
  if (finding.kind == Kind::UnreceivedMessage || finding.persistence == "lingers" ||
      finding.certainty == Certainty::Suspected) {
    return "note";
  }
  const bool is_leak = finding.kind == Kind::PartialDeadlock || finding.kind == Kind::Stranded;
  return is_leak || finding.kind == Kind::NonTermination ? "warning" : "error";
}

class SarifWriter {
 public:
  explicit SarifWriter(const std::filesystem::path& root)
      : root_(std::filesystem::absolute(root / "").lexically_normal()) {}

  Json run(const CheckReport& report, std::string_view version) {
    Json results = Json::array();
    Json ignored = Json::array();
    // GitHub raises an alert for a result even if it is marked as suppressed.
    for (const Finding& finding : report.findings) {
      if (finding.ignored) {
        ignored.push_back({{"ruleId", name_of(finding.kind)},
                           {"location", location(finding.site)},
                           {"justification", printable(*finding.ignored)}});
      } else {
        results.push_back(result(finding));
      }
    }
    Json rules = Json::array();
    for (const Kind kind : kinds_) {
      rules.push_back({{"id", name_of(kind)}, {"shortDescription", message(risk_of(kind))}});
    }
    Json undecided = Json::array();
    for (const UnknownFragment& fragment : report.summary.unknown_fragments) {
      undecided.push_back({{"level", "note"},
                           {"message", message(fmt::format("{} is undecided: {}", fragment.name, fragment.reason))},
                           {"locations", Json::array({location(fragment.position)})}});
    }
    Json verdicts = Json::object();
    for (const PropertyVerdict& property : report.summary.properties) {
      verdicts[property.name] = property.verdict;
    }
    return {{"tool", {{"driver", {{"name", "chanwatch"}, {"version", version}, {"rules", rules}}}}},
            {"originalUriBaseIds", {{root_id, {{"uri", "file://" + percent_encoded(root_)}}}}},
            {"invocations", Json::array({{{"executionSuccessful", true}, {"toolExecutionNotifications", undecided}}})},
            {"results", results},
            {"properties", {{"verdicts", verdicts}, {"ignored", ignored}}}};
  }

 private:
  Json artifact(const std::string& file) const {
    const std::string path = std::filesystem::absolute(file).lexically_normal();
    return path.starts_with(root_) ? Json{{"uri", percent_encoded(path.substr(root_.size()))}, {"uriBaseId", root_id}}
                                   : Json{{"uri", "file://" + percent_encoded(path)}};
  }

  Json location(const Position& position, std::string_view text = {}) const {
    Json place = Json::object();
    if (!position.file.empty()) {
      place["physicalLocation"] = {{"artifactLocation", artifact(position.file)}};
      if (position.line != 0) {
        place["physicalLocation"]["region"] = {{"startLine", position.line}};
      }
    }
    if (!position.function.empty()) {
      place["logicalLocations"] = Json::array({{{"fullyQualifiedName", position.function}, {"kind", "function"}}});
    }
    if (!text.empty()) {
      place["message"] = message(text);
    }
    return place;
  }

  Json code_flow(const Finding& finding) const {
    std::map<GoroutineId, Json> steps;
    const std::size_t left_out = finding.trace.size() - std::min(finding.trace.size(), most_steps);
    for (std::size_t index = 0; index < finding.trace.size(); ++index) {
      std::string lead;
      if (index == most_steps / 2 && left_out > 0) {
        const bool repeats_among_them = finding.repeats_from >= index && finding.repeats_from < index + left_out;
        lead = fmt::format("after {} more steps{}: ", left_out,
                           repeats_among_them ? ", where the endless part begins" : "");
        index += left_out;
      }
      lead += finding.repeats_from == index ? "from here on, for ever: " : "";
      const TraceStep& step = finding.trace[index];
      Json told{{"location", location(step.position, lead + step.action)}, {"executionOrder", index + 1}};
      for (const auto& [name, value] : step.values) {
        told["state"][name] = message(value);
      }
      steps[step.goroutine].push_back(std::move(told));
    }
    Json threads;
    for (const auto& [goroutine, locations] : steps) {
      const std::string name = fmt::format("goroutine {}", goroutine);
      threads.push_back({{"id", name}, {"message", message(name)}, {"locations", locations}});
    }
    return {{"threadFlows", threads}};
  }

  Json result(const Finding& finding) {
    const std::size_t rule = std::ranges::find(kinds_, finding.kind) - kinds_.begin();
    kinds_.resize(std::max(kinds_.size(), rule + 1), finding.kind);
    Json entry{{"ruleId", name_of(finding.kind)},
               {"ruleIndex", rule},
               {"level", level_of(finding)},
               {"message", message(finding.message + (finding.assuming.empty() ? "" : ", when " + finding.assuming))},
               {"locations", Json::array({location(finding.site)})},
               {"partialFingerprints", {{"chanwatchId/v1", finding.id}}},
               {"properties", {{"certainty", name_of(finding.certainty)}, {"persistence", finding.persistence}}}};
    const auto relate = [&](const Position& position, std::string_view text) {
      Json place = location(position, text);
      place["id"] = entry["relatedLocations"].size();
      entry["relatedLocations"].push_back(place);
    };
    if (finding.created_at) {
      relate(*finding.created_at, "the goroutine starts here");
    }
    for (const Related& related : finding.related) {
      relate(related.position, related.message);
    }
    if (!finding.trace.empty()) {
      entry["codeFlows"] = Json::array({code_flow(finding)});
    }
    return entry;
  }

  std::string root_;  // With its last slash.
  std::vector<Kind> kinds_;
};

}  // namespace

std::string sarif_log(const CheckReport& report, const std::filesystem::path& root, std::string_view version) {
  const Json log{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                 {"version", "2.1.0"},
                 {"runs", Json::array({SarifWriter(root.empty() ? "." : root).run(report, version)})}};
  return log.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace chanwatch
