#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace chanwatch {

class ExitProbe;
class Process;
class Supervisor;

struct ExitOptions {
  // For how long only the exiting thread is held, while the other goroutines run on, before the whole program is.
  std::chrono::nanoseconds settle{0};
  // A program held at its exit finishes by itself after this long, though never in the middle of a look.
  std::chrono::nanoseconds patience = std::chrono::seconds(30);
  bool use_probe = true;  // To catch the exiting thread, where BPF is allowed.
};

// How the exiting thread is caught for ExitOptions::settle.
enum class Settling : std::uint8_t {
  No,
  ByProbe,        // Costs nothing until then.
  BySystemCalls,  // Without BPF. Every system call of the program stops twice, which slows it.
};

struct ExitHold {
  std::string defect;  // Why there will be no last look. The program runs all the same.
  Settling settling = Settling::No;
};

enum class Stage : std::uint8_t {
  Running,
  Settling,  // One thread is held on its way out.
  AtExit,    // Every thread is held, and Inspector::stop_and_look gives the last look.
  Free,      // Not held at its exit: not asked for, finished, killed by a signal, or replaced by exec.
};

// A program that we start, held before its first instruction until release(). After that it runs on if we die.
// For one thread at a time.
class Child {
 public:
  // Looks argv[0] up in PATH. The program gets our standard streams, the environment and signal dispositions that we
  // were started with, and `signal_mask`. Throws Error if it cannot be started.
  Child(const std::vector<std::string>& argv, const sigset_t& signal_mask);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();  // Kills the program if it was never released, and otherwise calls finish().

  pid_t pid() const { return pid_; }
  // Why it is not held at its start, if ptrace is denied: it is running already, and may even have ended.
  const std::string& start_defect() const { return start_defect_; }

  // Call before release(), with the Process of pid(), whose pauses then share the hold's tracer.
  ExitHold hold_at_exit(Process& process, const ExitOptions& options = {});
  void release();

  Stage stage() const;          // Never blocks.
  int held_descriptor() const;  // Readable while the stage is AtExit. Fit for poll at any time.
  void end_settling();          // Moves from Settling towards AtExit now.
  void finish();                // Lets a released program go, at any stage. Call it before writing the last verdict.

  void signal(int number) const;                 // Does nothing once the program has been waited for.
  bool has_had(int signal, pid_t sender) const;  // Just now. Known only while the program is traced for its exit.

  // The status, as waitpid gives it, once the program has ended.
  std::optional<int> wait_status();
  int wait();  // Calls finish() first.

 private:
  std::optional<int> reap(int options);

  pid_t pid_ = -1;
  bool held_ = true;
  std::string start_defect_;
  std::optional<int> status_;
  std::shared_ptr<Supervisor> supervisor_;
  std::unique_ptr<ExitProbe> exit_probe_;
};

}  // namespace chanwatch
