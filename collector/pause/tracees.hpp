#pragma once

#include <csignal>
#include <map>
#include <optional>
#include <vector>

#include "collector/binary/module_data.hpp"
#include "collector/pause/alarm.hpp"
#include "collector/process/child.hpp"
#include "collector/snapshot/pause.hpp"

namespace chanwatch {

struct ExitPlan {
  ExitOptions options;
  Settling settling = Settling::No;
  std::vector<AddressRange> exit_code;  // For Settling::ByProbe.
};

// Every thread of a child, traced for as long as it runs. Each stop is passed on at once, until the child exits.
// It must live on the thread that seized the child. That thread ends once the stage is Free, and the kernel then lets
// every thread go, just as it would if we died.
class Tracees {
 public:
  Tracees(pid_t pid, ExitPlan plan);  // Starts the child, which is in a ptrace stop.

  Stage stage() const { return stage_; }
  Alarm::Clock::time_point deadline() const { return deadline_; }

  void serve();  // Waits for one stop or signal, and acts on it and on the deadline.
  PauseResult pause(const PauseWork& work, std::chrono::nanoseconds patience);
  bool has_had(int signal, pid_t sender);  // Lately, or within a moment. Each delivery counts once.
  void end_settling();
  void finish();

 private:
  enum class State : std::uint8_t {
    Running,
    Parked,    // For a pause.
    Caught,    // On its way to end the program.
    Dying,     // In the kernel, with its registers and the program's memory still there.
    Departed,  // It has ended by itself, and the program goes on.
  };
  struct Thread {
    State state = State::Running;
    bool group_stop = false;
    std::vector<std::uint64_t> last_registers;
  };

  bool handle_next(int options);
  void on_end(pid_t id);
  void on_stop(pid_t id, int status);
  void on_signal(pid_t id, int number);
  void on_dying(pid_t id);
  void catch_thread(pid_t id);
  void resume(pid_t id, int signal = 0);

  template <typename Done>
  bool serve_until(std::chrono::nanoseconds limit, Done done);
  bool stop_all(std::chrono::nanoseconds patience);
  void resume_all();
  bool all_held() const;
  bool calling_exec() const;
  void gather_dying();
  void hold();
  std::optional<std::vector<StoppedThread>> registers() const;

  pid_t pid_;
  ExitPlan plan_;
  Stage stage_ = Stage::Running;
  Alarm::Clock::time_point deadline_ = Alarm::never;
  std::map<pid_t, Thread> threads_;
  std::vector<StoppedThread> slipped_;                                  // Threads that died without being held.
  std::map<int, std::pair<pid_t, Alarm::Clock::time_point>> received_;  // By signal: who last sent it, and when.
  pid_t first_caught_ = 0;
  bool stopping_ = false;
  bool dying_ = false;      // The kernel is ending every thread, for an exit or an exec.
  bool exit_seen_ = false;  // It is for an exit.
};

}  // namespace chanwatch
