#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "collector/process/child.hpp"
#include "session/live/session.hpp"
#include "session/output/console.hpp"

namespace chanwatch {
namespace {

// The terminal sends its signals to the whole foreground group, so the program has had those already. A service
// manager may signal both of us too, and a second SIGTERM often cuts a graceful shutdown short.
bool forward(const Child& child, const signalfd_siginfo& signal) {
  const bool from_terminal = signal.ssi_code == SI_KERNEL && getpgid(child.pid()) == getpgrp() &&
                             (signal.ssi_signo != SIGHUP || getsid(0) != getpid());
  const auto number = static_cast<int>(signal.ssi_signo);
  const auto sender = static_cast<pid_t>(signal.ssi_pid);
  if (!from_terminal && sender != child.pid() && !child.has_had(number, sender)) {
    child.signal(number);
  }
  return true;
}

// After an exec, the program goes on unmonitored.
int await_exit(Child& child, const Process& process, Signals& signals) {
  while (!process.exited()) {
    std::array<pollfd, 2> sources{{{signals.descriptor(), POLLIN, 0}, {process.exit_descriptor(), POLLIN, 0}}};
    poll(sources.data(), sources.size(), -1);
    while (const std::optional<signalfd_siginfo> signal = signals.next()) {
      forward(child, *signal);
    }
  }
  return child.wait();
}

// `go test` runs each package's program in that package's directory. Before Go 1.24 the program does not know its name.
std::string result_name(const GoBinary& binary, const std::string& program) {
  std::string name = binary.build().main_package;
  if (name.empty() || name.starts_with("command-line-arguments")) {
    name = (is_test_binary(binary) ? std::filesystem::current_path().relative_path()
                                   : std::filesystem::path(program).filename())
               .string();
  }
  if (name.ends_with(".test")) {
    name.resize(name.rfind('.'));
  }
  name = absl::StrReplaceAll(name, {{"/", "_"}, {"_", "__"}});  // Keeps a/b_c apart from a_b/c.
  constexpr std::size_t longest = 200;
  return name.substr(name.size() - std::min(name.size(), longest));
}

// With no extension. Empty without --output-dir.
std::string result_path(const RunOptions& run, const GoBinary& binary) {
  if (run.output_directory.empty()) {
    return {};
  }
  std::error_code reported_later;
  std::filesystem::create_directories(run.output_directory, reported_later);
  return std::filesystem::path(run.output_directory) / result_name(binary, run.program.front());
}

void try_probes(Session& session) {
  try {
    require_probing();
    session.attach_probes();
  } catch (const Error& error) {
    console::warning(
        fmt::format("{}\nDeadlocks are still proven from snapshots, but channel faults, automaton steps and "
                    "each channel's history are lost.\nTo have those, {}",
                    error.what(), error.remedy()));
  }
}

// The kernel grants nothing to a program that starts under an ordinary user's tracer.
void warn_of_lost_privileges(const GoBinary& binary) {
  struct stat file{};
  fstat(binary.descriptor(), &file);
  const bool privileged = (file.st_mode & (S_ISUID | S_ISGID)) != 0 ||
                          fgetxattr(binary.descriptor(), "security.capability", nullptr, 0) > 0;
  if (privileged && geteuid() != 0) {
    console::warning(binary.name() +
                     " gets no set-user-ID rights or file capabilities unless chanwatch has "
                     "CAP_SYS_PTRACE; otherwise start it yourself, and attach as root");
  }
}

// Returns whether the program will be held.
bool hold_at_exit(Child& child, Process& process, const RunOptions& run) {
  const ExitHold hold = child.hold_at_exit(process, {.settle = run.settle, .use_probe = !run.no_probes});
  if (!hold.defect.empty()) {
    console::warning("there will be no last verdict at exit: " + hold.defect);
  } else if (hold.settling == Settling::BySystemCalls) {
    console::warning("without probes, --settle slows each of the program's system calls");
  }
  return hold.defect.empty();
}

}  // namespace

int run_command(WatchOptions options, const RunOptions& run) {
  if (run.program.empty()) {
    throw Error("no program to run was given", "name it last, as in `chanwatch run --src . -- ./service`");
  }
  if (options.record == "-" || options.html == "-" || options.pprof == "-") {
    throw Error("standard output belongs to the program", "give --record, --html and --pprof a file or a named pipe");
  }
  const bool has_path = run.program.front().find('/') != std::string::npos;
  refuse_shared_files(options, {{"the program", has_path ? run.program.front() : ""}});
  // The file says better than a failed exec, or than its interpreter, what is wrong with it.
  if (has_path) {
    const GoBinary checked(run.program.front());
  }
  Child child(run.program, Signals::current_mask());
  Process process(child.pid());
  settle_trace_file(options, child.pid());
  warn_of_lost_privileges(process.binary());
  const std::string results = result_path(run, process.binary());
  options.json = results.empty() ? options.json : results + ".jsonl";
  Output output(STDERR_FILENO, "run", options);
  if (!results.empty()) {
    output.copy_text_to(results + ".txt");
  }
  Session session(process, options, {.from_start = child.start_defect().empty()}, output);
  Signals signals({SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGABRT, SIGPWR});
  if (!options.protocol.empty()) {
    require_probing();
    session.attach_probes();
  } else if (!run.no_probes) {
    try_probes(session);
  }
  const bool held = !run.no_exit_verdict && hold_at_exit(child, process, run);
  child.release();
  session.watch(signals, [&](const signalfd_siginfo& signal) { return forward(child, signal); }, std::nullopt, &child);
  child.finish();
  if (held && !session.took_last_look() && process.exited() && WIFEXITED(child.wait())) {
    console::warning("there is no last verdict, as the program could not be held at its exit");
  }
  const bool crashed = (session.took_last_look() || process.exited()) && child.wait() != 0;
  const Summary summary = session.conclude({.abnormal = crashed, .lists_unproven = false});
  const int ending = await_exit(child, process, signals);
  const int own = output.exit_status(summary);
  if (own == status::findings) {
    return status::run_findings;
  }
  if (WIFSIGNALED(ending)) {
    die_of(WTERMSIG(ending));
  }
  const bool unsure = own == status::failed || own == status::inconclusive;
  return unsure && WEXITSTATUS(ending) == 0 ? status::run_failed : WEXITSTATUS(ending);
}

}  // namespace chanwatch
