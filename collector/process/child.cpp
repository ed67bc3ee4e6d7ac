#include "collector/process/child.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <sstream>
#include <system_error>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "collector/pause/exit_probe.hpp"
#include "collector/pause/supervisor.hpp"
#include "collector/process/process.hpp"
#include "collector/process/procfs.hpp"

namespace chanwatch {
namespace {

sigset_t ignored_signals() noexcept {
  sigset_t ignored;
  sigemptyset(&ignored);
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    if (::sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN) sigaddset(&ignored, number);
  }
  return ignored;
}

// Taken before main can change any of them.
const sigset_t ignored_at_start = ignored_signals();

std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  const char* path = std::getenv("PATH");
  std::istringstream folders(std::string(path != nullptr ? path : "/usr/local/bin:/usr/bin:/bin") + ":");
  std::string not_executable;
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string candidate = (folder.empty() ? "." : folder) + "/" + name;
    struct stat file{};
    if (::stat(candidate.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) continue;
    if (::access(candidate.c_str(), X_OK) == 0) return candidate;
    if (not_executable.empty()) not_executable = candidate;
  }
  if (!not_executable.empty()) return not_executable;
  throw Error(name + ": program not found in PATH", "give its path, such as ./" + name);
}

Error exec_error(const std::string& program, int reason) {
  if (reason == ENOENT && ::access(program.c_str(), F_OK) == 0) {
    return Error(program + ": its interpreter or dynamic loader is missing", "build it for this system");
  }
  if (reason == ENOENT) return Error(program + ": program not found", "check the path, and build the program first");
  if (reason == EACCES) return Error(program + " is not executable", "give a built Go program with execute permission");
  if (reason == ENOEXEC) return Error(program + " is not executable on this machine", "build it for linux/amd64");
  errno = reason;
  return system_error("cannot start " + program);
}

