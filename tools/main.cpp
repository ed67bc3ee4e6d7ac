#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <absl/time/time.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <functional>
#include <span>
#include <system_error>

#include "report/error.hpp"
#include "tools/commands.hpp"
#include "tools/console.hpp"

namespace chanwatch {
namespace {

constexpr std::string_view report_it = "this is a bug in chanwatch; please report it";

using Command = std::function<int()>;

void add_duration(CLI::App& command, const std::string& name, std::chrono::nanoseconds& value,
                  const std::string& description) {
  const auto parse = [&value, name](const std::string& text) {
    absl::Duration duration;
    if (!absl::ParseDuration(text, &duration) || duration <= absl::ZeroDuration()) {
      throw Error(name + " " + text + " is not a length of time", "write it as Go does, such as 30s or 1h15m");
    }
    value = absl::ToChronoNanoseconds(std::min(duration, absl::Hours(24 * 365 * 100)));
  };
  command.add_option_function<std::string>(name, parse, description)->type_name("TIME");
}

void add_size(CLI::App& command, const std::string& name, std::size_t& value, const std::string& description,
              std::size_t least = 1 << 20) {
  command.add_option(name, value, description)
      ->type_name("BYTES")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(CLI::Range(least, std::size_t{1} << 50).description(""));
}

void add_verdict_options(CLI::App& command, WatchOptions& options) {
  CLI::Option* source =
      command.add_option("--src", options.source, "Infer the model now, from this directory or package");
  source->type_name("PKG");
  command.add_option("--model", options.model, "Use the model that `infer` wrote")->type_name("FILE")->excludes(source);
  command.add_option("--json", options.json, "Also write findings as JSON lines; - is standard output")
      ->type_name("FILE");
  add_duration(command, "--stall", options.stall, "Report waits longer than this as suspected");
  command.add_option("--html", options.html, "Also write a report that a browser opens offline")->type_name("FILE");
  command.add_option("--pprof", options.pprof, "Also write the stuck goroutines for `go tool pprof`")
      ->type_name("FILE");
}

void add_watch_options(CLI::App& command, WatchOptions& options) {
  add_verdict_options(command, options);
  command.add_option("--record", options.record, "Write a trace for `replay` to this new file")->type_name("FILE");
  add_duration(command, "--max-pause", options.max_pause, "Never stop the target for longer (default 100ms)");
  add_size(command, "--max-memory", options.max_memory, "Leave out the proofs for which chanwatch would need more");
}

double parse_budget(const std::string& text) {
  absl::string_view number = text;
  double percent = 0;
  if (text != "unlimited" &&
      !(absl::ConsumeSuffix(&number, "%") && absl::SimpleAtod(number, &percent) && percent > 0 && percent <= 100)) {
    throw Error("--budget " + text + " is not a share of the target's CPU time",
                "write a percentage above 0 and up to 100, such as 2%, or unlimited");
  }
  return percent / 100;
}

void add_live_options(CLI::App& command, WatchOptions& options) {
  add_watch_options(command, options);
  command
      .add_option_function<std::string>(
          "--budget", [&options](const std::string& text) { options.budget = parse_budget(text); },
          "What watching may cost, of the target's CPU time (default: 2% for attach, unlimited for run)")
      ->type_name("PERCENT|unlimited");
  add_size(command, "--record-last", options.record_last,
           "Record only this much of the recent past, and write it on a finding, a crash or SIGUSR1", 16 << 10);
  add_duration(command, "--pause-every", options.pause_every, "Pause for a full verdict this often, for testing");
  command.add_option("--ring-size", options.ring_bytes, "The kernel's buffer for events (default 8MiB)")
      ->type_name("BYTES")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(CLI::Range(std::size_t{4096}, std::size_t{1} << 30).description(""));
  command.add_option("--drop-events", options.drop_one_in, "Lose one event in N on purpose, for testing")
      ->type_name("N");
}

void add_replay_options(CLI::App& replay, ReplayOptions& options) {
  replay.add_option("trace", options.trace, "What --record wrote; - is standard input")->required();
  replay
      .add_option("--until", options.until,
                  "Stop at this time, such as 1m30s or 2026-01-31T12:00:05Z, and show each goroutine")
      ->type_name("TIME");
  replay.add_flag("--goroutines", options.goroutines, "Show each goroutine's state where the replay ends");
  CLI::Option* goroutine = replay.add_option("--goroutine", options.goroutine, "List this goroutine's history")
                               ->type_name("ID")
                               ->check(CLI::PositiveNumber.description(""));
  replay.add_option("--channel", options.channel, "List the history of this channel, or of those that this line makes")
      ->type_name("ADDRESS|FILE:LINE")
      ->excludes(goroutine);
  replay.add_option("--perfetto", options.perfetto, "Also write a timeline with a track for each goroutine")
      ->type_name("FILE");
}

void add_check_options(CLI::App& check, CheckOptions& options) {
  check.add_option("input", options.input, "A directory, Go package pattern, model file or .migo file")->required();
  check.add_option("more", options.others, "More package patterns");
  check.add_option("--tags", options.tags, "Build tags, separated by commas");
  check.add_flag("--classic", options.classic, "Use the papers' meanings of the properties, not Go's");
  check.add_option("--param", options.parameters, "The values of unknown counts, such as 0..4 or 'len(items)=1..8'")
      ->type_name("[NAME=]LOW..HIGH")
      ->allow_extra_args(false);
  check.add_option("--property", options.properties, "Report the failures of this property; may be repeated")
      ->check(
          CLI::IsMember({"global-deadlock-freedom", "liveness", "channel-safety", "eventual-reception", "termination"}))
      ->allow_extra_args(false);
  check.add_flag("--lingering", options.lingering, "Also report waits that merely last as long as the process");
  check.add_flag("--dependencies", options.dependencies, "Also check the modules that this one depends on");
  check.add_option("--fragment", options.fragment, "Only fragments with this in their name")->type_name("TEXT");
  check.add_flag("--strict", options.strict, "Exit with 3 if any fragment stays unknown");
  check.add_flag("--list-unknown", options.list_unknown, "List each unknown fragment, with its reason");
  add_duration(check, "--time-limit", options.time_limit, "For each fragment (default 5s)");
  add_size(check, "--memory-limit", options.memory_limit, "For each fragment (default 1GiB)");
  check.add_option("--max-states", options.state_limit, "For each search")->check(CLI::Range(1U, ~0U).description(""));
  check
      .add_option("-k", options.k,
                  "How many channels of each repeated make to track, beyond finite control (default 3)")
      ->check(CLI::Range(1, 255).description(""));
  check.add_option("-j,--jobs", options.jobs, "How many threads to use (default: every core)")
      ->check(CLI::Range(1, 1024).description(""));
  check.add_flag("--no-cache", options.no_cache, "Neither read nor write the cache");
  CLI::Option* json =
      check.add_option("--json", options.json, "Also write findings as JSON lines; - is standard output");
  CLI::Option* sarif = check.add_option("--sarif", options.sarif, "Also write findings as SARIF 2.1.0");
  CLI::Option* html = check.add_option("--html", options.html, "Also write a report that a browser opens offline");
  check.add_option("--export", options.format, "Write the model or a formula to standard output, and check nothing")
      ->check(CLI::IsMember({"migo", "promela", "mcrl2", "mcf", "listing"}))
      ->excludes(json->type_name("FILE"))
      ->excludes(sarif->type_name("FILE"))
      ->excludes(html->type_name("FILE"));
}

// The options of `run` end at the program's name, so that the program's own need no quoting or separator.
int find_program(const CLI::App& run, std::span<char*> arguments, int first) {
  for (int index = first; index < std::ssize(arguments); ++index) {
    const std::string word = arguments[index];
    if (word == "--" || !word.starts_with('-')) {
      return index;
    }
    const CLI::Option* option = run.get_option_no_throw(word);
    index += option != nullptr && option->get_items_expected_min() > 0 ? 1 : 0;
  }
  return static_cast<int>(arguments.size());
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "chanwatch " CHANWATCH_VERSION);
    app_.require_subcommand(0, 1);

