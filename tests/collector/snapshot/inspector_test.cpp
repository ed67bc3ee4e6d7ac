#include "collector/snapshot/inspector.hpp"

#include <gmock/gmock.h>

#include "tests/collector/live_target.hpp"

namespace chanwatch::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

// A released target, and the latest snapshot of it.
struct Watched : LiveTarget {
  explicit Watched(const std::string& scene, const Variant& variant = {}, int count = 0)
      : LiveTarget(scene, variant, count) {
    child.release();
  }

  const Goroutine& operator[](const std::string& name) const {
    const auto found = std::ranges::find(snapshot.goroutines, GoroutineId(fact(name)), &Goroutine::id);
    if (found == snapshot.goroutines.end()) throw std::runtime_error("the snapshot lacks " + name);
    return *found;
  }

  const Stack& stack(const Goroutine& goroutine) const { return snapshot.stacks.at(goroutine.stack); }

  std::vector<std::string_view> functions(const Goroutine& goroutine) const {
    std::vector<std::string_view> names;
    for (const StackFrame& frame : stack(goroutine).frames) {
      for (const SourceFrame& source : process.binary().frames_at(frame.pc - (frame.interrupted ? 0 : 1))) {
        names.push_back(source.function);
      }
    }
    return names;
  }

  // Until nothing runs: the program's last goroutine has started, and the collector has finished.
  void settle() {
    fact("ready");
    ASSERT_TRUE(eventually([&] {
      const Snapshot before = inspector.look();
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      snapshot = inspector.stop_and_look();
      const auto all_parked = [](const Snapshot& look) {
        return std::ranges::all_of(look.goroutines, &Goroutine::parked);
      };
      return snapshot.consistent && all_parked(snapshot) && all_parked(before) &&
             std::ranges::equal(before.goroutines, snapshot.goroutines, {}, &Goroutine::wait, &Goroutine::wait);
    })) << snapshot.defect;
  }

  Inspector inspector{process};
  Snapshot snapshot;
};

void expect_channel_waits(const Watched& target) {
  const WaitedObject sending{Address(target.fact("full")), true};
  const WaitedObject receiving{Address(target.fact("empty")), false};
  EXPECT_EQ(target["send"].wait, Wait::Send);
  EXPECT_THAT(target["send"].objects, ElementsAre(sending));
  EXPECT_EQ(target["receive"].wait, Wait::Receive);
  EXPECT_THAT(target["receive"].objects, ElementsAre(receiving));
  for (const char* name : {"select", "second-select"}) {
    EXPECT_EQ(target[name].wait, Wait::Select);
    EXPECT_THAT(target[name].objects, UnorderedElementsAre(sending, receiving));
  }
  EXPECT_EQ(target["select"].stack, target["second-select"].stack);
  for (const auto& [name, wait] : {std::pair{"nil-send", Wait::NilSend},
                                   {"nil-receive", Wait::NilReceive},
                                   {"nil-select", Wait::Select},
                                   {"empty-select", Wait::EmptySelect}}) {
    EXPECT_EQ(target[name].wait, wait) << name;
    EXPECT_THAT(target[name].objects, IsEmpty()) << name;
  }
  EXPECT_EQ(target["stopped-timer"].wait, Wait::Receive);
  EXPECT_EQ(target["finalizer"].wait, Wait::Receive);
  EXPECT_FALSE(target["finalizer"].system);
}

void expect_sync_waits(const Watched& target) {
  struct Expected {
    const char* name;
    Wait wait;
    const char* object;
    std::uint64_t offset;  // Of the semaphore or notify list.
  };
  for (const Expected& expected : {Expected{"lock", Wait::Lock, "mutex", 4},
                                   {"second-lock", Wait::Lock, "mutex", 4},
                                   {"write-lock", Wait::WriteLock, "read", 8},
                                   {"read-lock", Wait::ReadLock, "written", 12},
                                   {"group-wait", Wait::WaitGroup, "group", 8},
                                   {"cond-wait", Wait::Cond, "cond", 16},
                                   {"second-cond-wait", Wait::Cond, "cond", 16}}) {
    const WaitedObject object{Address(target.fact(expected.object)) + expected.offset};
    EXPECT_EQ(target[expected.name].wait, expected.wait) << expected.name;
    EXPECT_THAT(target[expected.name].objects, ElementsAre(object)) << expected.name;
  }
}

