#include "tools/cli/options.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "base/error.hpp"
#include "report/gate.hpp"

namespace chanwatch {
namespace {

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

// An unset variable in a script must neither select every process nor turn a gate off.
std::string refuse_empty(const std::string& value) { return value.empty() ? "it is empty" : ""; }

// What the command line gives wins, also over an option that excludes it.
bool is_overruled(const CLI::Option& option, const std::set<const CLI::Option*>& given) {
  return given.contains(&option) ||
         std::ranges::any_of(option.get_excludes(), [&](const CLI::Option* other) { return given.contains(other); });
}

CLI::Option* option_named(CLI::App& command, const std::string& name) {
  return name == "config" || name == "help" ? nullptr
                                            : command.get_option_no_throw((name.size() == 1 ? "-" : "--") + name);
}

void refuse_unknown_keys(CLI::App& app, const Config& config) {
  const std::vector<CLI::App*> commands = app.get_subcommands([](CLI::App*) { return true; });
  for (const auto& [name, place] : config.commands) {
    if (std::ranges::count(commands, name, &CLI::App::get_name) == 0) {
      throw Error(fmt::format("{}: {} is an unknown key", place, name),
                  "name a table for a command, as in [attach], or write [[suppress]]");
    }
  }
  for (const Config::Setting& setting : config.settings) {
    if (std::ranges::none_of(commands, [&](CLI::App* command) {
          return (setting.command.empty() || setting.command == command->get_name()) &&
                 option_named(*command, setting.option) != nullptr;
        })) {
      throw Error(setting.place + ": " + setting.option + " is an unknown key",
                  "a key is an option without its first dashes; see `chanwatch " +
                      (setting.command.empty() ? "COMMAND" : setting.command) + " --help`");
    }
  }
}

void apply(CLI::Option& option, const Config::Setting& setting) {
  try {
    option.add_result(setting.values);
    option.run_callback();
  } catch (const Error& error) {
    throw Error(setting.place + ": " + error.what(), error.remedy());
  } catch (const CLI::Error& error) {
    throw Error(setting.place + ": " + error.what(), "write the value as the command line takes it");
  }
}

std::vector<CLI::Option*> add_binding_options(CLI::App& command, RoleBindings& bindings, const std::string& of_role) {
  const auto repeated = [&](const std::string& name, std::vector<std::string>& values, const std::string& type,
                            const std::string& description) {
    return command.add_option(name, values, description + "; may be repeated")
        ->type_name(type)
        ->check(refuse_empty)
        ->allow_extra_args(false);
  };
  return {
      repeated("--role", bindings.roles, "ROLE=FUNC", of_role),
      repeated("--label", bindings.labels, "LABEL=NAME", "Give this label to a Go type, a channel or close(CHANNEL)"),
      repeated("--not-message", bindings.not_messages, "NAME", "A type or channel that only has a label's name"),
      command.add_option("--name", bindings.name, "Which of the file's protocols, if it has several")
          ->type_name("NAME"),
      repeated("-I,--import-path", bindings.import_paths, "DIR", "Also look for Scribble modules here")};
}

}  // namespace

void apply_config(CLI::App& app, CLI::App& command, const Config& config) {
  refuse_unknown_keys(app, config);
  std::set<const CLI::Option*> given;
  // The command's own table comes before the top of the file.
  for (const std::string& table : {command.get_name(), std::string()}) {
    std::ranges::copy(command.get_options([](CLI::Option* option) { return option->count() > 0; }),
                      std::inserter(given, given.end()));
    for (const Config::Setting& setting : config.settings) {
      CLI::Option* option = setting.command == table ? option_named(command, setting.option) : nullptr;
      if (option == nullptr || setting.values.empty() || is_overruled(*option, given)) {
        continue;
      }
      for (const CLI::Option* other : option->get_excludes()) {
        if (other->count() > 0) {
          throw Error(setting.place + ": " + setting.option + " excludes " + other->get_name(), "keep one of them");
        }
      }
      apply(*option, setting);
    }
  }
}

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
              std::size_t least) {
  command.add_option(name, value, description)
      ->type_name("BYTES")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(CLI::Range(least, std::size_t{1} << 50).description(""));
}

void add_gate_options(CLI::App& command, GateOptions& options, bool with_baseline) {
  command.add_option("--fail-on", options.fail_on, "Fail only on these kinds, and on this certainty or any surer")
      ->type_name("LIST")
      ->delimiter(',')
      ->each([](const std::string& word) { parse_fail_on({word}); })
      ->allow_extra_args(false);
  if (with_baseline) {
    command
        .add_option("--baseline", options.baseline,
                    "Fail only on what this earlier --json output lacks, or grows faster than in it")
        ->check(refuse_empty)
        ->type_name("FILE");
  }
}

