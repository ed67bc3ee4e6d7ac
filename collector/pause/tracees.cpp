#include "collector/pause/tracees.hpp"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <thread>

#include "collector/arch/registers.hpp"
#include "collector/process/procfs.hpp"

namespace chanwatch {
namespace {

using Clock = Alarm::Clock;

constexpr std::chrono::milliseconds exit_limit{5000};
constexpr std::chrono::microseconds poll_interval{50};
constexpr std::chrono::milliseconds signal_delay{30};  // Between our copy of a group's signal and the program's.
constexpr std::chrono::seconds signal_memory{2};
constexpr int system_call_stop = SIGTRAP | 0x80;

Clock::time_point after(std::chrono::nanoseconds delay) {
  const auto now = Clock::now();
  return delay < Alarm::never - now ? now + delay : Alarm::never;
}

// Takes a stop's report out of the way, and returns its status. A thread that was killed meanwhile may have a new one.
std::optional<int> take_report(pid_t id) {
  siginfo_t change{};
  if (::waitid(P_PID, id, &change, WSTOPPED | WNOHANG | __WALL) != 0 || change.si_pid == 0) return std::nullopt;
  return change.si_status;
}

// A thread that is killed in one stop moves on to this one, unasked.
bool is_at_exit_stop(pid_t id) {
  siginfo_t stop{};
  if (::ptrace(PTRACE_GETSIGINFO, id, nullptr, &stop) != 0) return errno == ESRCH;
  return stop.si_code == (PTRACE_EVENT_EXIT << 8 | SIGTRAP);
}

}  // namespace

Tracees::Tracees(pid_t pid, ExitPlan plan) : pid_(pid), plan_(std::move(plan)) {
  // These replace PTRACE_O_EXITKILL. With TRACESYSGOOD, a system call stop that we die in raises no SIGTRAP.
  constexpr long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | PTRACE_O_TRACESYSGOOD;
  if (::ptrace(PTRACE_SETOPTIONS, pid, nullptr, options) == 0) {
    resume(pid);
  } else {
    stage_ = Stage::Free;
  }
}

void Tracees::serve() {
  handle_next(0);
  gather_dying();
  if (deadline_ == Alarm::never || Clock::now() < deadline_) return;
  if (stage_ == Stage::Settling) {
    end_settling();
  } else {
    finish();
  }
}

PauseResult Tracees::pause(const PauseWork& work, std::chrono::nanoseconds patience) {
  const auto start = Clock::now();
  PauseResult result;
  const auto end = [&] {
    if (stage_ != Stage::AtExit) resume_all();
  };
  try {
    const bool stopped = stop_all(patience);
    if (const auto threads = stopped ? registers() : std::nullopt) {
      work(*threads);
    } else {
      result.defect = stopped || stage_ == Stage::Free ? "the target is exiting" : slow_thread_defect(patience);
    }
  } catch (...) {
    end();
    throw;
  }
  end();
  result.nanoseconds = std::chrono::nanoseconds(Clock::now() - start).count();
  return result;
}

bool Tracees::has_had(int signal, pid_t sender) {
  const auto had = [&] {
    const auto last = received_.find(signal);
    return last != received_.end() && last->second.first == sender &&
           Clock::now() - last->second.second < signal_memory;
  };
  serve_until(signal_delay, [&] { return dying_ || had(); });
  gather_dying();
  return had() && received_.erase(signal) != 0;
}

void Tracees::end_settling() {
  if (stage_ != Stage::Settling) return;
  if (stop_all(stop_limit)) {
    hold();
  } else if (stage_ != Stage::Free) {
    // The exit itself stops a thread that a pause cannot, such as one that waits for a vfork.
    deadline_ = Alarm::never;
    stage_ = Stage::Running;
    resume_all();
    resume(first_caught_);
  }
}

void Tracees::finish() {
  // A goroutine that panicked while the program settled must not decide its status, so the first to leave goes first.
  if (first_caught_ != 0 && stage_ != Stage::Free && !dying_) {
    resume_all();
    if (threads_[first_caught_].state == State::Caught) resume(first_caught_);
    serve_until(exit_limit, [&] { return dying_; });
  }
  stage_ = Stage::Free;
}

// Reports are left in place: that keeps the exit status for Child, and a signal for the kernel to deliver if we die.
bool Tracees::handle_next(int options) {
  siginfo_t change{};
  if (::waitid(P_ALL, 0, &change, WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD | options) != 0) {
    if (errno != EINTR) stage_ = Stage::Free;
    return false;
  }
  const pid_t id = change.si_pid;
  if (id == 0) return false;
  if (change.si_code != CLD_TRAPPED && change.si_code != CLD_STOPPED) {
    on_end(id);
  } else if (!threads_.contains(id) && ::tgkill(pid_, id, 0) != 0 && errno == ESRCH) {
    ::ptrace(PTRACE_DETACH, id, nullptr, nullptr);  // A process that was started with clone.
  } else if (change.si_status >> 8 == 0 && change.si_status != system_call_stop) {
    on_signal(id, change.si_status);
  } else if (const auto status = take_report(id)) {
    on_stop(id, *status);
  }
  return true;
}

// A thread dies unheld if it was exiting anyway, or if it was killed in a stop just before we resumed it, so that we
// resumed it from its last stop instead. In the second case it has not run since we saved its registers.
void Tracees::on_end(pid_t id) {
  if (id == pid_) {
    stage_ = Stage::Free;
    return;
  }
  ::waitpid(id, nullptr, WNOHANG | __WALL);
  auto thread = threads_.extract(id);
  if (thread && thread.mapped().state != State::Departed) {
    slipped_.push_back({.registers = std::move(thread.mapped().last_registers)});
  }
}

void Tracees::on_stop(pid_t id, int status) {
  const int event = status >> 8;
  if (event == PTRACE_EVENT_EXIT) return on_dying(id);
  if (event == PTRACE_EVENT_EXEC) {
    stage_ = Stage::Free;
    return;
  }
  if (status == system_call_stop && id != first_caught_) {
    if (const auto stop = stop_of(id); stop && stop->system_call == SYS_exit_group) {
      return catch_thread(id);
    }
  }
  Thread& thread = threads_[id];
  thread.group_stop = event == PTRACE_EVENT_STOP && (status & 0xff) != SIGTRAP;
  if (stopping_) {
    thread.state = State::Parked;
  } else {
    resume(id);
  }
}

void Tracees::on_signal(pid_t id, int number) {
  if (number == SIGURG && !plan_.exit_code.empty() && id != first_caught_) {
    const auto stop = stop_of(id);
    const auto is_in = [&](const AddressRange& code) { return code.contains(stop->pc); };
    if (stop && std::ranges::any_of(plan_.exit_code, is_in)) {
      const auto status = take_report(id);
      if (status == SIGURG) return catch_thread(id);
      if (status) on_stop(id, *status);
      return;
    }
  }
  if (siginfo_t sent{};
      number != SIGURG && ::ptrace(PTRACE_GETSIGINFO, id, nullptr, &sent) == 0 && sent.si_code <= SI_USER) {
    received_[number] = {sent.si_pid, Clock::now()};
  }
  // For a pause, it stops again as soon as it has taken the signal.
  if (stopping_) ::ptrace(PTRACE_INTERRUPT, id, nullptr, nullptr);
  threads_[id].group_stop = false;
  resume(id, number);
}

void Tracees::on_dying(pid_t id) {
  unsigned long status = 0;
  const auto stop = stop_of(id);
  if (!stop || ::ptrace(PTRACE_GETEVENTMSG, id, nullptr, &status) != 0) return;
  if (!WIFEXITED(status)) {
    stage_ = Stage::Free;
  } else if (stop->system_call == SYS_exit) {
    threads_[id].state = State::Departed;
    ::ptrace(PTRACE_CONT, id, nullptr, nullptr);
  } else {
    threads_[id].state = State::Dying;
    dying_ = true;
    exit_seen_ = exit_seen_ || stop->system_call == SYS_exit_group;
  }
}

void Tracees::catch_thread(pid_t id) {
  threads_[id].state = State::Caught;
  threads_[id].group_stop = false;
  if (first_caught_ != 0) return;
  first_caught_ = id;
  stage_ = Stage::Settling;
  deadline_ = after(plan_.options.settle);
}

void Tracees::resume(pid_t id, int signal) {
  Thread& thread = threads_[id];
  // The probe's SIGURG may have merged with one that Go waits for.
  if (thread.state == State::Caught && plan_.settling == Settling::ByProbe) signal = SIGURG;
  thread.state = State::Running;
  if (auto stopped = all_registers(id)) {
    thread.last_registers = std::move(stopped->registers);
  } else if (errno == ESRCH) {
    return;  // It has been killed, and will report again.
  }
  if (is_at_exit_stop(id)) return;  // Asked last, to leave it the least time to get there.
  const auto run = plan_.settling == Settling::BySystemCalls ? PTRACE_SYSCALL : PTRACE_CONT;
  ::ptrace(thread.group_stop ? PTRACE_LISTEN : run, id, nullptr, static_cast<long>(signal));
}

template <typename Done>
bool Tracees::serve_until(std::chrono::nanoseconds limit, Done done) {
  const auto deadline = after(limit);
  for (bool late = false; stage_ != Stage::Free; late = Clock::now() >= deadline) {
    const bool busy = handle_next(WNOHANG);
    if (stage_ == Stage::Free) break;
    if ((!busy || late) && done()) return true;
    if (late) break;
    if (!busy) std::this_thread::sleep_for(poll_interval);
  }
  return false;
}

bool Tracees::stop_all(std::chrono::nanoseconds patience) {
  if (stage_ == Stage::AtExit) return true;
  stopping_ = true;
  // A thread that is not on this list yet is born stopped.
  for (const auto& [id, thread] : threads_) {
    if (thread.state == State::Running) ::ptrace(PTRACE_INTERRUPT, id, nullptr, nullptr);
  }
  const bool stopped = serve_until(patience, [&] { return dying_ || all_held(); });
  if (!dying_) return stopped;
  gather_dying();
  return stage_ == Stage::AtExit;
}

void Tracees::resume_all() {
  stopping_ = false;
  for (const auto& [id, thread] : threads_) {
    if (thread.state == State::Parked) resume(id);
  }
}

// Only a running thread starts another, so a list with none but held threads on it is final.
bool Tracees::all_held() const {
  const auto is_held = [&](const auto& entry) {
    const State state = entry.second.state;
    return state == State::Departed || (dying_ ? state == State::Dying : state != State::Running);
  };
  if (!std::ranges::all_of(threads_, is_held)) return false;
  const std::vector<pid_t> listed = list_threads(pid_);
  return std::ranges::all_of(listed, [&](pid_t id) { return threads_.contains(id); }) &&
         listed.size() == count_threads(pid_);
}

// An exec ends the other threads just as an exit with status 0 does, and waits for them.
bool Tracees::calling_exec() const {
  return !exit_seen_ && std::ranges::any_of(threads_, [](const auto& entry) {
    long call = -1;
    if (entry.second.state == State::Running) std::ifstream(proc_path(entry.first, "syscall")) >> call;
    return call == SYS_execve || call == SYS_execveat;
  });
}

void Tracees::gather_dying() {
  if (!dying_ || stage_ == Stage::AtExit || stage_ == Stage::Free) return;
  stopping_ = true;
  const auto gathered = [&] {
    // The kernel reports the first thread's end only after all the others'.
    if (Thread& first = threads_[pid_]; first.state == State::Running && task_is_dead(pid_)) {
      first.state = State::Departed;
      slipped_.push_back({.registers = std::move(first.last_registers)});
    }
    return all_held();
  };
  if (serve_until(exit_limit, [&] { return gathered() || calling_exec(); }) && all_held()) {
    hold();
  } else {
    stage_ = Stage::Free;
  }
}

void Tracees::hold() {
  stage_ = Stage::AtExit;
  deadline_ = after(plan_.options.patience);
}

std::optional<std::vector<StoppedThread>> Tracees::registers() const {
  std::vector<StoppedThread> stopped = slipped_;
  for (const auto& [id, thread] : threads_) {
    if (thread.state == State::Departed) continue;
    auto one = all_registers(id);
    if (!one) return std::nullopt;
    stopped.push_back(std::move(*one));
  }
  return stopped;
}

}  // namespace chanwatch
