#include <gmock/gmock.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <bit>
#include <numbers>
#include <random>

#include "base/error.hpp"
#include "collector/process/procfs.hpp"
#include "collector/snapshot/inspector.hpp"
#include "collector/snapshot/pause.hpp"
#include "tests/collector/live_target.hpp"

namespace chanwatch::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr ExitOptions patient{.patience = 1h};

Settling start_held(LiveTarget& target, const ExitOptions& options = patient) {
  const ExitHold hold = target.child.hold_at_exit(target.process, options);
  EXPECT_EQ(hold.defect, "");
  target.child.release();
  return hold.settling;
}

bool reaches(const Child& child, Stage stage) {
  eventually([&] { return child.stage() == stage || child.stage() == Stage::Free; });
  return child.stage() == stage;
}

bool announces_hold(const Child& child) {
  pollfd held{.fd = child.held_descriptor(), .events = POLLIN};
  return ::poll(&held, 1, 0) == 1;
}

void expect_leak_in_last_look(LiveTarget& target) {
  ASSERT_TRUE(reaches(target.child, Stage::AtExit));
  EXPECT_TRUE(eventually([&] { return announces_hold(target.child); }));
  const Snapshot last = Inspector(target.process).stop_and_look();
  ASSERT_TRUE(last.consistent) << last.defect;
  const auto leaked = std::ranges::find(last.goroutines, GoroutineId(target.fact("leaked")), &Goroutine::id);
  ASSERT_NE(leaked, last.goroutines.end());
  EXPECT_EQ(leaked->wait, Wait::Send);
  EXPECT_EQ(leaked->objects.at(0).address, Address(target.fact("never")));
}

class LastLook : public testing::TestWithParam<Variant> {};

TEST_P(LastLook, SeesALeakHoweverTheProgramExits) {
  for (const auto& [scene, status] : {std::pair{"leak-return", 0}, {"leak-exit", 3}, {"leak-panic", 2}}) {
    SCOPED_TRACE(scene);
    LiveTarget target(scene, GetParam());
    start_held(target);
    expect_leak_in_last_look(target);
    target.child.finish();
    EXPECT_FALSE(announces_hold(target.child));
    EXPECT_EQ(target.child.wait(), W_EXITCODE(status, 0));
  }
}

TEST_P(LastLook, FollowsSettling) {
  for (const bool use_probe : {true, false}) {
    LiveTarget target("leak-return", GetParam());
    EXPECT_NE(start_held(target, {.settle = 1h, .patience = 1h, .use_probe = use_probe}), Settling::No);
    ASSERT_TRUE(reaches(target.child, Stage::Settling));
    target.child.end_settling();
    expect_leak_in_last_look(target);
    EXPECT_EQ(target.child.wait(), 0);
  }
}

INSTANTIATE_TEST_SUITE_P(Builds, LastLook, testing::ValuesIn(variants()), testing::PrintToStringParamName());

class Settle : public testing::TestWithParam<Settling> {
 protected:
  void SetUp() override {
    if (GetParam() == Settling::ByProbe) require(check_probing());
  }
  static ExitOptions lasting(std::chrono::nanoseconds settle) {
    return {.settle = settle, .patience = 1h, .use_probe = GetParam() == Settling::ByProbe};
  }
};

TEST_P(Settle, LetsOtherGoroutinesRunButNotChangeTheStatus) {
  LiveTarget target("straggle");
  ASSERT_EQ(start_held(target, lasting(1h)), GetParam());
  ASSERT_TRUE(reaches(target.child, Stage::Settling));
  EXPECT_FALSE(announces_hold(target.child));
  EXPECT_TRUE(Inspector(target.process).stop_and_look().consistent);
  target.child.signal(SIGUSR1);
  EXPECT_EQ(target.fact("answered"), 1U);

  target.child.signal(SIGUSR2);
  const auto count_exiting = [&] {
    std::size_t count = 0;
    while_paused(target.process, [&](std::span<const StoppedThread> threads) {
      count = std::ranges::count_if(threads, [&](const StoppedThread& thread) {
        const CompiledFunction* function = target.process.binary().function_at(target.process.pc_at(thread.pc));
        return function != nullptr && function->name == "runtime.exit";
      });
    });
    return count;
  };
  EXPECT_TRUE(eventually([&] { return count_exiting() == 2; }));
  EXPECT_EQ(target.child.wait(), 0);
}