std::vector<char*> c_strings(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Runs between fork and exec, so it makes only async-signal-safe calls.
[[noreturn]] void become_program(const char* program, char* const* argv, char* const* envp, const sigset_t& mask,
                                 int parent) {
  char traced = 0;
  if (::read(parent, &traced, 1) == 1) {
    for (int number = 1; number < NSIG; ++number) {
      ::signal(number, sigismember(&ignored_at_start, number) == 1 ? SIG_IGN : SIG_DFL);
    }
    ::sigprocmask(SIG_SETMASK, &mask, nullptr);
    ::execve(program, argv, envp);
    const int reason = errno;
    ::send(parent, &reason, sizeof reason, MSG_NOSIGNAL);
  }
  ::_exit(EXIT_FAILURE);
}

// False if the child ended instead.
bool run_to_exec(pid_t pid) {
  for (int status = 0;;) {
    if (TEMP_FAILURE_RETRY(::waitpid(pid, &status, 0)) != pid || !WIFSTOPPED(status)) return false;
    const int event = status >> 16;
    if (event == PTRACE_EVENT_EXEC) return true;
    ::ptrace(PTRACE_CONT, pid, nullptr, static_cast<long>(event == 0 ? WSTOPSIG(status) : 0));
  }
}

std::unique_ptr<ExitProbe> try_probe(const Process& process) {
  try {
    return std::make_unique<ExitProbe>(process);
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

Child::Child(const std::vector<std::string>& argv, const sigset_t& signal_mask)
    : supervisor_(std::make_shared<Supervisor>()) {
  if (argv.empty() || argv.front().empty()) throw Error("no program to run", "name it after the options");
  const std::string program = find_program(argv.front());
  const std::vector<std::string> environment = original_environment();
  const std::vector<char*> arguments = c_strings(argv);
  const std::vector<char*> variables = c_strings(environment);

  // With SIGCHLD ignored, the kernel would discard the exit status.
  if (const sigset_t ignored = ignored_signals(); sigismember(&ignored, SIGCHLD) == 1) ::signal(SIGCHLD, SIG_DFL);

  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw exec_error(program, errno);
  const Descriptor ours(ends[0]);
  Descriptor theirs(ends[1]);

  // Our signal handlers must not run in the child.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &previous);
  pid_ = ::fork();
  if (pid_ == 0) {
    ::close(ours.get());
    become_program(program.c_str(), arguments.data(), variables.data(), signal_mask, theirs.get());
  }
  int reason = errno;
  ::pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  if (pid_ < 0) throw exec_error(program, reason);
  theirs = {};

  bool started = false;
  supervisor_->run([&] {
    if (::ptrace(PTRACE_SEIZE, pid_, nullptr, static_cast<long>(PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL)) != 0) {
      reason = errno;
      start_defect_ = "ptrace is not allowed: " + std::generic_category().message(reason);
    }
    ::send(ours.get(), "", 1, MSG_NOSIGNAL);
    started = start_defect_.empty() && run_to_exec(pid_);
  });
  if (started) return;
  // The socket closes when the exec succeeds.
  const int flags = start_defect_.empty() ? MSG_DONTWAIT : 0;
  if (TEMP_FAILURE_RETRY(::recv(ours.get(), &reason, sizeof reason, flags)) == sizeof reason) {
    if (!start_defect_.empty()) reap(0);
    throw exec_error(program, reason);
  }
  if (start_defect_.empty()) throw Error(program + " was killed before it started");
  // That is a moment before the program is in memory.
  for (int tries = 0; tries < 1000 && loaded_code_start(pid_) == 0 && !task_is_dead(pid_); ++tries) ::usleep(1000);
}

Child::~Child() {
  if (held_) signal(SIGKILL);
  supervisor_->finish();
  if (held_) reap(0);
}

ExitHold Child::hold_at_exit(Process& process, const ExitOptions& options) {
  if (!start_defect_.empty()) return {.defect = start_defect_};
  if (!held_) return {.defect = "the program has been released already"};
  ExitPlan plan{.options = options};
  if (options.settle.count() > 0) {
    if (options.use_probe) exit_probe_ = try_probe(process);
    plan.settling = exit_probe_ ? Settling::ByProbe : Settling::BySystemCalls;
    if (exit_probe_) plan.exit_code = exit_probe_->code();
  }
  try {
    supervisor_->prepare(plan);
  } catch (const Error& error) {
    return {.defect = error.what()};
  }
  process.pause_through(supervisor_);
  return {.settling = plan.settling};
}

void Child::release() {
  if (std::exchange(held_, false)) supervisor_->release(pid_);
}

Stage Child::stage() const { return supervisor_->stage(); }
int Child::held_descriptor() const { return supervisor_->held_descriptor(); }
void Child::end_settling() { supervisor_->end_settling(); }

void Child::finish() {
  if (!held_) supervisor_->finish();
}

void Child::signal(int number) const {
  if (!status_) ::kill(pid_, number);
}

bool Child::has_had(int signal, pid_t sender) const { return supervisor_->has_had(signal, sender); }

std::optional<int> Child::wait_status() { return reap(WNOHANG); }

int Child::wait() {
  finish();
  if (!reap(0)) throw system_error("cannot wait for process " + std::to_string(pid_));
  return *status_;
}

std::optional<int> Child::reap(int options) {
  while (!status_) {
    // Looks before it takes: a pause shows up here as a stop, and taking that would lose the signal that it holds.
    siginfo_t change{};
    if (TEMP_FAILURE_RETRY(::waitid(P_PID, pid_, &change, WEXITED | WNOWAIT | options)) != 0) break;
    if (change.si_pid != 0 && change.si_code != CLD_TRAPPED) {
      if (int status = 0; ::waitpid(pid_, &status, 0) == pid_) status_ = status;
    } else if ((options & WNOHANG) != 0) {
      break;
    } else {
      ::usleep(1000);
    }
  }
  return status_;
}

}  // namespace chanwatch
