#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "collector/probing/tracer.hpp"
#include "collector/process/host.hpp"
#include "collector/process/process.hpp"
#include "collector/process/procfs.hpp"
#include "collector/snapshot/inspector.hpp"
#include "session/commands.hpp"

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
    stage = "pause";
    if (const std::string tracer = status_field(pid, "TracerPid"); !tracer.empty() && tracer != "0") {
      throw Error("it is already traced, by " + tracer + ", so it cannot be paused for a proof",
                  "detach the debugger; under `chanwatch run`, pass --no-exit-verdict");
    }
    checks.push_back({stage, true, "nothing else traces it"});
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
  const bool can_probe = std::ranges::all_of(check_probing(), &HostCheck::ok);
  if (pid) {
    check_process(*pid, can_probe, checks);
  }
  for (const HostCheck& check : checks) {
    std::cout << fmt::format("{:<5}{:<13}{}\n", check.ok ? "ok" : "FAIL", check.name, printable(check.detail));
    if (!check.ok) {
      std::cout << fmt::format("{:<18}help: {}\n", "", printable(check.remedy));
    }
  }
  if (!can_probe) {
    std::cout << "\nOnly `attach` needs probes. `run` and `scan` prove deadlocks from snapshots without them.\n";
  }
  return std::ranges::all_of(checks, &HostCheck::ok) ? status::clean : status::failed;
}

}  // namespace chanwatch
