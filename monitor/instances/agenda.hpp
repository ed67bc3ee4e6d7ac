#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <utility>
#include <vector>

namespace chanwatch::instances {

using TaskId = std::uint32_t;
using Watchers = std::vector<TaskId>;  // The tasks that have read a fact.

// The work that is left. A task runs again whenever a fact that it has read grows.
class Agenda {
 public:
  // A task that `advance` hands back to its caller, by this number.
  TaskId add(std::uint32_t number) {
    tasks_.push_back({number});
    schedule(tasks_.size() - 1);
    return tasks_.size() - 1;
  }
  void add(std::function<void()> work) {
    tasks_[add(static_cast<std::uint32_t>(work_.size()))].is_work = true;
    work_.push_back(std::move(work));
  }

  void schedule(TaskId id) {
    if (!std::exchange(tasks_[id].queued, true)) {
      queue_.push_back(id);
    }
  }
  void watch(Watchers& watchers) const {
    if (watchers.empty() || watchers.back() != current_) {
      watchers.push_back(current_);
    }
  }
  void wake(Watchers& watchers) {
    for (const TaskId id : watchers) {
      schedule(id);
    }
    watchers.clear();
  }

  // Runs one task. False if there was none.
  template <typename Run>
  bool advance(Run run) {
    if (queue_.empty()) {
      return false;
    }
    current_ = queue_.front();
    queue_.pop_front();
    tasks_[current_].queued = false;
    const Task task = tasks_[current_];
    task.is_work ? work_[task.number]() : run(task.number);
    return true;
  }

  // Work is counted and not timed, so that a replay stops where the live run did.
  void spend(std::uint64_t steps = 1) { spent_ += steps; }
  std::uint64_t spent() const { return spent_; }

 private:
  struct Task {
    std::uint32_t number = 0;
    bool is_work = false;
    bool queued = false;
  };

  std::vector<Task> tasks_{{.queued = true}};  // The first stands for the work before any task, and is never run.
  std::deque<std::function<void()>> work_;
  std::deque<TaskId> queue_;
  TaskId current_ = 0;
  std::uint64_t spent_ = 0;
};

}  // namespace chanwatch::instances
