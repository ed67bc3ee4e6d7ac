#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <optional>
#include <thread>

#include "base/descriptor.hpp"
#include "collector/pause/tracees.hpp"

namespace chanwatch {

// The thread that is a child's tracer. Only it may use ptrace on the child, so others hand it their work. It does
// nothing else, so the child never waits for our output. Safe on any thread.
class Supervisor final : public Pauser {
 public:
  Supervisor();
  ~Supervisor() override;

  // Runs `work` on the thread, and waits for it. False if the thread has ended.
  bool run(const std::function<void()>& work);

  void prepare(ExitPlan plan);  // Throws Error.
  void release(pid_t pid);      // Without a plan, the thread then ends.

  Stage stage() const { return stage_; }
  int held_descriptor() const { return held_.get(); }
  std::optional<PauseResult> pause(const PauseWork& work, std::chrono::nanoseconds patience) override;
  bool has_had(int signal, pid_t sender);
  void end_settling();
  void finish();

 private:
  bool with_tracees(const std::function<void()>& work);
  void serve();
  void publish(Stage stage);
  void join();

  // These belong to the thread.
  std::optional<ExitPlan> plan_;
  std::optional<Tracees> tracees_;
  bool leaving_ = false;

  std::mutex one_caller_;
  std::mutex mutex_;  // For the next four.
  std::condition_variable task_given_;
  std::packaged_task<void()> task_;
  std::optional<Alarm> alarm_;
  bool ended_ = false;

  Descriptor held_;
  std::atomic<Stage> stage_ = Stage::Free;
  std::atomic<pid_t> thread_id_ = 0;
  std::jthread thread_;
};

}  // namespace chanwatch
