// Plays protocols under seeded schedules, as the probes would report them.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <deque>
#include <random>

#include "monitor/monitor.hpp"
#include "monitor/protocol/monitored_protocol.hpp"
#include "projection/conformance/binding.hpp"
#include "projection/scribble/check.hpp"

namespace chanwatch {
namespace {

using protocol::Contract;

constexpr std::uint64_t sessions = 12;
constexpr std::uint64_t message_interface = 1000;
constexpr Pc usual_line{10};
constexpr Pc faulty_line{20};

constexpr std::array protocols{
    "a() from A to B, C; choice at B { b() from B to C; c() from C to A; } or { d() from B to C; e() from C to A; }",
    "rec X { choice at A { a() from A to B; a() from B to C; a() from C to A; continue X; }"
    "or { b() from A to B; b() from B to C; } }",
    "a() from A to C; a() from B to C; b() from C to B; b() from C to A; c() from A to B; c() from A to B;"};

class Lines final : public Symbols {
  std::vector<SourceFrame> frames_at(Pc pc) const override {
    return {{"main.play", "/app/main.go", static_cast<std::uint32_t>(pc.value() + 1), 1}};
  }
};

std::shared_ptr<const MonitoredProtocol> monitored_protocol(const std::string& body) {
  const protocol::Library library(
      protocol::make_source("p.scr", "global protocol P(role A, role B, role C) {" + body + "}"), {});
  const protocol::Checked checked = protocol::check(library.main(), library.main().module.protocols.front(), {});
  MonitoredProtocol monitored{protocol::contract_of(checked.protocol), {1, 2, 4}};
  monitored.contract = protocol::decode_contract(protocol::encode_contract(monitored.contract), "the test");
  monitored.type_name = [labels = monitored.contract.labels](std::uint64_t descriptor) {
    return descriptor == 0 ? "" : "main." + (descriptor <= labels.size() ? labels[descriptor - 1].text : "Message");
  };
  return std::make_shared<const MonitoredProtocol>(std::move(monitored));
}

class Simulation {
 public:
  struct Options {
    unsigned seed = 0;
    unsigned lose_one_in = 0;
    bool has_fault = false;  // The first role of one session begins with a label that it may not send yet.
  };

  Simulation(const Contract& contract, Options options)
      : contract_(contract), options_(options), random_(options.seed) {}

  std::vector<Event> simulate() && {
    std::vector<RoleDriver> drivers;
    for (std::uint64_t session = 0; session < sessions; ++session) {
      for (std::uint32_t role = 0; role < 3; ++role) {
        for (std::uint32_t peer = 0; peer < 3; ++peer) emit(1, CW_MAKE, channel(session, role, peer));
        drivers.push_back({10 + drivers.size(), session, role, contract_.roles[role].start});
        emit(1, CW_SPAWN, drivers.back().goroutine);
        emit(drivers.back().goroutine, CW_ROLE_ENTRY, role);
      }
    }
    for (int turn = 0; turn < 20'000 && !drivers.empty(); ++turn) {
      const auto driver = drivers.begin() + static_cast<std::ptrdiff_t>(random_() % drivers.size());
      if (!move(*driver)) drivers.erase(driver);
    }
    return std::move(events_);
  }

 private:
  struct RoleDriver {
    std::uint64_t goroutine = 0;
    std::uint64_t session = 0;
    std::uint32_t role = 0;
    std::uint32_t state = 0;
    std::function<void()> report;  // Of a select's send, which its receiver may overtake.
  };

  static std::uint64_t channel(std::uint64_t session, std::uint64_t from, std::uint64_t to) {
    return 0x1000 + 0x100 * (9 * session + 3 * from + to);
  }

  void emit(std::uint64_t goroutine, cw_event_kind kind, std::uint64_t object, Pc pc = usual_line) {
    if (options_.lose_one_in != 0 && random_() % options_.lose_one_in == 0) {
      ++lost_;
    } else {
      events_.push_back({1000 * (events_.size() + 1), GoroutineId(goroutine), pc, object, lost_, kind});
    }
  }

  void exchange(std::uint64_t goroutine, cw_event_kind kind, std::uint64_t on, std::uint32_t label, Pc pc) {
    emit(goroutine, CW_ELEMENT_TYPE, message_interface);
    emit(goroutine, CW_DYNAMIC_TYPE, label + 1);
    emit(goroutine, kind, on, pc);
  }

  void send(RoleDriver& driver, const Contract::Step& step) {
    const bool cheats = options_.has_fault && driver.session == 5 && driver.state == 0;
    const std::uint32_t label = cheats ? contract_.labels.size() : step.label;
    const std::uint64_t on = channel(driver.session, driver.role, step.peer);
    buffers_[on].push_back(label);
    const auto report = [this, goroutine = driver.goroutine, on, label, cheats](cw_event_kind kind) {
      exchange(goroutine, kind, on, label, cheats ? faulty_line : usual_line);
    };
    if (random_() % 2 == 0) {
      report(CW_OFFERED);
    } else {
      emit(driver.goroutine, CW_SELECT, 0);
      driver.report = std::bind_front(report, CW_SENT);
    }
    driver.state = step.next;
  }