void add_selector_options(CLI::App& command, Selector& selector) {
  command.add_option("--cgroup", selector.cgroups, "Processes in this cgroup or below it; may be repeated")
      ->type_name("PATH")
      ->check(refuse_empty)
      ->allow_extra_args(false);
  command
      .add_option("--exe", selector.executables,
                  "Processes whose executable has this path or name, with * for any text; may be repeated")
      ->type_name("PATTERN")
      ->check(refuse_empty)
      ->allow_extra_args(false);
}

void add_finding_options(CLI::App& command, WatchOptions& options) {
  command.add_option("--json", options.json, "Also write findings as JSON lines; - is standard output")
      ->type_name("FILE");
  add_duration(command, "--stall", options.stall, "Report waits longer than this as suspected");
  command.add_flag("--lingering", options.lingering, "Also count idle goroutines that nothing will ever wake");
}

void add_verdict_options(CLI::App& command, WatchOptions& options) {
  CLI::Option* source =
      command.add_option("--src", options.source, "Infer the model now, from this directory or package");
  source->type_name("PKG");
  command.add_option("--model", options.model, "Use the model that `infer` wrote")->type_name("FILE")->excludes(source);
  add_finding_options(command, options);
  command.add_option("--html", options.html, "Also write a report that a browser opens offline")->type_name("FILE");
  command.add_option("--pprof", options.pprof, "Also write the goroutines for `go tool pprof`")->type_name("FILE");
  command.add_flag("--all", options.all, "List every group of goroutines, the idle ones too");
  add_gate_options(command, options.gate, true);
}

void add_limit_options(CLI::App& command, WatchOptions& options) {
  add_duration(command, "--max-pause", options.max_pause, "Never stop the target for longer (default 100ms)");
  add_size(command, "--max-memory", options.max_memory, "Leave out the proofs for which chanwatch would need more");
}

void add_process_options(CLI::App& command, WatchOptions& options) {
  add_verdict_options(command, options);
  command.add_option("--record", options.record, "Write a trace for `replay` to this new file")->type_name("FILE");
  add_limit_options(command, options);
}

void add_live_options(CLI::App& command, WatchOptions& options) {
  command
      .add_option_function<std::string>(
          "--budget", [&options](const std::string& text) { options.budget = parse_budget(text); },
          "What watching may cost, of the target's CPU time (default: 2%, but unlimited for run)")
      ->type_name("PERCENT|unlimited");
  command.add_option("--metrics", options.metrics, "Serve Prometheus metrics here; a bare port is on loopback")
      ->type_name("HOST:PORT");
  add_size(command, "--record-last", options.record_last,
           "Record only this much of the recent past, and write it on a finding, a crash or SIGUSR1", 16 << 10);
  add_duration(command, "--pause-every", options.pause_every, "Pause for a full verdict this often");
  command.get_option("--pause-every")->group(hidden_group);
  command
      .add_option("--ring-size", options.ring_bytes,
                  "The kernel's buffer for events (default 8MiB, but 256KiB for watch)")
      ->type_name("BYTES")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(CLI::Range(std::size_t{4096}, std::size_t{1} << 30).description(""));
  command.add_option("--drop-events", options.drop_one_in, "Lose one event in N on purpose")->group(hidden_group);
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
                               ->check(CLI::Range(std::uint64_t{1}, UINT64_MAX).description(""));
  replay.add_option("--channel", options.channel, "List the history of this channel, or of those that this line makes")
      ->type_name("ADDRESS|FILE:LINE")
      ->excludes(goroutine);
  replay.add_option("--perfetto", options.perfetto, "Also write a timeline with a track for each goroutine")
      ->type_name("FILE");
}

void add_monitored_protocol(CLI::App& command, WatchOptions& options) {
  CLI::Option* protocol =
      command.add_option("--protocol", options.protocol, "Hold the roles' functions to this Scribble protocol")
          ->type_name("FILE")
          ->check(refuse_empty);
  for (CLI::Option* option : add_binding_options(command, options.bindings, "Which function plays a role")) {
    option->needs(protocol);
  }
}

void add_protocol_options(CLI::App& protocol, ProtocolOptions& options) {
  protocol.add_option("action", options.action, "What to do")
      ->required()
      ->check(CLI::IsMember({"check", "project", "generate", "verify", "synth"}));
  protocol
      .add_option("file", options.file,
                  "A protocol, in the dialect of scribble-java or of nuscr; for synth, a directory or Go package")
      ->required();
  add_binding_options(protocol, options.bindings, "Which function plays a role, or for project just the role");
  protocol.add_option("--capacity", options.capacity, "Of the channel from each role to each other (default 1)")
      ->type_name("N")
      ->check(CLI::Range(0, 1'000'000).description(""));
  protocol.add_option("--max-states", options.most_states, "To search, in all (default 1000000)")
      ->type_name("N")
      ->check(CLI::PositiveNumber.description(""));
  protocol.add_option("--format", options.format, "For project and synth: Scribble, or a graph")
      ->check(CLI::IsMember({"text", "dot"}));
  protocol.add_option("-o,--output", options.output, "For generate: the package's folder (default: standard output)")
      ->type_name("DIR");
  protocol.add_option("--package", options.package, "For generate: the package's name (default: the protocol's)")
      ->type_name("NAME");
  protocol.add_option("--src", options.source, "For verify: the program's directory or package")->type_name("PKG");
  protocol.add_option("--tags", options.tags, "For verify and synth: build tags, separated by commas");
  protocol.add_option("--json", options.json, "For verify: also write findings as JSON lines; - is standard output")
      ->type_name("FILE");
}

