#include "static/fragments/guarded.hpp"

#include <spdlog/spdlog.h>

#include <csignal>
#include <ctime>

#include "base/error.hpp"
#include "base/isolated.hpp"

namespace chanwatch::fragments {
namespace {

using std::chrono::seconds;

// When a fragment counts as hung. Only its searches watch the time limit, so this is far beyond it. Zero is never.
seconds hang_limit_of(const Settings& settings) {
  const auto limit = std::chrono::ceil<seconds>(settings.engine.time_limit);
  return limit.count() == 0 ? limit : seconds(60) + 10 * limit;
}

// Kills the process unless it is destroyed in time.
class Watchdog {
 public:
  explicit Watchdog(seconds hang_limit) {
    sigevent event{};
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGKILL;
    const itimerspec when{.it_value = {.tv_sec = hang_limit.count()}};
    exists_ = timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0;
    if (exists_) {
      timer_settime(timer_, 0, &when, nullptr);
    }
  }
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog() {
    if (exists_) {
      timer_delete(timer_);
    }
  }

 private:
  timer_t timer_{};
  bool exists_ = false;
};

}  // namespace

CheckReport check_guarded(const ir::Program& program, const Settings& settings) {
  const seconds hang_limit = hang_limit_of(settings);
  const Guard watch = [&](const std::function<void()>& examine) {
    const Watchdog watchdog(hang_limit);
    examine();
    return std::string();
  };
  // What the trial learns is lost with its process, so a fragment that survives it is examined again.
  const Guard try_first = [&](const std::function<void()>& examine) {
    Isolated trial([&] {
      examine();
      return std::string();
    });
    const Isolated::Outcome outcome =
        hang_limit.count() == 0 ? trial.wait() : trial.wait(Isolated::Clock::now() + hang_limit);
    return outcome.result ? watch(examine) : "its check " + outcome.failure;
  };

  Isolated::Outcome outcome = Isolated([&] { return serialise(check_program(program, settings, watch)); }).wait();
  if (!outcome.result) {
    spdlog::debug("the check {}, so it starts again, a fragment at a time", outcome.failure);
    Settings alone = settings;
    alone.engine.threads = 1;  // A fork would copy the locks that other threads hold.
    outcome = Isolated([&] { return serialise(check_program(program, alone, try_first)); }).wait();
  }
  std::optional<CheckReport> report = outcome.result ? deserialise(*outcome.result) : std::nullopt;
  if (!report) {
    throw Error("the check " + (outcome.result ? "gave a damaged report" : outcome.failure),
                "unless memory ran out, this is a bug in chanwatch; please report it");
  }
  return std::move(*report);
}

}  // namespace chanwatch::fragments