void expect_waits(const Watched& target) {
  expect_channel_waits(target);
  expect_sync_waits(target);
  for (const char* name : {"sleep", "timer", "ticker", "pipe", "second-pipe"}) {
    EXPECT_EQ(target[name].wait, Wait::None) << name;
  }
  EXPECT_TRUE(target.snapshot.timers_pending);
  EXPECT_FALSE(target.snapshot.plugins_loaded);
  EXPECT_EQ(target.caller(target["send"].created_at).function, "main.start");
  EXPECT_THAT(target.functions(target["send"]), Contains("runtime.chansend1"));
  EXPECT_EQ(target.functions(target["send"]).back(), "main.start.func1");
  for (const Goroutine& goroutine : target.snapshot.goroutines) {
    EXPECT_TRUE(target.stack(goroutine).complete) << goroutine.id;
  }
}

class InspectorOn : public testing::TestWithParam<Variant> {};
INSTANTIATE_TEST_SUITE_P(Builds, InspectorOn, testing::ValuesIn(variants()), testing::PrintToStringParamName());

TEST_P(InspectorOn, RecognisesEveryWait) {
  Watched target("waits", GetParam());
  target.settle();
  // While a processor is in the scheduler, as just after a pause, any timer may be firing.
  const auto no_timer_fires_in = [&](Snapshot snapshot) {
    target.snapshot = std::move(snapshot);
    return target.snapshot.defect.empty() && target["stopped-timer"].wait != Wait::None;
  };
  ASSERT_TRUE(eventually([&] { return no_timer_fires_in(target.inspector.stop_and_look()); }));
  EXPECT_GT(target.snapshot.pause, 0U);
  expect_waits(target);

  ASSERT_TRUE(eventually([&] { return no_timer_fires_in(target.inspector.look()); }));
  EXPECT_FALSE(target.snapshot.consistent);
  EXPECT_EQ(target.snapshot.pause, 0U);
  expect_waits(target);
}

TEST_P(InspectorOn, SeesOnlyMainInAnIdleProgram) {
  Watched target("idle", GetParam());
  target.settle();
  for (const Goroutine& goroutine : target.snapshot.goroutines) {
    EXPECT_EQ(goroutine.system, goroutine.id != main_goroutine) << goroutine.id;
    EXPECT_EQ(goroutine.created_at == 0, goroutine.id == main_goroutine) << goroutine.id;
  }
  EXPECT_TRUE(eventually([&] { return !target.inspector.stop_and_look().timers_pending; }));
}

