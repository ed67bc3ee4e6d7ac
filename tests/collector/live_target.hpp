#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <thread>

#include "collector/process/child.hpp"
#include "collector/process/host.hpp"
#include "collector/process/process.hpp"
#include "tests/collector/go_build.hpp"

// Runs testdata/live_target for the tests that watch a real process.
namespace chanwatch::test {

// The limit only keeps a broken test from hanging.
template <typename Condition>
bool eventually(Condition holds) {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::minutes(2);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > limit) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

inline sigset_t no_signals() {
  sigset_t none;
  sigemptyset(&none);
  return none;
}

// For SetUp, which GoogleTest does not follow with the test once it has skipped or failed.
inline void require(const std::vector<HostCheck>& checks) {
  const auto failed = std::ranges::find(checks, false, &HostCheck::ok);
  if (failed == checks.end()) return;
  const char* ci = std::getenv("CI");
  if (ci != nullptr && std::string_view(ci) == "true") FAIL() << failed->detail << "; " << failed->remedy;
  GTEST_SKIP() << failed->detail << "; " << failed->remedy;
}

struct Variant {
  std::string name = "plain";
  GoBuild build;
};

inline void PrintTo(const Variant& variant, std::ostream* out) { *out << variant.name; }

// Every toolchain plain, and the first two in each way of building that changes the runtime's code.
inline std::vector<Variant> variants() {
  std::vector<Variant> all;
  const std::vector<std::string> toolchains = go_toolchains();
  for (std::size_t i = 0; i < toolchains.size(); ++i) {
    const std::string& go = toolchains[i];
    const std::string suffix = "_go" + std::to_string(i);
    all.push_back({"plain" + suffix, {.go = go}});
    if (i >= 2) continue;
    all.push_back({"stripped_pie" + suffix, {.go = go, .flags = {"-buildmode=pie", "-ldflags=-s -w"}}});
    all.push_back({"unoptimised" + suffix, {.go = go, .flags = {"-gcflags=all=-N -l"}}});
    all.push_back({"cgo" + suffix, {.go = go, .env = {"CGO_ENABLED=1"}}});
    all.push_back({"race" + suffix, {.go = go, .flags = {"-race"}, .env = {"CGO_ENABLED=1"}}});
  }
  return all;
}

inline std::string live_target_program(const Variant& variant = {}) {
  static std::map<std::string, std::string> built;
  std::string& program = built[variant.name];
  if (program.empty()) program = build_go(testdata("live_target"), variant.build);
  return program;
}

// Held at its first instruction until child.release(), and killed with its owner.
class LiveTarget {
  std::string facts_ = scratch_path("facts");

 public:
  explicit LiveTarget(const std::string& scene, const Variant& variant = {}, int count = 0)
      : child({live_target_program(variant), facts_, scene, std::to_string(count)}, no_signals()),
        process(child.pid()) {}
  ~LiveTarget() {
    child.signal(SIGKILL);
    child.release();
    eventually([&] { return child.wait_status().has_value(); });
  }

  void run_until(const std::string& name) {
    child.release();
    fact(name);
  }

  // The last value told under `name`, once there is one.
  std::uint64_t fact(const std::string& name) const {
    std::optional<std::uint64_t> value;
    eventually([&] {
      const bool over = process.exited();
      const std::string text = read_file(facts_);
      std::istringstream lines(text.substr(0, text.rfind('\n') + 1));
      std::string told;
      for (std::uint64_t number = 0; lines >> told >> number;) {
        if (told == name) value = number;
      }
      return value || over;
    });
    if (!value) throw std::runtime_error("the target never told " + name);
    return *value;
  }

  const std::string& facts_path() const { return facts_; }

  SourceFrame caller(Pc return_address) const { return process.binary().frames_at(return_address - 1).at(0); }

  Child child;
  Process process;
};

}  // namespace chanwatch::test
