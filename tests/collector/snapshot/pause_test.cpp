#include "collector/snapshot/pause.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <random>

#include "collector/probing/tracer.hpp"
#include "collector/process/procfs.hpp"
#include "collector/snapshot/inspector.hpp"
#include "collector/snapshot/timed_pause.hpp"
#include "tests/collector/live_target.hpp"

namespace chanwatch::test {
namespace {

// Pauses a target over and over for as long as it lives.
std::jthread keep_pausing(const Process& process) {
  return std::jthread([&process](const std::stop_token& stop) {
    Inspector inspector(process);
    while (!stop.stop_requested()) inspector.stop_and_look();
  });
}

bool echoes(const LiveTarget& target, std::uint64_t count) {
  return eventually([&] { return target.fact("echoes") == count; });
}

void expect_clean_exit(LiveTarget& target) {
  target.child.signal(SIGTERM);
  EXPECT_EQ(target.child.wait(), W_EXITCODE(7, 0));
}

template <typename Work>
pid_t fork_monitor(Work work) {
  const pid_t monitor = ::fork();
  if (monitor < 0) throw std::runtime_error("cannot fork");
  if (monitor == 0) {
    try {
      work();
    } catch (const std::exception&) {
      ::_exit(1);
    }
    ::_exit(0);
  }
  return monitor;
}

int wait_for(pid_t monitor, int options = 0) {
  int status = 0;
  ::waitpid(monitor, &status, options);
  return status;
}

TEST(Pause, DeliversEverySignalAndLeavesTheExitStatus) {
  LiveTarget target("echo");
  target.run_until("ready");
  const std::jthread pauses = keep_pausing(target.process);
  for (std::uint64_t sent = 1; sent <= 200; ++sent) {
    target.child.signal(SIGUSR1);
    ASSERT_TRUE(echoes(target, sent));
  }
  expect_clean_exit(target);
}

TEST(Pause, ReportsATargetThatIsKilledMeanwhile) {
  LiveTarget target("echo");
  target.run_until("ready");
  const PauseResult result = while_paused(target.process, [&](auto threads) {
    EXPECT_GT(threads.size(), 1U);
    target.child.signal(SIGKILL);
  });
  EXPECT_EQ(result.defect, "");
  EXPECT_EQ(target.child.wait(), W_EXITCODE(0, SIGKILL));
  EXPECT_THAT(while_paused(target.process, [](auto) { ADD_FAILURE(); }).defect, testing::HasSubstr("exited"));
}

TEST(Pause, EndsAtItsLimitThoughTheWorkDoesNot) {
  LiveTarget target("echo");
  target.run_until("ready");
  bool answered = false;
  const TimedPause timed = while_paused_at_most(target.process, 400'000'000, [&](auto) {
    target.child.signal(SIGUSR1);
    answered = echoes(target, 1);
  });
  EXPECT_TRUE(answered);
  EXPECT_NE(timed.cut_at, 0U);
  EXPECT_EQ(while_paused_at_most(target.process, 60'000'000'000, [](auto) {}).cut_at, 0U);
  expect_clean_exit(target);
}

TEST(Pause, LetsAnExecThrough) {
  for (int round = 0; round < 30; ++round) {
    LiveTarget target("exec");
    target.run_until("waiting");
    const std::jthread pauses = keep_pausing(target.process);
    target.child.signal(SIGUSR1);
    target.fact("ready");
    expect_clean_exit(target);
  }
}

TEST(Pause, LeavesAStoppedTargetStopped) {
  LiveTarget target("echo");
  target.run_until("ready");
  const auto stopped = [&] { return status_field(target.child.pid(), "State").starts_with('T'); };
  target.child.signal(SIGSTOP);
  ASSERT_TRUE(eventually(stopped));
  EXPECT_TRUE(Inspector(target.process).stop_and_look().consistent);
  EXPECT_TRUE(eventually(stopped));
  target.child.signal(SIGCONT);
  expect_clean_exit(target);
}

// The monitor is the target's sibling here, which takes more rights than being its parent.
class Monitor : public testing::Test {
 protected:
  void SetUp() override { require(check_host()); }
};

TEST_F(Monitor, KilledInAPauseLeavesTheTargetRunning) {
  LiveTarget target("echo");
  target.run_until("ready");
  const pid_t monitor = fork_monitor([&] {
    while_paused(target.process, [&](auto) {
      target.child.signal(SIGUSR1);
      ::kill(::getpid(), SIGKILL);
    });
  });
  EXPECT_EQ(wait_for(monitor), W_EXITCODE(0, SIGKILL));
  EXPECT_TRUE(echoes(target, 1));
  expect_clean_exit(target);
}

TEST_F(Monitor, KilledAtRandomMomentsLeavesTheTargetRunningAndUnprobed) {
  LiveTarget target("echo");
  target.run_until("ready");
  const CompiledFunction& probed = *target.process.binary().function_named("runtime.chanrecv1");
  const auto code = [&] { return target.process.read_word(target.process.loaded(probed.entry)); };
  const auto original = code();
  std::mt19937 random(1);
  for (std::uint64_t round = 1; round <= 20; ++round) {
    const pid_t monitor = fork_monitor([&] {
      const Tracer tracer(target.process, {});
      for (Inspector inspector(target.process);;) inspector.stop_and_look();
    });
    EXPECT_TRUE(eventually([&] { return status_field(target.child.pid(), "TracerPid") != "0"; }));
    EXPECT_NE(code(), original);
    target.child.signal(SIGUSR1);
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 1000));
    ::kill(monitor, SIGKILL);
    ASSERT_EQ(wait_for(monitor), W_EXITCODE(0, SIGKILL));
    ASSERT_TRUE(echoes(target, round));
    ASSERT_TRUE(eventually([&] { return code() == original; }));
  }
  expect_clean_exit(target);
}

TEST_F(Monitor, SuspendedInAPauseFirstResumesTheTarget) {
  LiveTarget target("echo");
  target.run_until("ready");
  const pid_t monitor = fork_monitor([&] {
    ::setpgid(0, 0);  // An orphaned process group would ignore the signal.
    ::signal(SIGTSTP, SIG_DFL);
    while_paused(target.process, [](auto) { ::kill(::getpid(), SIGTSTP); });
  });
  EXPECT_EQ(wait_for(monitor, WUNTRACED), W_STOPCODE(SIGTSTP));
  target.child.signal(SIGUSR1);
  EXPECT_TRUE(echoes(target, 1));
  ::kill(monitor, SIGCONT);
  EXPECT_EQ(wait_for(monitor), 0);
}

}  // namespace
}  // namespace chanwatch::test