TEST_P(InspectorOn, NeverShowsABusyProgramStuck) {
  Watched target("busy", GetParam());
  target.fact("ready");
  const std::map<std::string, std::string_view> loops = {
      {"spinner", "main.spinForever"}, {"clock", "main.watchClock"}, {"grower", "main.grow"}};
  std::map<std::string, int> caught_running;
  for (int look = 0; look < 300 || caught_running["spinner"] == 0; ++look) {
    ASSERT_LT(look, 100'000) << "no running goroutine was ever unwound";
    target.snapshot = target.inspector.stop_and_look();
    if (target.snapshot.defect.find("did not stop") != std::string::npos) continue;  // An overloaded host.
    ASSERT_TRUE(target.snapshot.consistent) << target.snapshot.defect;
    for (const std::string pair : {"channel", "mutex", "cond"}) {
      ASSERT_TRUE(target[pair + "-a"].wait == Wait::None || target[pair + "-b"].wait == Wait::None) << pair;
    }
    ASSERT_EQ(target["timer"].wait, Wait::None);
    for (const auto& [name, loop] : loops) {
      const Stack& stack = target.stack(target[name]);
      if (!stack.complete) continue;
      const auto functions = target.functions(target[name]);
      ASSERT_EQ(functions.back(), "main.start.func1") << name;
      // Once it has been seen in its loop, it can never be anywhere else.
      const bool in_loop = std::ranges::count(functions, loop) == 1;
      ASSERT_TRUE(in_loop || caught_running[name] == 0) << testing::PrintToString(functions);
      caught_running[name] += in_loop && stack.frames[0].interrupted ? 1 : 0;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

TEST_P(InspectorOn, UnwindsDeepStacksAndPanicsOrSaysThatItCouldNot) {
  Watched target("deep", GetParam());
  target.settle();
  EXPECT_TRUE(target.stack(target["deep"]).complete);
  EXPECT_EQ(std::ranges::count(target.functions(target["deep"]), "main.descend"), 5001);
  EXPECT_FALSE(target.stack(target["bottomless"]).complete);

  const Stack& panicking = target.stack(target["panicking"]);
  EXPECT_TRUE(panicking.complete);
  ASSERT_EQ(std::ranges::count(panicking.frames, true, &StackFrame::interrupted), 1);
  const Pc faulted = std::ranges::find(panicking.frames, true, &StackFrame::interrupted)->pc;
  EXPECT_EQ(target.process.binary().function_at(faulted)->name, "main.dereference");
}

// Sets Go's run-time options for the targets started in its scope.
struct GoDebug {
  explicit GoDebug(const char* options) { ::setenv("GODEBUG", options, 1); }
  ~GoDebug() { ::unsetenv("GODEBUG"); }
};

TEST(Inspector, KnowsTimersThatTheirChannelsPointTo) {
  const GoDebug options("asynctimerchan=0");
  Watched target("waits");
  target.settle();
  expect_waits(target);
}

// A profile lets the compiler inline the runtime's hottest calls, gopark among them.
TEST(Inspector, RecognisesWaitsInAProfileGuidedBuild) {
  const std::string profile = scratch_path("profile");
  run_command({live_target_program(), profile, "profile"});
  Watched target("waits", {"guided", {.flags = {"-pgo=" + profile}}});
  target.settle();
  expect_waits(target);
}

TEST(Inspector, ShowsAnUnstartedGoroutineAtItsEntry) {
  const GoDebug options("asyncpreemptoff=1");
  Watched target("unstarted");
  const Pc entry = target.process.binary().function_named("main.neverStarts")->entry;
  const Stack expected{.frames = {{entry, true}}, .complete = true, .fresh = true};
  EXPECT_TRUE(eventually([&] { return std::ranges::count(target.inspector.stop_and_look().stacks, expected) == 1; }));
}

TEST(Inspector, UnwindsThroughCallsFromC) {
  for (const std::string& go : go_toolchains()) {
    Watched target("callback", {"cgo " + go, {.go = go, .env = {"CGO_ENABLED=1"}}});
    target.fact("c-thread");
    target.settle();
    for (const char* name : {"through-c", "c-thread"}) {
      EXPECT_EQ(target[name].wait, Wait::Receive) << go << name;
      EXPECT_FALSE(target[name].system) << go << name;
      EXPECT_TRUE(target.stack(target[name]).complete) << go << name;
    }
    EXPECT_THAT(target.functions(target["through-c"]), Contains("main.throughC"));
  }
}

TEST(Inspector, ReadsAHundredThousandGoroutines) {
  Watched target("crowd", {}, 100'000);
  target.settle();
  for (const Wait wait : {Wait::Send, Wait::Receive, Wait::Select, Wait::Lock}) {
    EXPECT_EQ(std::ranges::count(target.snapshot.goroutines, wait, &Goroutine::wait), 25'000);
  }
  EXPECT_LT(target.snapshot.stacks.size(), 30U);
}

TEST(Inspector, GivesADefectBeforeTheStartAndAfterTheEnd) {
  LiveTarget target("idle");
  Inspector inspector(target.process);
  EXPECT_THAT(inspector.look().defect, HasSubstr("not started"));
  EXPECT_THAT(inspector.stop_and_look().defect, HasSubstr("already traced"));
  target.run_until("ready");
  target.child.signal(SIGKILL);
  target.child.wait();
  for (const Snapshot& snapshot : {inspector.look(), inspector.stop_and_look()}) {
    EXPECT_FALSE(snapshot.consistent);
    EXPECT_THAT(snapshot.defect, HasSubstr("exited"));
    EXPECT_THAT(snapshot.goroutines, IsEmpty());
  }
}

}  // namespace
}  // namespace chanwatch::test
