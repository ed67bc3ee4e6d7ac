#include "collector/probing/tracer.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <set>

#include "collector/arch/call_sites.hpp"
#include "collector/arch/x86.hpp"
#include "tests/collector/live_target.hpp"

namespace chanwatch::test {
namespace {

using testing::ElementsAre;

// A target that is traced from its first instruction.
struct Traced : LiveTarget {
  explicit Traced(const std::string& scene, const Variant& variant = {}, int count = 0,
                  const Tracer::Options& options = {})
      : LiveTarget(scene, variant, count), tracer(process, options) {
    child.release();
  }

  void collect() {
    std::array<Event, 256> batch{};
    while (const std::size_t size = tracer.pop_events(batch)) events.insert(events.end(), &batch[0], &batch[0] + size);
    while (const auto fault = tracer.pop_fault()) faults.push_back(*fault);
  }

  int run_to_exit() {
    const int status = child.wait();
    tracer.finish();
    collect();
    return status;
  }

  // What follows `label` in the comment on the line of a call in operations.go.
  std::string comment(Pc return_address, const std::string& label) const {
    const SourceFrame frame = caller(return_address);
    if (!frame.file.ends_with("operations.go")) return {};
    std::istringstream source(read_file(testdata("live_target/operations.go")));
    std::string line;
    for (std::uint32_t number = 0; number < frame.line; ++number) std::getline(source, line);
    const std::size_t at = line.find("// " + label + ": ");
    return at == std::string::npos ? "" : line.substr(at + label.size() + 5);
  }

  std::string site(const Fault& fault) const {
    for (const Pc pc : fault.stack()) {
      if (!caller(pc).function.starts_with("runtime.")) return comment(pc, "fault");
    }
    return {};
  }