    run_ = add("run", "Start a program and monitor it to its exit: run [options] [--] PROGRAM [ARGS...]",
               [this] { return run_command(watch_, running_); });
    add_live_options(*run_, watch_);
    run_->add_option("--output-dir", running_.output_directory,
                     "Keep the results here, named for the program's package")
        ->type_name("DIR")
        ->excludes("--json");
    CLI::Option* no_verdict = run_->add_flag("--no-exit-verdict", running_.no_exit_verdict,
                                             "Take no last verdict, so that a debugger can attach");
    add_duration(*run_, "--settle", running_.settle,
                 "At exit, let the other goroutines run this long before the last verdict");
    no_verdict->excludes("--settle");
    run_->add_flag("--no-probes", running_.no_probes, "Use snapshots alone, as without BPF rights");

    CLI::App* attach =
        add("attach", "Monitor a running process", [this] { return attach_command(watch_, *pid_, duration_); });
    attach->add_option("pid", pid_, "The process")->required();
    add_duration(*attach, "--duration", duration_, "Detach after this long, such as 30s");
    add_live_options(*attach, watch_);

    CLI::App* scan = add("scan", "Take one verdict on a running process, a core file or a logged traceback",
                         [this] { return scan_command(watch_, scan_); });
    CLI::Option* scanned = scan->add_option("pid", scan_.pid, "The process");
    CLI::Option* core = scan->add_option("--core", scan_.core, "A core file, from the kernel or gcore")
                            ->type_name("FILE")
                            ->excludes(scanned);
    core->needs(scan->add_option("--exe", scan_.executable, "The core's executable")->type_name("FILE")->needs(core));
    add_duration(*scan, "--duration", scan_.duration, "Look on for this long first, to measure growth and waits");
    core->excludes("--duration");
    add_watch_options(*scan, watch_);
    core->excludes("--max-pause")->excludes("--max-memory");
    CLI::Option* dump = scan->add_option("--dump", scan_.dump, "A log with a Go traceback; - is standard input");
    for (const char* other : {"pid", "--core", "--duration", "--stall", "--record", "--max-pause", "--max-memory"}) {
      dump->type_name("FILE")->excludes(other);
    }

