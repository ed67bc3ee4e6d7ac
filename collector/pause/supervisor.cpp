#include "collector/pause/supervisor.hpp"

#include <spdlog/spdlog.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>

#include "base/error.hpp"
#include "base/quiet_thread.hpp"

namespace chanwatch {

Supervisor::Supervisor() : held_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  thread_ = start_quiet_thread([this] {
    thread_id_ = ::gettid();
    ::prctl(PR_SET_TIMERSLACK, 1000);
    try {
      serve();
    } catch (const std::exception& failure) {
      spdlog::debug("the program is let go early: {}", failure.what());
    }
    publish(Stage::Free);
    const std::scoped_lock lock(mutex_);
    alarm_.reset();
    task_ = {};  // Breaks its promise, which wakes its caller.
    ended_ = true;
  });
}

Supervisor::~Supervisor() { finish(); }

bool Supervisor::run(const std::function<void()>& work) {
  const std::scoped_lock turn(one_caller_);
  bool started = false;
  std::future<void> done;
  if (const std::scoped_lock lock(mutex_); !ended_) {
    task_ = std::packaged_task<void()>([&] {
      started = true;
      work();
    });
    done = task_.get_future();
    if (alarm_) alarm_->set(Alarm::Clock::now());
    task_given_.notify_one();
  }
  if (done.valid()) done.wait();
  if (started) {
    done.get();
  } else {
    join();
  }
  return started;
}

bool Supervisor::with_tracees(const std::function<void()>& work) {
  return run([&] {
    if (!tracees_) return;
    work();
    publish(tracees_->stage());
  });
}

void Supervisor::prepare(ExitPlan plan) {
  if (!held_) throw Error("too many files are open");
  const bool ran = run([&] {
    const std::scoped_lock lock(mutex_);
    alarm_.emplace();
    plan_ = std::move(plan);
    publish(Stage::Running);
  });
  if (!ran) throw Error("the program is no longer traced");
}

void Supervisor::release(pid_t pid) {
  bool planned = false;
  run([&] {
    planned = plan_.has_value();
    if (planned) {
      tracees_.emplace(pid, *plan_);
    } else {
      ::ptrace(PTRACE_DETACH, pid, nullptr, nullptr);
    }
  });
  if (!planned) finish();
}

std::optional<PauseResult> Supervisor::pause(const PauseWork& work, std::chrono::nanoseconds patience) {
  PauseResult result{.defect = "the target has not started"};
  const bool ran = with_tracees([&] { result = tracees_->pause(work, patience); });
  return ran ? std::optional(result) : std::nullopt;
}

bool Supervisor::has_had(int signal, pid_t sender) {
  bool had = false;
  with_tracees([&] { had = tracees_->has_had(signal, sender); });
  return had;
}

void Supervisor::end_settling() {
  with_tracees([&] { tracees_->end_settling(); });
}

void Supervisor::finish() {
  run([&] {
    leaving_ = true;
    if (tracees_) tracees_->finish();
  });
  const std::scoped_lock turn(one_caller_);
  join();
}

void Supervisor::serve() {
  const auto over = [&] { return leaving_ || (tracees_ && tracees_->stage() == Stage::Free); };
  for (auto ringing_at = Alarm::never; !over();) {
    std::unique_lock lock(mutex_);
    if (!tracees_) task_given_.wait(lock, [&] { return task_.valid(); });
    std::packaged_task<void()> task = std::exchange(task_, {});
    const auto deadline = tracees_ && !task.valid() ? tracees_->deadline() : Alarm::never;
    if (alarm_ && (task.valid() || deadline != ringing_at)) alarm_->set(ringing_at = deadline);
    lock.unlock();
    if (task.valid()) {
      task();
    } else {
      tracees_->serve();
      publish(tracees_->stage());
    }
  }
}

void Supervisor::publish(Stage stage) {
  const Stage before = stage_;
  if (stage == before) return;
  if (eventfd_t count = 0; before == Stage::AtExit) ::eventfd_read(held_.get(), &count);
  stage_ = stage;
  if (stage == Stage::AtExit) ::eventfd_write(held_.get(), 1);
}

void Supervisor::join() {
  if (!thread_.joinable()) return;
  thread_.join();
  // A thread can be joined a moment before the kernel lets its tracees go. The limit is for when we are traced too.
  for (int tries = 0; tries < 1000 && ::tgkill(::getpid(), thread_id_, 0) == 0; ++tries) ::usleep(50);
}

}  // namespace chanwatch