TEST_P(Settle, EndsByItself) {
  LiveTarget target("leak-exit");
  start_held(target, lasting(1ms));
  expect_leak_in_last_look(target);
  EXPECT_EQ(target.child.wait(), W_EXITCODE(3, 0));
}

INSTANTIATE_TEST_SUITE_P(Ways, Settle, testing::Values(Settling::ByProbe, Settling::BySystemCalls));

TEST(ExitHold, ComesWhateverTheThreadsAreDoing) {
  for (int round = 0; round < 40; ++round) {
    LiveTarget target("turnover", {}, round * 50);
    start_held(target);
    Inspector inspector(target.process);
    while (round % 2 == 0 && target.child.stage() == Stage::Running) inspector.stop_and_look();
    ASSERT_TRUE(reaches(target.child, Stage::AtExit));
    EXPECT_EQ(inspector.stop_and_look().defect, "");
    EXPECT_EQ(target.child.wait(), 0);
  }
}

TEST(ExitHold, PausesGiveVectorRegisters) {
  LiveTarget target("leak-linger");
  start_held(target);
  target.fact("ready");
  bool found = false;
  const auto search = [&](std::span<const StoppedThread> threads) {
    found = std::ranges::any_of(threads, [](const StoppedThread& thread) {
      const auto vectors = std::span(thread.registers).subspan(27);  // After the general registers.
      return std::ranges::count(vectors, std::bit_cast<std::uint64_t>(std::numbers::pi)) != 0;
    });
  };
  EXPECT_TRUE(eventually([&] { return while_paused(target.process, search).defect.empty() && found; }));
}

TEST(ExitHold, EndsByItselfIfNobodyLooks) {
  LiveTarget target("leak-exit");
  start_held(target, {.patience = 1ms});
  ASSERT_TRUE(eventually([&] { return target.child.wait_status().has_value(); }));
  EXPECT_EQ(target.child.wait_status(), W_EXITCODE(3, 0));
}

TEST(ExitHold, DoesNotHoldAProgramThatASignalKills) {
  for (const int number : {SIGKILL, SIGHUP}) {
    LiveTarget target("leak-linger");
    start_held(target);
    target.fact("ready");
    target.child.signal(number);
    ASSERT_TRUE(eventually([&] { return target.child.wait_status().has_value(); }));
    EXPECT_EQ(target.child.wait_status(), W_EXITCODE(0, number));
  }
}

TEST(ExitHold, PassesOnSignalsAndJobControlBetweenPauses) {
  LiveTarget target("echo");
  start_held(target);
  target.fact("ready");
  Inspector inspector(target.process);
  for (std::uint64_t sent = 1; sent <= 50; ++sent) {
    target.child.signal(SIGUSR1);
    inspector.stop_and_look();
    ASSERT_TRUE(eventually([&] { return target.fact("echoes") == sent; }));
  }

  // A signal stays pending in a stopped program.
  const auto pending = [&] { return std::stoull(status_field(target.child.pid(), "ShdPnd"), nullptr, 16); };
  const auto all_stopped = [&] {
    const auto stopped = [](pid_t id) { return status_field(id, "State").starts_with('t'); };
    return pending() == 0 && std::ranges::all_of(list_threads(target.child.pid()), stopped);
  };
  target.child.signal(SIGSTOP);
  ASSERT_TRUE(eventually(all_stopped));
  EXPECT_TRUE(inspector.stop_and_look().consistent);
  ASSERT_TRUE(eventually(all_stopped));
  target.child.signal(SIGUSR1);
  EXPECT_TRUE(inspector.stop_and_look().consistent);
  EXPECT_EQ(pending(), 1U << (SIGUSR1 - 1));
  target.child.signal(SIGCONT);
  EXPECT_TRUE(eventually([&] { return target.fact("echoes") == 51; }));

  target.child.signal(SIGTERM);
  EXPECT_TRUE(reaches(target.child, Stage::AtExit));
  EXPECT_EQ(target.child.wait(), W_EXITCODE(7, 0));
}