  // Returns whether it plays on. One that gets a label that it does not know gives up.
  bool move(RoleDriver& driver) {
    const std::vector<Contract::Step>& steps = contract_.states[driver.state].steps;
    if (driver.report) {
      std::exchange(driver.report, nullptr)();
      return true;
    }
    if (!steps.empty() && steps.front().sends) {
      send(driver, steps[random_() % steps.size()]);
      return true;
    }
    if (!steps.empty()) {
      const std::uint64_t on = channel(driver.session, steps.front().peer, driver.role);
      if (buffers_[on].empty()) return true;
      const auto step = std::ranges::find(steps, buffers_[on].front(), &Contract::Step::label);
      exchange(driver.goroutine, CW_RECEIVED, on, buffers_[on].front(), usual_line);
      buffers_[on].pop_front();
      if (step != steps.end()) {
        driver.state = step->next;
        return true;
      }
    }
    emit(driver.goroutine, CW_ROLE_RETURN, driver.role);
    emit(driver.goroutine, CW_EXIT, 0);
    return false;
  }

  const Contract& contract_;
  Options options_;
  std::mt19937 random_;
  std::uint32_t lost_ = 0;
  std::map<std::uint64_t, std::deque<std::uint32_t>> buffers_;
  std::vector<Event> events_;
};

void for_each_schedule(Simulation::Options options,
                       const std::function<void(const std::vector<Finding>&, const Sessions&)>& check) {
  const Lines lines;
  const Subject subject{lines, "/go/src/"};
  for (const char* body : protocols) {
    const std::shared_ptr<const MonitoredProtocol> monitored = monitored_protocol(body);
    for (options.seed = 0; options.seed < 100; ++options.seed) {
      SCOPED_TRACE(fmt::format("seed {} of {}", options.seed, body));
      Monitor monitor(subject, {.from_start = true, .monitored = monitored});
      monitor.on_events(Simulation(monitored->contract, options).simulate());
      monitor.on_end();
      check(monitor.take_findings(), monitor.summary().sessions.value_or(Sessions{}));
      if (testing::Test::HasFailure()) return;
    }
  }
}

TEST(ProtocolMonitor, TellsInterleavedSessionsApart) {
  for_each_schedule({}, [](const std::vector<Finding>& findings, const Sessions& counts) {
    EXPECT_THAT(findings, testing::IsEmpty());
    EXPECT_EQ(counts.completed, sessions);
    EXPECT_EQ(counts.running + counts.unknown + counts.violated, 0);
  });
}

TEST(ProtocolMonitor, BlamesNobodyForLostEvents) {
  for (const unsigned odds : {2, 10, 100}) {
    for_each_schedule({.lose_one_in = odds}, [](const std::vector<Finding>& findings, const Sessions& counts) {
      EXPECT_THAT(findings, testing::IsEmpty());
      EXPECT_EQ(counts.violated, 0);
    });
  }
}

TEST(ProtocolMonitor, BlamesOnlyTheSenderOfAWrongLabel) {
  for_each_schedule({.has_fault = true}, [](const std::vector<Finding>& findings, const Sessions&) {
    ASSERT_EQ(findings.size(), 1);
    EXPECT_EQ(findings[0].site.line, faulty_line.value());
    EXPECT_THAT(findings[0].goroutines, testing::ElementsAre(GoroutineId(10 + 3 * 5)));
    EXPECT_EQ(findings[0].breach.value_or(Breach{}).role, "A");
  });
}

TEST(Contract, KnowsGoNamesHoweverTheyAreSpelt) {
  EXPECT_EQ(protocol::bare_name("*example.com/shop.Quote[time.Time]"), "Quote");
  EXPECT_EQ(protocol::bare_name("s.quotes[i]"), "quotes");
  EXPECT_EQ(protocol::bare_name("ctx.Done()"), "");
  EXPECT_TRUE(protocol::names_function("shop.Seller.Serve", "example.com/shop.(*Seller[...]).Serve"));
  EXPECT_FALSE(protocol::names_function("shop.serve", "example.com/workshop.serve"));
  EXPECT_FALSE(protocol::names_function("main.serve", "main.serve.func1"));
}

TEST(Contract, RefusesAStoredOneThatIsDamaged) {
  Contract contract = monitored_protocol(protocols[0])->contract;
  contract.states[0].steps[0].next = contract.states.size();
  for (const std::string& text : {protocol::encode_contract(contract), std::string("{}"), std::string(100'000, '[')}) {
    EXPECT_THROW(protocol::decode_contract(text, "the test"), Error);
  }
}

}  // namespace
}  // namespace chanwatch