    CLI::App* replay = add("replay", "Monitor a recording", [this] { return replay_command(watch_, replay_); });
    add_replay_options(*replay, replay_);
    add_verdict_options(*replay, watch_);

    CLI::App* infer =
        add("infer", "Write a program's behavioural types to a model file", [this] { return infer_command(infer_); });
    infer->add_option("package", infer_.source, "A directory or Go package pattern")->required();
    infer->add_option("-o,--output", infer_.output, "The model file")->type_name("FILE")->required();
    CLI::Option* executable =
        infer->add_option("--exe", infer_.executable, "Take build tags, cgo and the Go release from this binary");
    infer->add_option("--tags", infer_.tags, "Build tags, separated by commas")
        ->excludes(executable->type_name("BINARY"));
    add_duration(*infer, "--check-time", infer_.check_time, "How long the offline check may take (default 1m)");
    infer->add_flag("--no-check", infer_.no_check, "Leave the offline verdicts out")->excludes("--check-time");

    CLI::App* project =
        add("project", "Show each goroutine's type and automaton", [this] { return project_command(project_); });
    project->add_option("input", project_.input, "A directory, Go package pattern or model file")->required();
    project->add_option("--format", project_.format, "The notation")->check(CLI::IsMember({"text", "dot", "migo"}));
    project->add_option("--entry", project_.entry,
                        "Only goroutines whose function has this in its name, from any module");
    project->add_option("--tags", project_.tags, "Build tags, separated by commas");
    project
        ->add_option("--max-states", project_.most_states, "Explore this many states of each automaton (default 200)")
        ->check(CLI::PositiveNumber.description(""));

    add_check_options(*add("check", "Model check source, with no process",
                           [this] { return check_command(check_, CHANWATCH_VERSION); }),
                      check_);

    add("doctor", "Check that this host, and a process, can be monitored", [this] {
      return doctor_command(pid_);
    })->add_option("pid", pid_, "The process");
  }

  int execute(std::span<char*> arguments) {
    int own = static_cast<int>(arguments.size());
    if (own > 1 && arguments[1] == run_->get_name()) {
      own = find_program(*run_, arguments, 2);
      const bool separated = own < std::ssize(arguments) && arguments[own] == std::string_view("--");
      running_.program.assign(arguments.begin() + own + (separated ? 1 : 0), arguments.end());
    }
    try {
      app_.parse(own, arguments.data());
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      const std::string command =
          app_.get_subcommands().empty() ? "" : app_.get_subcommands().front()->get_name() + " ";
      throw Error(error.what(), "see `chanwatch " + command + "--help`");
    }
    if (!chosen_) {
      throw Error("no command was given", "see `chanwatch --help`");
    }
    spdlog::set_default_logger(spdlog::stderr_logger_mt("chanwatch"));
    spdlog::set_level(verbose_ ? spdlog::level::debug : spdlog::level::warn);
    return chosen_();
  }

 private:
  CLI::App* add(const std::string& name, const std::string& description, const Command& command) {
    CLI::App* added = app_.add_subcommand(name, description)->callback([this, command] { chosen_ = command; });
    added->add_flag("-v,--verbose", verbose_, "Log what chanwatch does");
    return added;
  }

  CLI::App app_{"Finds goroutines that will never wake, and unsafe channel use, in running Go programs.", "chanwatch"};
  CLI::App* run_;
  Command chosen_;
  WatchOptions watch_;
  InferOptions infer_;
  ProjectOptions project_;
  CheckOptions check_;
  RunOptions running_;
  ScanOptions scan_;
  ReplayOptions replay_;
  std::optional<pid_t> pid_;
  std::chrono::nanoseconds duration_{0};
  bool verbose_ = false;
};

}  // namespace
}  // namespace chanwatch

int main(int argc, char** argv) {
  using namespace chanwatch;
  try {
    return CommandLine().execute({argv, static_cast<std::size_t>(argc)});
  } catch (const Error& error) {
    console::error(error.what(), error.remedy());
  } catch (const std::bad_alloc&) {
    console::error("out of memory", "free some, or use a larger machine");
  } catch (const std::system_error& error) {
    console::error(error.what(), error.code() == std::errc::resource_unavailable_try_again
                                     ? "a thread could not start: raise the limits on memory and processes"
                                     : report_it);
  } catch (const std::exception& error) {
    console::error(error.what(), report_it);
  }
  return argc > 1 && argv[1] == std::string_view("run") ? status::run_failed : status::failed;
}
