#include "collector/snapshot/pause.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <future>
#include <map>
#include <mutex>
#include <system_error>

#include "base/quiet_thread.hpp"
#include "collector/arch/registers.hpp"
#include "collector/process/process.hpp"
#include "collector/process/procfs.hpp"

namespace chanwatch {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::microseconds stop_poll{20};
constexpr std::chrono::milliseconds reap_interval{20};

// What a traced thread last did; si_pid is 0 if it is still running. The report is left in place: that keeps a child's
// exit status for its parent, and a stopped thread's signal for the kernel to deliver if we die.
std::optional<siginfo_t> peek(pid_t thread) {
  siginfo_t change{};
  if (::waitid(P_PID, thread, &change, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0) return std::nullopt;
  return change;
}

bool has_ended(const siginfo_t& change) {
  return change.si_pid != 0 && change.si_code != CLD_TRAPPED && change.si_code != CLD_STOPPED;
}

// A traced thread that ends lingers until its tracer collects it, and an exec in the target waits for that.
void collect_if_ended(pid_t pid, pid_t thread) {
  if (thread == pid) return;
  if (const auto change = peek(thread); change && has_ended(*change)) ::waitpid(thread, nullptr, WNOHANG | __WALL);
}

// Holds a process still. It must live on a thread that then ends, which frees any thread that never stopped.
class Hold {
 public:
  explicit Hold(const Process& process) : process_(process) {}
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

  ~Hold() {
    for (const auto& [id, state] : threads_) {
      const auto change = state == State::Ended ? std::nullopt : peek(id);
      if (!change || change->si_pid == 0 || has_ended(*change)) continue;
      // Our own stops carry an event number above the signal. Any other stop caught a signal on its way in.
      const long signal = change->si_status >> 8 == 0 ? change->si_status : 0;
      ::ptrace(PTRACE_DETACH, id, nullptr, signal);
    }
  }

  // Returns why it could not, or nothing.
  std::string stop_all(std::chrono::nanoseconds patience) {
    const auto deadline = Clock::now() + patience;
    // Only a running thread starts another, so a list with none but stopped threads on it is final.
    while (Clock::now() < deadline) {
      const std::vector<pid_t> listed = list_threads(process_.pid());
      if (listed.empty() || process_.exited()) return "the target has exited";
      bool settled = true;
      for (const pid_t id : listed) {
        if (threads_.contains(id)) continue;
        settled = false;
        if (std::string problem = interrupt(id); !problem.empty()) return problem;
      }
      if (settled && listed.size() == count_threads(process_.pid())) return {};
      await_stops(deadline);
    }
    return slow_thread_defect(patience);
  }

  std::optional<std::vector<StoppedThread>> positions() const {
    std::vector<StoppedThread> stopped;
    for (const auto& [id, state] : threads_) {
      if (state == State::Ended) continue;
      auto thread = all_registers(id);
      if (!thread) return std::nullopt;
      stopped.push_back(std::move(*thread));
    }
    return stopped;
  }

 private:
  enum class State : std::uint8_t { Stopping, Stopped, Ended };

  std::string interrupt(pid_t id) {
    if (::ptrace(PTRACE_SEIZE, id, nullptr, nullptr) == 0) {
      threads_[id] = State::Stopping;
      ::ptrace(PTRACE_INTERRUPT, id, nullptr, nullptr);
      return {};
    }
    const int reason = errno;
    if (reason == ESRCH || task_is_dead(id)) {
      threads_[id] = State::Ended;
      return {};
    }
    const std::string tracer = status_field(id, "TracerPid");
    if (!tracer.empty() && tracer != "0") return "the target is already traced, by " + tracer;
    return "the target cannot be stopped: " + std::generic_category().message(reason);
  }

  void await_stops(Clock::time_point deadline) {
    for (auto& [id, state] : threads_) {
      while (state == State::Stopping && Clock::now() < deadline) {
        const auto change = peek(id);
        if (!change || has_ended(*change)) {
          collect_if_ended(process_.pid(), id);
          state = State::Ended;
        } else if (change->si_pid != 0) {
          state = State::Stopped;
        } else if (id == process_.pid() && ++leader_polls_ % 64 == 0 && task_is_dead(id)) {
          state = State::Ended;  // The kernel reports the first thread's end only after all the others'.
        } else {
          std::this_thread::sleep_for(stop_poll);
        }
      }
    }
  }

  const Process& process_;
  std::map<pid_t, State> threads_;
  unsigned leader_polls_ = 0;
};

// Ctrl-Z in the middle of a pause would leave the target stopped for as long as we are, so it waits for the end.
class PostponedJobControl {
 public:
  PostponedJobControl() : one_at_a_time_(mutex) {
    struct sigaction postpone{};
    postpone.sa_handler = [](int number) { postponed = number; };
    postpone.sa_flags = SA_RESTART;
    for (std::size_t i = 0; i < signals.size(); ++i) ::sigaction(signals[i], &postpone, &previous_[i]);
  }
  PostponedJobControl(const PostponedJobControl&) = delete;
  PostponedJobControl& operator=(const PostponedJobControl&) = delete;

  ~PostponedJobControl() {
    for (std::size_t i = 0; i < signals.size(); ++i) ::sigaction(signals[i], &previous_[i], nullptr);
    if (const int number = postponed.exchange(0); number != 0) ::kill(::getpid(), number);
  }

 private:
  static constexpr std::array signals = {SIGTSTP, SIGTTIN, SIGTTOU};
  static inline std::mutex mutex;
  static inline std::atomic<int> postponed = 0;

  std::scoped_lock<std::mutex> one_at_a_time_;
  std::array<struct sigaction, signals.size()> previous_{};
};

std::string hold_and_work(const Process& process, const PauseWork& work, std::chrono::nanoseconds patience) {
  ::prctl(PR_SET_TIMERSLACK, 1000);  // The default would more than triple each wait for a stop.
  Hold hold(process);
  if (std::string problem = hold.stop_all(patience); !problem.empty()) return problem;
  const auto threads = hold.positions();
  if (!threads) return "the target is exiting";
  work(*threads);
  return {};
}

}  // namespace

std::string slow_thread_defect(std::chrono::nanoseconds patience) {
  return fmt::format("a thread of the target did not stop within {:g} ms", static_cast<double>(patience.count()) / 1e6);
}

PauseResult while_paused(const Process& process, const PauseWork& work, std::chrono::nanoseconds patience) {
  const PostponedJobControl job_control;
  if (Pauser* tracer = process.pauser()) {
    if (auto result = tracer->pause(work, patience)) return *result;
  }
  std::packaged_task<PauseResult()> task([&] {
    const auto start = Clock::now();
    PauseResult result{hold_and_work(process, work, patience)};
    result.nanoseconds = std::chrono::nanoseconds(Clock::now() - start).count();
    return result;
  });
  std::future<PauseResult> result = task.get_future();
  const std::jthread tracer = start_quiet_thread([&] { task(); });
  // PTRACE_SEIZE waits for an exec in the target, which waits for us to collect the threads that it has killed.
  while (result.wait_for(reap_interval) == std::future_status::timeout) {
    for (const pid_t id : list_threads(process.pid())) collect_if_ended(process.pid(), id);
  }
  return result.get();
}

}  // namespace chanwatch
