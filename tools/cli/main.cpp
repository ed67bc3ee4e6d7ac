#include <absl/strings/str_split.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <functional>
#include <span>
#include <system_error>

#include "base/error.hpp"
#include "session/output/console.hpp"
#include "tools/cli/examples.hpp"
#include "tools/cli/manual.hpp"
#include "tools/cli/options.hpp"

namespace chanwatch {
namespace {

constexpr std::string_view report_it = "this is a bug in chanwatch; please report it";

using Command = std::function<int()>;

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

bool is_listed(const CLI::Option* option) { return !option->get_group().empty(); }

manual::Command described(const CLI::App* command) {
  manual::Command entry{command->get_name(), command->get_description(), std::string(examples_of(command->get_name()))};
  for (const CLI::Option* option : command->get_options(is_listed)) {
    manual::Option& each = entry.options.emplace_back(
        manual::Option{absl::StrSplit(option->get_name(true, true), ','), "", {}, option->get_description()});
    // CLI11 names a choice "TEXT:{a,b}".
    const std::string type = option->get_items_expected_min() == 0 ? "" : option->get_type_name();
    const std::size_t choices = type.find(":{");
    each.value = choices == std::string::npos ? type : type.substr(choices + 1);
    if (choices != std::string::npos) {
      each.choices = absl::StrSplit(type.substr(choices + 2, type.size() - choices - 3), ',');
    }
  }
  return entry;
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "chanwatch " CHANWATCH_VERSION);
    app_.require_subcommand(0, 1);
    app_.footer(footer_of("chanwatch"));

    run_ = add("run", "Start a program and monitor it to its exit: run [options] [--] PROGRAM [ARGS...]",
               [this] { return run_command(watch_, running_); });
    add_process_options(*run_, watch_);
    add_live_options(*run_, watch_);
    add_monitored_protocol(*run_, watch_);
    run_->add_option("--output-dir", running_.output_directory,
                     "Keep the results here, named for the program's package")
        ->type_name("DIR")
        ->excludes("--json");
    CLI::Option* no_verdict = run_->add_flag("--no-exit-verdict", running_.no_exit_verdict,
                                             "Take no last verdict, so that a debugger can attach");
    add_duration(*run_, "--settle", running_.settle,
                 "At exit, let the other goroutines run this long before the last verdict");
    no_verdict->excludes("--settle");
    run_->add_flag("--no-probes", running_.no_probes, "Use snapshots alone, as without BPF rights")
        ->excludes("--protocol");

    CLI::App* attach =
        add("attach", "Monitor a running process", [this] { return attach_command(watch_, *pid_, duration_); });
    attach->add_option("pid", pid_, "The process")->required();
    add_duration(*attach, "--duration", duration_, "Detach after this long, such as 30s");
    add_process_options(*attach, watch_);
    add_live_options(*attach, watch_);
    add_monitored_protocol(*attach, watch_);
    attach
        ->add_option("--min-work", watch_.gate.least_work,
                     "Be inconclusive unless the target starts this many goroutines")
        ->check(CLI::NonNegativeNumber.description(""))
        ->type_name("N");

    CLI::App* watch = add("watch", "Monitor every selected Go process, as they start and stop",
                          [this] { return watch_command(watch_, discovery_); });
    add_selector_options(*watch, discovery_.selector);
    watch->add_option("--models", discovery_.models, "Find each process's model here, by its code")->type_name("DIR");
    add_duration(*watch, "--duration", discovery_.duration, "Detach from all after this long");
    add_finding_options(*watch, watch_);
    add_gate_options(*watch, watch_.gate, false);
    add_limit_options(*watch, watch_);
    add_live_options(*watch, watch_);
    watch->add_option("--record-dir", discovery_.record_directory, "Where --record-last writes (default: here)")
        ->type_name("DIR");

    CLI::App* scan = add("scan", "Take one verdict on a running process, a core file or a logged traceback",
                         [this] { return scan_command(watch_, scan_); });
    CLI::Option* scanned = scan->add_option("pid", scan_.pid, "The process");
    CLI::Option* core = scan->add_option("--core", scan_.core, "A core file, from the kernel or gcore")
                            ->type_name("FILE")
                            ->excludes(scanned);
    core->needs(scan->add_option("--exe", scan_.executable, "The core's executable")->type_name("FILE")->needs(core));
    add_duration(*scan, "--duration", scan_.duration, "Look on for this long first, to measure growth and waits");
    core->excludes("--duration");
    add_process_options(*scan, watch_);
    core->excludes("--max-pause")->excludes("--max-memory");
    CLI::Option* dump = scan->add_option("--dump", scan_.dump, "A log with a Go traceback; - is standard input");
    for (const char* other : {"pid", "--core", "--duration", "--stall", "--record", "--max-pause", "--max-memory"}) {
      dump->type_name("FILE")->excludes(other);
    }