TEST(ExitHold, LetsGoAtAnExec) {
  for (int round = 0; round < 10; ++round) {
    LiveTarget target("exec");
    start_held(target);
    target.fact("waiting");
    target.child.signal(SIGUSR1);
    Inspector inspector(target.process);
    while (round % 2 == 0 && target.child.stage() == Stage::Running) inspector.stop_and_look();
    target.fact("ready");
    EXPECT_TRUE(reaches(target.child, Stage::Free));
    target.child.signal(SIGTERM);
    EXPECT_EQ(target.child.wait(), W_EXITCODE(7, 0));
  }
}

TEST(ExitHold, LeavesOrdinaryPausesOnceFinished) {
  LiveTarget target("echo");
  start_held(target);
  target.fact("ready");
  target.child.finish();
  EXPECT_EQ(status_field(target.child.pid(), "TracerPid"), "0");
  EXPECT_EQ(Inspector(target.process).stop_and_look().defect, "");
}

// Runs `work` in a process of its own, and adopts whatever that leaves behind. Returns both their statuses.
template <typename Work>
std::pair<int, int> statuses_of_monitor_and_orphan(Work work) {
  live_target_program();
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t monitor = ::fork();
  if (monitor == 0) {
    ::setpgid(0, 0);
    try {
      work();
    } catch (const std::exception&) {
      ::_exit(2);
    }
    ::_exit(testing::Test::HasFailure() ? 1 : 0);
  }
  std::pair statuses{-1, -1};
  ::waitpid(monitor, &statuses.first, 0);
  ::waitpid(-monitor, &statuses.second, 0);
  ::prctl(PR_SET_CHILD_SUBREAPER, 0);
  return statuses;
}

TEST(ExitHold, IsUndoneIfWeAreKilledAtAnyStage) {
  std::mt19937 random(1);
  for (int round = 0; round < 24; ++round) {
    const Stage stage = std::array{Stage::Running, Stage::Settling, Stage::AtExit}[round % 3];
    const auto delay = std::chrono::microseconds(random() % 5000);
    const auto statuses = statuses_of_monitor_and_orphan([&] {
      LiveTarget target("turnover");
      start_held(target, {.settle = stage == Stage::AtExit ? 0h : 1h, .patience = 1h, .use_probe = round % 2 == 0});
      if (stage != Stage::Running) reaches(target.child, stage);
      std::this_thread::sleep_for(delay);
      ::kill(::getpid(), SIGKILL);
    });
    EXPECT_EQ(statuses, std::pair(W_EXITCODE(0, SIGKILL), 0)) << "round " << round;
  }
}

// As a container's seccomp profile may.
void deny_ptrace() {
  std::array<sock_filter, 4> filter{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                     BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                     BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{filter.size(), filter.data()};
  ASSERT_EQ(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

TEST(ExitHold, IsNotNeededForTheProgramToRun) {
  const auto statuses = statuses_of_monitor_and_orphan([] {
    deny_ptrace();
    EXPECT_THROW(Child({scratch_path("missing")}, no_signals()), Error);
    LiveTarget target("echo");
    EXPECT_THAT(target.child.start_defect(), HasSubstr("ptrace"));
    EXPECT_THAT(target.child.hold_at_exit(target.process).defect, HasSubstr("ptrace"));
    target.run_until("ready");
    EXPECT_EQ(target.child.stage(), Stage::Free);
    target.child.signal(SIGTERM);
    EXPECT_EQ(target.child.wait(), W_EXITCODE(7, 0));
  });
  EXPECT_EQ(statuses.first, 0);
}

}  // namespace
}  // namespace chanwatch::test