static void add_ltl_options(CLI::App& check, LtlOptions& options) {
  CLI::Option* formula = check.add_option_function<std::string>(
      "--ltl", [&options](const std::string& text) { options.formula = text; },
      "Check this formula over the program's variables instead, such as 'G \"a < 10\"'");
  check.add_option("--hoa", options.automaton, "Likewise, that this automaton accepts no run")
      ->type_name("FILE")
      ->check(refuse_empty)
      ->excludes(formula->type_name("FORMULA"));
  check.add_flag("--fair", options.fair, "For LTL: leave out runs that starve a goroutine which can move");
  check.add_option("--depth", options.depth, "For LTL: how deep a function may recurse (default 64)")
      ->type_name("N")
      ->check(CLI::Range(1, 10'000).description(""));
  check.add_flag("--no-black-boxes", options.no_black_boxes, "For LTL: step through every function");
  check.add_flag("--no-reduction", options.no_reduction, "For LTL: use no partial-order reduction");
  check.add_flag("--list-variables", options.list_variables, "List what a formula can name, and check nothing");
  check.add_option("--format", options.format, "dot draws the states of a small program, and checks nothing")
      ->check(CLI::IsMember({"text", "dot"}));
  check.get_option("--time-limit")->each([&options](const std::string&) { options.has_time_limit = true; });
}

void add_check_options(CLI::App& check, CheckOptions& options) {
  check.add_option("input", options.input, "A directory, Go package pattern, model file or .migo file")->required();
  check.add_option("more", options.others, "More package patterns");
  check.add_option("--tags", options.tags, "Build tags, separated by commas");
  check.add_flag("--classic", options.classic, "Use the papers' meanings of the properties, not Go's");
  check
      .add_option("--param", options.parameters,
                  "The values of unknown counts or of an input, such as 0..4 or 'len(items)=1..8'")
      ->type_name("[NAME=]LOW..HIGH")
      ->allow_extra_args(false);
  check.add_option("--property", options.properties, "Report the failures of this property; may be repeated")
      ->check(
          CLI::IsMember({"global-deadlock-freedom", "liveness", "channel-safety", "eventual-reception", "termination"}))
      ->allow_extra_args(false);
  check.add_option("--future", options.future, "Check the code against the futures in this file")->type_name("FILE");
  check.add_flag("--lingering", options.lingering, "Also report waits that merely last as long as the process");
  check.add_flag("--dependencies", options.dependencies, "Also check the modules that this one depends on");
  check.add_option("--fragment", options.fragment, "Only fragments with this in their name")->type_name("TEXT");
  check.add_flag("--strict", options.strict, "Exit with 3 if any fragment stays unknown");
  check.add_flag("--list-unknown", options.list_unknown, "List each unknown fragment, with its reason");
  add_duration(check, "--time-limit", options.time_limit, "For each fragment (default 5s), or for LTL (default 1m)");
  add_size(check, "--memory-limit", options.memory_limit, "For each fragment (default 1GiB)");
  check.add_option("--max-states", options.state_limit, "For each search")->check(CLI::Range(1U, ~0U).description(""));
  check
      .add_option("-k", options.k,
                  "How many channels of each repeated make to track, beyond finite control (default 3)")
      ->check(CLI::Range(1, 255).description(""));
  check.add_option("-j,--jobs", options.jobs, "How many threads to use (default: every core)")
      ->check(CLI::Range(1, 1024).description(""));
  check.add_flag("--no-cache", options.no_cache, "Neither read nor write the cache");
  add_gate_options(check, options.gate, true);
  CLI::Option* json =
      check.add_option("--json", options.json, "Also write findings as JSON lines; - is standard output");
  CLI::Option* sarif = check.add_option("--sarif", options.sarif, "Also write findings as SARIF 2.1.0");
  CLI::Option* html = check.add_option("--html", options.html, "Also write a report that a browser opens offline");
  check.add_option("--export", options.format, "Write the model or a formula to standard output, and check nothing")
      ->check(CLI::IsMember({"migo", "promela", "mcrl2", "mcf", "listing", "pins"}))
      ->excludes(json->type_name("FILE"))
      ->excludes(sarif->type_name("FILE"))
      ->excludes(html->type_name("FILE"));
  add_ltl_options(check, options.ltl);
}

}  // namespace chanwatch
