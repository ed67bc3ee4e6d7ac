#include <absl/strings/match.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <iostream>

#include "base/error.hpp"
#include "projection/automata/chart.hpp"
#include "report/sarif.hpp"
#include "session/models.hpp"
#include "session/offline/check_future.hpp"
#include "session/offline/ltl.hpp"
#include "session/output/console.hpp"
#include "session/output/output.hpp"
#include "static/checker/export.hpp"
#include "static/checker/migo.hpp"
#include "static/fragments/cache.hpp"
#include "static/fragments/guarded.hpp"
#include "static/fragments/ignore.hpp"
#include "static/go/source.hpp"
#include "static/inference/infer.hpp"
#include "static/model/model_file.hpp"

namespace chanwatch {
namespace {

namespace fs = std::filesystem;

constexpr std::int32_t largest_count = 64;
constexpr std::uintmax_t largest_migo = 64 << 20;

enum class Input : std::uint8_t { Source, Model, Migo };

Input input_of(const std::string& name) {
  std::error_code absent;
  if (fs::is_directory(name, absent) || name.ends_with(".go")) {
    return Input::Source;
  }
  if (absl::EndsWithIgnoreCase(name, ".migo") ||
      absl::EndsWithIgnoreCase(name, ".cgo")) {  // As Gong and Godel name it.
    return Input::Migo;
  }
  return fs::exists(name, absent) ? Input::Model : Input::Source;
}

std::pair<std::string, fragments::CountRange> parse_parameter(std::string text) {
  const std::string given = text;
  std::erase(text, ' ');
  const std::size_t values = text.rfind('=') + 1;
  const std::size_t dots = text.find("..", values);
  const auto number = [](std::string_view digits) {
    std::int32_t value = -1;
    return std::from_chars(digits.begin(), digits.end(), value).ptr == digits.end() ? value : -1;
  };
  const std::int32_t low = number(text.substr(values, dots - std::min(dots, values)));
  const std::int32_t high = dots == std::string::npos ? low : number(text.substr(dots + 2));
  if (low < 0 || high < low || high > largest_count) {
    throw Error(fmt::format("--param {} is not a range within 0..{}", given, largest_count),
                "write it as 0..4, or for one count as 'len(items)=1..8'");
  }
  return {text.substr(0, std::max<std::size_t>(values, 1) - 1), {low, high}};
}

fragments::Settings settings_of(const CheckOptions& options) {
  fragments::Settings settings{
      .engine = {.classic = options.classic,
                 .time_limit = std::chrono::ceil<std::chrono::milliseconds>(options.time_limit),
                 .memory_limit = options.memory_limit,
                 .state_limit = options.state_limit,
                 .threads = options.jobs,
                 .k = options.k},
      .dependencies = options.dependencies,
      .fragment = options.fragment,
      .cache = options.no_cache ? fs::path() : cache_directory(),
      .progress = console::progress};
  for (const std::string& text : options.parameters) {
    const auto [name, range] = parse_parameter(text);
    settings.counts[name] = range;
  }
  return settings;
}

checker::System read_migo_file(const std::string& name) {
  std::ifstream file(name, std::ios::binary);
  if (!file) {
    throw system_error("cannot read " + name, "name a MiGo file, a model or a Go package");
  }
  if (std::error_code unsized; fs::file_size(name, unsized) > largest_migo) {
    throw Error(fmt::format("{} is not a plain file of at most {} MiB", name, largest_migo >> 20));
  }
  return checker::read_migo(std::string(std::istreambuf_iterator<char>(file), {}),
                            fs::absolute(name).lexically_normal());
}

ir::Program load(const CheckOptions& options, const std::function<bool(const std::string& digest)>& is_needed) {
  SourceRequest request{.pattern = options.input,
                        .others = options.others,
                        .survey = is_needed,
                        .cache = options.no_cache ? fs::path() : cache_directory()};
  if (!options.tags.empty()) {
    request.settings["-tags"] = options.tags;
  }
  return load_source(frontend_path(), request, console::progress);
}

CheckReport check_source(const CheckOptions& options, const fragments::Settings& settings) {
  if (!options.future.empty()) {
    return check_futures(options, settings, [&] { return load(options, [](const std::string&) { return true; }); });
  }
  std::optional<CheckReport> report;
  std::string digest;
  const ir::Program program = load(options, [&](const std::string& given) {
    report = fragments::recall_report(options.input, digest = given, settings);
    return !report;
  });
  if (!report) {
    report = fragments::check_guarded(program, settings);
    fragments::keep_report(options.input, digest, settings, *report);
  }
  return *report;
}

CheckReport stored_report(const CheckOptions& options) {
  const Model model = load_model(options.input);
  const bool as_stored =
      !options.classic && !options.dependencies && options.parameters.empty() && options.fragment.empty();
  const std::optional<CheckReport> report = deserialise(model.offline);
  if (!report || !as_stored) {
    throw Error(options.input + (report ? " holds only the verdicts of the default options" : " holds no verdicts"),
                "run `chanwatch check` on the program's source");
  }
  return *report;
}

checker::Property property_named(const CheckOptions& options) {
  for (std::size_t index = 0; index < checker::property_count && options.properties.size() == 1; ++index) {
    if (const auto property = static_cast<checker::Property>(index); options.properties[0] == name_of(property)) {
      return property;
    }
  }
  throw Error("--export mcf writes the formula of one property", "name it with --property; termination has none");
}

void write_export(const CheckOptions& options, const fragments::Settings& settings) {
  const Input input = input_of(options.input);
  if (options.format == "mcf") {
    std::cout << checker::mcrl2_formula(property_named(options), options.classic);
  } else if (input == Input::Model) {
    throw Error(options.input + " is a model file, which keeps only the checker's verdicts",
                "export from the program's source, or see `chanwatch project --format migo`");
  } else {
    const checker::System system =
        !options.future.empty() ? composed_futures(options, settings)
        : input == Input::Migo
            ? read_migo_file(options.input)
            : fragments::extract_system(load(options, [](const std::string&) { return true; }), settings);
    console::clear_progress();
    options.format == "migo"      ? checker::write_migo(std::cout, system)
    : options.format == "promela" ? checker::write_promela(std::cout, system, options.classic)
    : options.format == "mcrl2"   ? checker::write_mcrl2(std::cout, system)
                                  : checker::dump(std::cout, system);
  }
  if (!std::cout.flush()) {
    throw system_error("cannot write to standard output", "send it somewhere with room");
  }
}

bool is_asked_for(const Finding& finding, const CheckOptions& options) {
  const auto wants = [&](std::string_view property) {
    return options.properties.empty() ? options.classic || property != "eventual-reception"
                                      : std::ranges::count(options.properties, property) != 0;
  };
  switch (finding.kind) {
    case Kind::GlobalDeadlock:
      return wants("global-deadlock-freedom") || wants("liveness");
    case Kind::PartialDeadlock:
      return wants("liveness") && (finding.persistence != "lingers" || options.lingering || options.classic);
    case Kind::UnreceivedMessage:
      return wants("eventual-reception");
    case Kind::PropertyViolation:
      return true;
    case Kind::NonTermination:
      return wants("termination");
    default:
      return wants("channel-safety");
  }
}

void select_findings(CheckReport& report, const CheckOptions& options) {
  CheckSummary& summary = report.summary;
  summary.hidden =
      std::erase_if(report.findings, [&](const Finding& finding) { return !is_asked_for(finding, options); });
  Ignores ignores;
  for (Finding& finding : report.findings) {
    // A model keeps the comments of the source that it was made from, which may be gone or changed.
    if (input_of(options.input) != Input::Model) {
      finding.ignored = ignores.reason_for(finding.site);
    }
    if (!finding.ignored) {
      finding.ignored = reason_to_suppress(options.gate.suppressions, finding);
    }
  }
  const auto ignored =
      std::ranges::stable_partition(report.findings, [](const Finding& finding) { return !finding.ignored; });
  summary.ignored = ignored.size();
  summary.findings = report.findings.size() - summary.ignored;
  if (!options.list_unknown && !options.strict) {
    summary.unknown_fragments.clear();
  }
}

// The checker needs no automata, so they are inferred only if there is a finding to show them with.
Page page_of(const CheckReport& report, const CheckOptions& options) {
  Page page{
      .command = "check", .program = options.input, .base = working_directory(), .wall_offset = wall_offset_at(0)};
  add_offline(page, report);
  const Input input = input_of(options.input);
  if (input == Input::Migo) {
    add_charts(page, [system = read_migo_file(options.input)](const Position& at) { return chart_at(system, at); });
  } else if (!report.findings.empty() && !has_data(options)) {
    const Model model =
        input == Input::Model ? load_model(options.input) : infer_model(load(options, nullptr), console::progress);
    console::clear_progress();
    add_charts(page, std::bind_front(&ModelCharts::at, ModelCharts(model)));
  }
  return page;
}

// Code scanning wants paths from the top of the repository.
fs::path repository_root() {
  std::error_code ignored;
  fs::path here = fs::current_path(ignored);
  for (fs::path folder = here; folder.has_relative_path(); folder = folder.parent_path()) {
    if (fs::exists(folder / ".git", ignored)) {
      return folder;
    }
  }
  return here;
}

}  // namespace

int check_command(const CheckOptions& given, std::string_view version) {
  const CheckOptions options = with_future_defaults(given);
  const bool with_data = has_data(options);
  if (with_data && !options.future.empty()) {
    throw Error("--future and the options for LTL are separate checks", "run check once for each");
  }
  const fragments::Settings settings = with_data ? fragments::Settings() : settings_of(options);
  if (!options.others.empty() && input_of(options.input) != Input::Source) {
    throw Error(options.others.front() + " cannot be checked together with " + options.input,
                "give one model or MiGo file, or several Go packages");
  }
  refuse_shared_files({{"the input", options.input},
                       {"the automaton", options.ltl.automaton},
                       {"the futures", options.future},
                       {"the baseline", options.gate.baseline},
                       {"the configuration", options.gate.config}},
                      {{"--json", options.json}, {"--sarif", options.sarif}, {"--html", options.html}});
  if (with_data && write_data_model(options)) {
    return status::clean;
  }
  if (!options.format.empty()) {
    write_export(options, settings);
    return status::clean;
  }
  LateFile sarif({"--sarif", options.sarif});
  LateFile html({"--html", options.html});
  Output output(options.sarif == "-" || options.html == "-" ? STDERR_FILENO : STDOUT_FILENO, "check",
                {.json = options.json, .gate = options.gate});

  const Input input = input_of(options.input);
  CheckReport report = with_data                ? check_ltl(options)
                       : input == Input::Source ? check_source(options, settings)
                       : input == Input::Model  ? stored_report(options)
                                                : fragments::check_system(read_migo_file(options.input), settings);
  console::clear_progress();
  select_findings(report, options);
  output.begin(0, wall_offset_at(0));
  for (const Finding& finding : report.findings) {
    output.write(finding);
  }
  CheckSummary& summary = report.summary;
  const bool all_hold =
      std::ranges::all_of(summary.properties, [](const auto& each) { return each.verdict == "holds"; });
  const bool undecided = (options.strict && summary.unknown > 0) || (summary.held + summary.failed == 0 && !all_hold);
  summary =
      output.conclude(summary, std::vector<std::string>(undecided ? 1 : 0, "too little of the program was decided"));
  if (sarif) {
    sarif.open() << sarif_log(report, repository_root(), version);
    sarif.close();
  }
  if (html) {
    const std::string page = html_page(page_of(report, options));
    html.open() << page;
    html.close();
  }
  return (summary.gate ? summary.gate->verdict == "fail" : summary.findings > 0) ? status::findings
         : output.failed()                                                       ? status::failed
         : undecided                                                             ? status::inconclusive
                                                                                 : status::clean;
}

}  // namespace chanwatch
