#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "static/checker/induction.hpp"
#include "tests/static/checker/assemble.hpp"
#include "tests/static/checker/random_system.hpp"

namespace chanwatch::checker {
namespace {

struct Growing {
  const char* name;
  const char* verdicts;
  std::string text;
};

const std::string sieve_main =
    "def main; c = new-channel 0; spawn source c; top: receive c; d = new-channel 0; spawn filter c d; c = move d -> "
    "top; def source c; top: send c -> top;";
const std::string filter = "def filter in out; top: receive in; choose -> top pass; pass: send out -> top;";

// The seventieth goroutine does `late`, and the others do `usual`. All then tick for ever, so no search gets that far.
std::string with_late_round(const std::string& usual, const std::string& late) {
  return fmt::format(
      "def main; top: c = new-channel 1; spawn work c i; i = add i 1; i = remainder i 71 -> top;"
      "def work c i; last = equal i 70; branch last -> late usual; usual: {}; move -> on; late: {};"
      "on: t = new-timer 1; tick: receive t -> tick",
      usual, late);
}

const Growing growing[] = {
    {"sieve", "YYYY", sieve_main + filter},
    {"buffered_sieve", "YYYY",
     "def main; c = new-channel 1; spawn source c; top: receive c; d = new-channel 1; spawn filter c d; c = move d -> "
     "top; def source c; top: send c -> top;" +
         filter},
    {"sieve_that_is_closed", "YYYY",
     "def main; c = new-channel 0; spawn source c; top: _ ok = receive c; branch ok -> more end;"
     "more: d = new-channel 0; spawn filter c d; c = move d -> top;"
     "def source c; top: send c; choose -> top done; done: close c;"
     "def filter in out; top: _ ok = receive in; branch ok -> test done; test: choose -> top pass;"
     "pass: send out -> top; done: close out"},
    {"requests_that_time_out", "YYYY",
     "def main; top: c = new-channel 0; quit = new-channel 0; spawn work c quit; select receive c -> top | outside -> "
     "late; late: close quit -> top; def work c quit; "
     "select send c -> on | receive quit -> on; on: t = new-timer 1; tick: receive t -> tick"},
    {"every_round_alike", "YYYY", with_late_round("send c; receive c", "send c; receive c")},
    {"late_hang", "Y?YY", with_late_round("send c; receive c", "receive c")},
    {"late_panic", "YY?Y", with_late_round("close c", "close c; close c")},
    {"late_unread_message", "YYY?", with_late_round("send c; receive c", "send c")},
    {"endless_delegation", "??Y?",
     "def main; c = new-channel 0; spawn ask c; receive c;"
     "def ask up; down = new-channel 0; spawn ask down; receive down; send up"},
    {"delegation_that_may_end", "YYYY",
     "def main; c = new-channel 0; spawn ask c; receive c;"
     "def ask up; choose -> answer deeper; deeper: down = new-channel 0; spawn ask down; receive down; answer: send "
     "up"},
    {"fibonacci", "YYYY",
     "def main; c = new-channel 0; spawn fib c; receive c; def fib up; choose -> answer split;"
     "split: a = new-channel 0; b = new-channel 0; spawn fib a; spawn fib b; receive a; receive b; answer: send up"},
    {"late_filter_stops", "??Y?",
     "def main; c = new-channel 0; spawn source c; top: receive c; d = new-channel 0; spawn filter c d i; i = add i 1;"
     "i = remainder i 71; c = move d -> top; def source c; top: send c -> top;"
     "def filter in out i; last = equal i 70; branch last -> end top; top: receive in; send out -> top"},
};

class Bounds : public testing::TestWithParam<Growing> {};

TEST_P(Bounds, HoldsOnlyWhatIsProvedForEverySize) {
  System system = assemble(GetParam().text);
  system.integer_limit = 100;
  const Result result = verify(system);
  EXPECT_EQ(letters(result), GetParam().verdicts);
  EXPECT_NE(result.k, 0U) << "the search met no bound";
}

INSTANTIATE_TEST_SUITE_P(Check, Bounds, testing::ValuesIn(growing), [](const auto& each) { return each.param.name; });

// A finite tree of goroutines, each of which talks to its parent and its children, mostly in one direction.
std::string random_tree(std::uint32_t seed) {
  std::mt19937 random(seed);
  const std::uint32_t count = 2 + random() % 4;
  const bool endless = random() % 2 == 0;
  std::vector<std::uint32_t> parent(count);
  std::vector<bool> upward(count);
  for (std::uint32_t node = 1; node < count; ++node) {
    parent[node] = random() % node;
    upward[node] = random() % 2 == 0;
  }
  std::string text;
  for (std::uint32_t node = 0; node < count; ++node) {
    text += node == 0 ? "def main;" : fmt::format("def g{0} c{0};", node);
    std::vector<std::uint32_t> channels(node == 0 ? 0 : 1, node);
    for (std::uint32_t child = node + 1; child < count; ++child) {
      if (parent[child] == node) {
        text += fmt::format("c{0} = new-channel {1}; spawn g{0} c{0};", child, random() % 3 / 2);
        channels.push_back(child);
      }
    }
    std::ranges::rotate(channels, channels.begin() + random() % channels.size());
    text += "top: move;";
    for (const std::uint32_t channel : channels) {
      const std::string usual =
          fmt::format("{} c{};", upward[channel] == (channel == node) ? "send" : "receive", channel);
      const std::array oddities{usual + usual,
                                fmt::format("close c{};", channel),
                                fmt::format("choose -> do{0} after{0}; do{0}: {1} after{0}: move;", channel, usual),
                                fmt::format("_ ok = receive c{0}; branch ok -> on{0} end; on{0}: move;", channel),
                                fmt::format("choose -> on{0} die{0}; die{0}: exit; on{0}: {1}", channel, usual),
                                "rest " + usual};
      text += random() % 4 == 0 ? oddities[random() % oddities.size()] : usual;
    }
    text += endless != (random() % 10 == 0) ? "move -> top;" : "";
  }
  return text;
}

TEST(RandomModels, WhatPartsProveHoldsInTheWholeSearch) {
  int proved_live = 0;
  int not_live = 0;
  for (std::uint32_t seed = 0; seed < random_model_count(1000) && !HasFailure(); ++seed) {
    const std::string text = seed % 20 == 0 ? random_system(seed) : random_tree(seed);
    const System system = assemble(text);
    const Usage usage(system);
    const ControlFacts control = classify_control(system, usage);
    const Options options{.classic = seed % 3 == 0};
    const Induction induction =
        prove_by_parts({system, usage, control, options, std::chrono::steady_clock::time_point::max()});
    const std::string whole = letters(verify(system, options));
    for (std::size_t property = 0; property < property_count; ++property) {
      EXPECT_TRUE(!induction.proved[property] || whole[property] == 'Y') << property << " of " << seed << ": " << text;
    }
    proved_live += induction.proved[1] ? 1 : 0;
    not_live += whole[1] == 'N' ? 1 : 0;
  }
  fmt::print("liveness: {} proved, {} fail\n", proved_live, not_live);
  EXPECT_GT(proved_live, 0);
  EXPECT_GT(not_live, 0);
}

}  // namespace
}  // namespace chanwatch::checker
