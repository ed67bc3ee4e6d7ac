#include "session/output/documents.hpp"

#include "base/error.hpp"
#include "monitor/code_map.hpp"
#include "projection/automata/chart.hpp"
#include "session/output/console.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t most_frames = 4;
constexpr std::size_t most_counts = 512;

void add_count(ShownFinding& shown) {
  auto& counts = shown.counts;
  if (counts.size() == most_counts) {
    for (std::size_t kept = 0; kept < most_counts / 2; ++kept) {
      counts[kept] = counts[2 * kept];
    }
    counts.resize(most_counts / 2);
  }
  counts.emplace_back(shown.finding.time, shown.finding.goroutines.size());
}

template <typename Make>
bool write_file(LateFile& file, Make make) {
  try {
    if (file) {
      const std::string content = make();
      file.open() << content;
      file.close();
    }
    return true;
  } catch (const Error& error) {
    console::error(error.what(), error.remedy());
    return false;
  }
}

}  // namespace

Documents::Documents(std::string command, const WatchOptions& options)
    : command_(std::move(command)),
      with_lingering_(options.lingering),
      html_({"--html", options.html}),
      pprof_({"--pprof", options.pprof}) {}

void Documents::add(const Finding& finding) {
  if (pprof_) {
    profile_.add(finding);
  }
  if (!html_) {
    return;
  }
  const auto [index, added] = indices_.try_emplace({finding.id, finding.certainty}, findings_.size());
  ShownFinding& shown = added ? findings_.emplace_back() : findings_[index->second];
  std::vector<TraceStep> trace = std::move(shown.finding.trace);
  shown.finding = finding;
  if (!added) {
    shown.finding.trace = std::move(trace);
  }
  add_count(shown);
}

Page Documents::make_page(const Subject& subject, const Summary& summary) {
  Page page{.command = command_, .base = working_directory(), .standard_prefix = subject.standard_prefix};
  page.summary = summary;
  page.with_lingering = with_lingering_;
  absl::flat_hash_set<GoroutineId> proven_stuck;
  for (const auto& [finding, counts, charts] : findings_) {
    if (finding.certainty == Certainty::Proven && is_deadlock(finding.kind)) {
      proven_stuck.insert(finding.goroutines.begin(), finding.goroutines.end());
    }
  }
  for (ShownFinding& shown : findings_) {
    if (shown.finding.certainty == Certainty::Proven ||
        !std::ranges::all_of(shown.finding.goroutines, [&](GoroutineId id) { return proven_stuck.contains(id); })) {
      page.findings.push_back(std::move(shown));
    }
  }
  // The lines of other code mean nothing here.
  if (subject.model != nullptr && subject.match.differing.empty()) {
    if (std::optional<CheckReport> offline = deserialise(subject.model->offline)) {
      add_offline(page, std::move(*offline));
    }
    add_charts(page, std::bind_front(&ModelCharts::at, ModelCharts(*subject.model)));
  }
  return page;
}

bool Documents::write(const std::string& program, const Subject& subject, const Summary& summary, Span span) {
  const bool wrote_page = write_file(html_, [&] {
    Page page = make_page(subject, summary);
    page.program = program;
    page.start = span.start;
    page.end = span.end;
    page.wall_offset = span.wall_offset;
    return html_page(page);
  });
  for (const Unproven& group : pprof_ ? std::span(summary.unproven) : std::span<const Unproven>()) {
    profile_.add(group);
  }
  const auto wall_time = static_cast<std::int64_t>(span.end + static_cast<std::uint64_t>(span.wall_offset));
  return write_file(pprof_, [&] { return profile_.encode(program, wall_time); }) && wrote_page;
}

void add_offline(Page& page, CheckReport report) {
  page.offline_summary = std::move(report.summary);
  for (Finding& finding : report.findings) {
    page.offline_findings.push_back({std::move(finding)});
  }
}

void add_charts(Page& page, const ChartAt& chart_at) {
  std::map<std::tuple<std::string, std::uint32_t, std::string>, std::optional<std::size_t>> drawn;
  for (std::vector<ShownFinding>* findings : {&page.findings, &page.offline_findings}) {
    for (ShownFinding& shown : *findings) {
      const std::vector<Position>& stack = shown.finding.stack;
      for (auto frame = std::ranges::find(stack, shown.finding.site);
           frame != stack.end() && shown.charts.size() < most_frames; ++frame) {
        const auto [index, added] = drawn.try_emplace({frame->file, frame->line, frame->function});
        if (std::optional<Chart> chart = added ? chart_at(*frame) : std::nullopt) {
          index->second = page.charts.size();
          page.charts.push_back(std::move(*chart));
        }
        if (index->second) {
          shown.charts.push_back(*index->second);
        }
      }
    }
  }
}

}  // namespace chanwatch