  Tracer tracer;
  std::vector<Event> events;
  std::vector<Fault> faults;
};

std::string name_of(const Event& event) {
  return std::array{"send", "receive", "select", "close", "make", "spawn", "exit", "unwind", "recover"}.at(event.kind);
}

void expect_operations(Traced& target) {
  const GoroutineId performer(target.fact("performer"));
  ASSERT_TRUE(eventually([&] {
    target.collect();
    return std::ranges::any_of(
        target.events, [&](const Event& event) { return event.goroutine == performer && event.kind == CW_EXIT; });
  }));
  std::vector<std::string> performed;
  std::vector<std::string> mirrored;
  std::vector<std::string> transitions;
  std::uint64_t time = 0;
  for (const Event& event : target.events) {
    if (event.kind == CW_SPAWN && event.child() == performer) {
      EXPECT_EQ(event.goroutine, main_goroutine);
      EXPECT_EQ(target.caller(event.pc).function, "main.operations");
      transitions.push_back(name_of(event));
    }
    if (event.goroutine != performer) continue;
    EXPECT_GE(event.time, std::exchange(time, event.time));
    if (event.pc == 0) {
      transitions.push_back(name_of(event));
    } else if (target.caller(event.pc).function == "main.perform") {
      performed.push_back(name_of(event));
      EXPECT_EQ(target.comment(event.pc, "event"), name_of(event));
      EXPECT_TRUE(event.kind == CW_SELECT || event.kind == CW_SPAWN || event.object == target.fact("channel"));
    } else if (event.object == target.fact("mirrored")) {
      mirrored.push_back(name_of(event));
    }
  }
  EXPECT_THAT(performed,
              ElementsAre("make", "send", "receive", "send", "receive", "select", "close", "receive", "spawn"));
  EXPECT_THAT(mirrored, ElementsAre("make", "send", "receive"));
  EXPECT_THAT(transitions, ElementsAre("spawn", "unwind", "recover", "unwind", "exit"));
  EXPECT_EQ(target.tracer.lost(), 0U);
}

class Tracing : public testing::Test {
 protected:
  void SetUp() override { require(check_probing()); }
};

class TracingOn : public Tracing, public testing::WithParamInterface<Variant> {};
INSTANTIATE_TEST_SUITE_P(Builds, TracingOn, testing::ValuesIn(variants()), testing::PrintToStringParamName());

TEST_P(TracingOn, ReportsEachOperationOnceAtItsLine) {
  Traced target("operations", GetParam());
  expect_operations(target);
}

TEST_P(TracingOn, FindsTheCallsThatAFullDecodingFinds) {
  const LiveTarget target("operations", GetParam());
  const GoBinary& binary = target.process.binary();
  std::set<Pc> callees;
  for (const EntryProbe& entry : entry_probes()) {
    const CompiledFunction* callee = binary.function_named(entry.function);
    if (callee != nullptr && entry.action == CW_AT_OPERATION) callees.insert(callee->entry);
  }
  std::vector<Pc> decoded;
  for (const CompiledFunction& function : binary.functions()) {
    if (function.assembly) continue;
    for (const X86Instruction& instruction : disassemble(binary, function)) {
      if (instruction.decoded.mnemonic != ZYDIS_MNEMONIC_CALL) continue;
      if (callees.contains(instruction.branch_target().value_or(Pc()))) decoded.push_back(instruction.next());
    }
  }
  std::vector<Pc> found;
  std::ranges::transform(find_call_sites(binary), std::back_inserter(found), return_address_of);
  EXPECT_GT(found.size(), 10U);
  EXPECT_EQ(found, decoded);
}

TEST(InstructionStarts, ACallInsideAConstantIsNoInstruction) {
  // MOVQ $0xe8, AX; CALL
  constexpr std::array<std::uint8_t, 15> code{0x48, 0xb8, 0xe8, 0, 0, 0, 0, 0, 0, 0, 0xe8, 0, 0, 0, 0};
  InstructionStarts starts(code);
  EXPECT_FALSE(starts.includes(2));
  EXPECT_TRUE(starts.includes(10));
}

TEST_P(TracingOn, ReportsFaultsWithTheirChannels) {
  testing::internal::CaptureStderr();  // The race detector objects to the close under a sender.
  Traced target("faults", GetParam());
  target.run_to_exit();
  testing::internal::GetCapturedStderr();
  using Seen = std::tuple<std::string, int, Address>;
  std::vector<Seen> seen;
  for (const Fault& fault : target.faults) {
    seen.emplace_back(target.site(fault), fault.kind, fault.channel);
    EXPECT_EQ(fault.goroutine, GoroutineId(target.fact("main")));
    EXPECT_EQ(fault.created_at, Pc());
  }
  const Address closed(target.fact("closed"));
  EXPECT_THAT(seen, ElementsAre(Seen{"send", CW_SEND_ON_CLOSED, closed}, Seen{"close", CW_DOUBLE_CLOSE, closed},
                                Seen{"close-nil", CW_CLOSE_NIL, Address()}, Seen{"select", CW_SEND_ON_CLOSED, closed},
                                Seen{"parked", CW_SEND_ON_CLOSED, Address(target.fact("other"))}));
}

TEST_F(Tracing, ListsTheSleepersWhenGoGivesUp) {
  for (const std::string& go : go_toolchains()) {
    testing::internal::CaptureStderr();  // Go prints every stack.
    Traced target("asleep", {go, {.go = go}}, 100);
    EXPECT_EQ(target.run_to_exit(), W_EXITCODE(2, 0));
    EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("all goroutines are asleep"));
    std::set<GoroutineId> sleepers;  // Two threads may each list them.
    for (const Fault& fault : target.faults) {
      sleepers.insert(fault.goroutine);
      EXPECT_EQ(fault.kind, CW_ALL_ASLEEP);
      EXPECT_EQ(fault.channel, Address(target.fact("channel")));
      if (fault.goroutine == main_goroutine) continue;
      EXPECT_EQ(target.site(fault), "sleeper");
      EXPECT_EQ(target.caller(fault.created_at).function, "main.asleep");
    }
    EXPECT_EQ(sleepers.size(), 101U) << go;
  }
}

TEST_F(Tracing, WorksWithOneLinkForEachProbe) {
  Traced target("operations", {}, 0, {.multi_link = false});
  expect_operations(target);
}

TEST_F(Tracing, LeavesOtherProcessesOfTheSameBinaryAlone) {
  for (const bool multi_link : {true, false}) {
    Traced target("idle", {}, 0, {.multi_link = multi_link});
    LiveTarget other("faults");
    other.child.release();
    EXPECT_EQ(other.child.wait(), 0);
    target.tracer.finish();
    target.collect();
    EXPECT_TRUE(target.faults.empty());
  }
}

TEST_F(Tracing, AttachesToARunningProcessWhoseFileIsGone) {
  const Variant doomed{"doomed"};
  LiveTarget target("echo", doomed);
  target.run_until("ready");
  std::filesystem::remove(live_target_program(doomed));
  const Process process(target.child.pid());
  Tracer tracer(process, {});
  std::array<Event, 1> event{};
  EXPECT_TRUE(eventually([&] { return tracer.pop_events(event) == 1 && event[0].kind == CW_SELECT; }));
}

// The sends follow the order of the makes, so two sends with no loss between are on channels made in a row.
void expect_honest_losses(const Traced& target, std::size_t operations) {
  EXPECT_GT(target.tracer.lost(), 0U);
  EXPECT_GE(target.events.size() + target.tracer.lost(), operations);
  std::map<Address, Address> next_made;
  const Event* previous = nullptr;
  for (const Event& event : target.events) {
    if (event.goroutine != main_goroutine || event.pc == 0 || target.caller(event.pc).function != "main.flood")
      continue;
    if (previous != nullptr && previous->kind == event.kind && previous->lost == event.lost) {
      if (event.kind == CW_MAKE) next_made[previous->channel()] = event.channel();
      if (event.kind == CW_SEND && next_made.contains(previous->channel())) {
        ASSERT_EQ(next_made[previous->channel()], event.channel());
      }
    }
    previous = &event;
  }
  ASSERT_EQ(target.faults.size(), 1U);
  EXPECT_GT(target.faults[0].lost, 0U);
  EXPECT_EQ(target.tracer.lost_faults(), 0U);
}

TEST_F(Tracing, CountsWhatOverflowsTheRingAndKeepsTheFault) {
  Traced target("flood", {}, 20'000, {.ring_bytes = 1});
  EXPECT_EQ(target.run_to_exit(), 0);
  expect_honest_losses(target, 40'000);
}

TEST_F(Tracing, CountsWhatItDropsOnPurposeAndKeepsTheFault) {
  Traced target("flood", {}, 20'000, {.drop_one_in = 3});
  EXPECT_EQ(target.run_to_exit(), 0);
  expect_honest_losses(target, 40'000);
}

}  // namespace
}  // namespace chanwatch::test
