#include "report/page.hpp"

#include <absl/strings/str_replace.h>

#include <chrono>
#include <nlohmann/json.hpp>

#include "base/source_file.hpp"
#include "report/harm.hpp"
#include "report/json_values.hpp"

namespace chanwatch {
namespace {

constexpr std::string_view page_template =

#include "page_template.inc"
    ;
constexpr std::string_view data_marker = "@DATA@";
constexpr std::uint32_t lines_of_context = 3;
constexpr std::size_t longest_source_line = 400;

// The lines that the page shows, read one file at a time.
class Excerpts {
 public:
  void add(const Position& position, std::uint32_t context) {
    for (std::uint32_t offset = 0; offset <= 2 * context; ++offset) {
      wanted_[position.file].insert(position.line + offset - context);
    }
  }

  void add(const Finding& finding) {
    add(finding.site, lines_of_context);
    add(finding.created_at.value_or(finding.site), lines_of_context);
    for (const Related& related : finding.related) {
      add(related.position, lines_of_context);
    }
    for (const Position& frame : finding.stack) {
      add(frame, 0);
    }
    for (const TraceStep& step : finding.trace) {
      add(step.position, 0);
    }
  }

  void add(const WaitChain& chain) {
    for (const WaitChain::Step& step : chain.steps) {
      add(step.site, 1);
      add(step.role_at.value_or(step.site), 1);
    }
    if (chain.back_to && chain.back_to->role_at) {
      add(*chain.back_to->role_at, 1);
    }
    for (const Related& suspect : chain.suspects) {
      add(suspect.position, 1);
    }
  }

  // Unordered, as the ordered kind of object takes linear time to find a key.
  nlohmann::json read() const {
    nlohmann::json sources = nlohmann::json::object();
    for (const auto& [name, lines] : wanted_) {
      std::ifstream file = open_source(name);
      std::string text;
      for (std::uint32_t line = 1; line <= *lines.rbegin() && std::getline(file, text); ++line) {
        if (lines.contains(line)) {
          text.erase(text.find_last_not_of('\r') + 1);
          const std::size_t mark = line == 1 && text.starts_with("\xef\xbb\xbf") ? 3 : 0;
          sources[name][std::to_string(line)] = text.substr(mark, longest_source_line);
        }
      }
    }
    return sources;
  }

 private:
  std::map<std::string, std::set<std::uint32_t>> wanted_;
};

Json encode(const Chart& chart) {
  Json transitions = Json::array();
  for (const Chart::Transition& each : chart.transitions) {
    transitions.push_back({{"from", each.from}, {"to", each.to}, {"label", each.label}, {"line", each.line}});
  }
  return {{"function", chart.position.function},
          {"file", chart.position.file},
          {"truncated", chart.truncated},
          {"start", chart.start ? Json(*chart.start) : Json()},
          {"may_end", chart.may_end},
          {"transitions", transitions}};
}

Json frame_in(const Page& page, std::size_t index) {
  const Chart& chart = page.charts[index];
  std::set<std::uint32_t> states;
  std::vector<std::size_t> awaited;
  for (std::size_t transition = 0; transition < chart.transitions.size(); ++transition) {
    if (chart.transitions[transition].awaited) {
      states.insert(chart.transitions[transition].from);
      awaited.push_back(transition);
    }
  }
  return {{"automaton", index}, {"line", chart.position.line}, {"states", states}, {"transitions", awaited}};
}

Json encode(const ShownFinding& shown, const Page& page) {
  const Finding& finding = shown.finding;
  Json record = encode(finding, page.wall_offset);
  record["ignored"] = finding.ignored ? Json(*finding.ignored) : Json();
  record["counted"] = is_counted(finding, page.with_lingering);
  record["headline"] = headline(finding);
  record["growth_per_minute"] = growth_per_minute(shown, page.end);
  record["counts"] = record["trace"] = record["frames"] = Json::array();
  for (const auto& [time, count] : shown.counts) {
    record["counts"].push_back({seconds_between(page.start, time), count});
  }
  for (const TraceStep& step : finding.trace) {
    Json told = encode(step);
    told["object"] = step.objects.empty() ? Json() : Json(address_texts(step.objects).front());
    told["seconds"] = step.time == 0 ? Json() : Json(seconds_between(page.start, step.time));
    record["trace"].push_back(std::move(told));
  }
  for (const std::size_t chart : shown.charts) {
    record["frames"].push_back(frame_in(page, chart));
  }
  return record;
}

}  // namespace

std::string html_page(const Page& page) {
  Excerpts excerpts;
  Json data{
      {"command", page.command},
      {"program", page.program},
      {"base", page.base},
      {"goroot", page.standard_prefix},
      {"written", timestamp(std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(), 0)},
      {"notes", Json::array()},
      {"summary", Json()},
      {"findings", Json::array()},
      {"offline", Json()},
      {"automata", Json::array()}};
  if (page.summary) {
    data["summary"] = encode(*page.summary);
    for (const std::string& defect : page.summary->defects) {
      data["notes"].push_back("The input is not whole: " + defect + ".");
    }
    for (const Unproven& group : page.summary->unproven) {
      excerpts.add(group.site, lines_of_context);
    }
    for (const WaitChain& chain : page.summary->chains) {
      excerpts.add(chain);
    }
  }
  for (const ShownFinding* shown : ranked_by_harm(page.findings, page.end)) {
    data["findings"].push_back(encode(*shown, page));
    excerpts.add(shown->finding);
  }
  if (page.offline_summary) {
    data["offline"] = {{"summary", encode(*page.offline_summary)}, {"findings", Json::array()}};
    for (const ShownFinding& shown : page.offline_findings) {
      data["offline"]["findings"].push_back(encode(shown, page));
      excerpts.add(shown.finding);
    }
  }
  for (const Chart& chart : page.charts) {
    data["automata"].push_back(encode(chart));
  }
  data["sources"] = excerpts.read();

  // With no "<" in it, the data can neither end its element nor start a comment.
  const std::size_t marker = page_template.find(data_marker);
  return std::string(page_template.substr(0, marker))
      .append(absl::StrReplaceAll(json_text(data), {{"<", "\\u003c"}}))
      .append(page_template.substr(marker + data_marker.size()));
}

}  // namespace chanwatch
