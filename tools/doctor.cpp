#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "collector/host.hpp"
#include "collector/inspector.hpp"
#include "collector/process.hpp"
#include "collector/tracer.hpp"
#include "report/error.hpp"
#include "report/printable.hpp"
#include "tools/commands.hpp"

namespace chanwatch {
namespace {

// Does all that attach would, short of a pause.
void check_process(pid_t pid, bool can_probe, std::vector<HostCheck>& checks) {
  std::string stage = "process";
  try {
    const Process process(pid);
    const GoBinary& binary = process.binary();
    checks.push_back(
        {stage, true, fmt::format("{} is {}, built with {}", pid, binary.name(), binary.build().go_version)});
    stage = "runtime";
    const Snapshot snapshot = Inspector(process).look();
    if (!snapshot.defect.empty()) {
      throw Error(snapshot.defect, "try again once the program is running");
    }
    checks.push_back({stage, true, "read " + counted(snapshot.goroutines.size(), "goroutine")});
    if (can_probe) {
      stage = "probes";
      const Tracer tracer(process, {.ring_bytes = 4096});
      checks.push_back({stage, true, "attached and removed"});
    }
  } catch (const Error& error) {
    checks.push_back({stage, false, error.what(), error.remedy()});
  }
}

}  // namespace

int doctor_command(std::optional<pid_t> pid) {
  std::vector<HostCheck> checks = check_host();
  if (pid) {
    check_process(*pid, std::ranges::all_of(checks, &HostCheck::ok), checks);
  }
  for (const HostCheck& check : checks) {
    std::cout << fmt::format("{:<5}{:<13}{}\n", check.ok ? "ok" : "FAIL", check.name, printable(check.detail));
    if (!check.ok) {
      std::cout << fmt::format("{:<18}help: {}\n", "", printable(check.remedy));
    }
  }
  return std::ranges::all_of(checks, &HostCheck::ok) ? status::clean : status::failed;
}

}  // namespace chanwatch