    CLI::App* replay = add("replay", "Monitor a recording", [this] { return replay_command(watch_, replay_); });
    add_replay_options(*replay, replay_);
    add_verdict_options(*replay, watch_);
    add_monitored_protocol(*replay, watch_);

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

    add_protocol_options(
        *add("protocol",
             "Check, project or generate Go from a Scribble protocol; verify code against one, or infer one",
             [this] { return protocol_command(protocol_); }),
        protocol_);

    CLI::App* ps =
        add("ps", "List the Go processes in view", [this] { return ps_command(discovery_.selector, watch_.json); });
    add_selector_options(*ps, discovery_.selector);
    ps->add_option("--json", watch_.json, "Also write them as JSON lines; - is standard output")->type_name("FILE");

    add("manual", "Write the man page, or the completions for a shell", [this] { return write_manual(); })
        ->add_option("format", manual_format_, "man, bash or zsh")
        ->required()
        ->check(CLI::IsMember({"man", "bash", "zsh"}));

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
    if (!config_.empty()) {
      const Config config = read_config(config_);
      apply_config(app_, *app_.get_subcommands().front(), config);
      protocol_.gate.suppressions = watch_.gate.suppressions = check_.gate.suppressions = config.suppressions;
      watch_.gate.config = check_.gate.config = config_;
    }
    console::start_log(verbose_);
    return chosen_();
  }

 private:
  CLI::App* add(const std::string& name, const std::string& description, const Command& command) {
    CLI::App* added = app_.add_subcommand(name, description)->callback([this, command] { chosen_ = command; });
    added->add_flag("-v,--verbose", verbose_, "Log what chanwatch does");
    if (name != "manual" && name != "ps" && name != "doctor") {
      added->add_option("--config", config_, "Take options and suppressions from this TOML file")->type_name("FILE");
    }
    return added->footer(footer_of(name));
  }

  static std::string footer_of(const std::string& name) { return "Examples:\n" + std::string(examples_of(name)); }

  int write_manual() {
    std::vector<manual::Command> commands;
    std::ranges::transform(app_.get_subcommands([](CLI::App*) { return true; }), std::back_inserter(commands),
                           described);
    std::cout << (manual_format_ == "man"    ? manual::man_page(commands, CHANWATCH_VERSION, app_.get_description())
                  : manual_format_ == "bash" ? manual::bash_completion(commands)
                                             : manual::zsh_completion(commands));
    return std::cout.flush() ? status::clean : status::failed;
  }

  CLI::App app_{"Finds goroutines that will never wake, and unsafe channel use, in running Go programs.", "chanwatch"};
  CLI::App* run_;
  Command chosen_;
  WatchOptions watch_;
  InferOptions infer_;
  ProjectOptions project_;
  CheckOptions check_;
  ProtocolOptions protocol_;
  RunOptions running_;
  ScanOptions scan_;
  DiscoveryOptions discovery_;
  std::string config_;
  std::string manual_format_;
  ReplayOptions replay_;
  std::optional<pid_t> pid_;
  std::chrono::nanoseconds duration_{0};
  bool verbose_ = false;
};

int failure_status = status::failed;

// Memory may run out on a thread or in a destructor, where nothing can catch it. The kernel then undoes what we did to
// the target, as it does when we are killed.
void end_plainly_if_out_of_memory() {
  static const std::terminate_handler usual = std::set_terminate([] {
    try {
      if (const std::exception_ptr cause = std::current_exception()) {
        std::rethrow_exception(cause);
      }
    } catch (const std::bad_alloc&) {
      std::fputs("chanwatch: error: out of memory\n  help: free some, or use a larger machine\n", stderr);
      _exit(failure_status);
    } catch (...) {
      usual();
    }
    usual();
  });
}

}  // namespace
}  // namespace chanwatch

int main(int argc, char** argv) {
  using namespace chanwatch;
  failure_status = argc > 1 && argv[1] == std::string_view("run") ? status::run_failed : status::failed;
  end_plainly_if_out_of_memory();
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
  return failure_status;
}
