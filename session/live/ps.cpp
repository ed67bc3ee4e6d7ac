#include <fmt/core.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "collector/binary/build_info.hpp"
#include "collector/process/host.hpp"
#include "collector/process/procfs.hpp"
#include "report/json_values.hpp"
#include "session/commands.hpp"
#include "session/output/console.hpp"
#include "session/output/files.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t short_container_id = 12;

struct Build {
  BuildInfo info;
  std::string refusal;  // Why it cannot be monitored.
};

std::optional<Build> build_of(const Candidate& candidate) {
  std::optional<Build> build;
  try {
    const ElfImage image(proc_path(candidate.pid, "exe"), candidate.executable);
    build = {read_any_build_info(image)};
    read_build_info(image);
  } catch (const Error& error) {
    if (build) {
      build->refusal = error.what();
    }
  }
  return build;
}

}  // namespace

int ps_command(const Selector& selector, const std::string& json) {
  if (const std::optional<std::string> cgroup = missing_cgroup(selector)) {
    throw Error("there is no cgroup " + *cgroup, "name a directory below /sys/fs/cgroup");
  }
  refuse_shared_files(WatchOptions{.json = json}, {});
  LateFile json_file({"--json", json});
  const Discovery found = discover(selector);
  std::map<FileIdentity, std::optional<Build>> builds;
  constexpr std::string_view row = "{:>8} {:>6}  {:10} {:12}  {:24}  {}{}\n";
  std::string table = fmt::format(row, "PID", "UID", "GO", "CONTAINER", "PACKAGE", "EXECUTABLE", "");
  std::string lines;
  for (const Candidate& candidate : found.candidates) {
    const auto known = builds.find(candidate.file);
    const std::optional<Build>& build =
        known != builds.end() ? known->second : builds[candidate.file] = build_of(candidate);
    const std::string users = status_field(candidate.pid, "Uid");
    if (!build || users.empty()) {
      continue;
    }
    const auto user = static_cast<uid_t>(std::stoul(users));
    const std::string container = container_of(candidate.pid);
    const auto& [info, refusal] = *build;
    table += fmt::format(row, candidate.pid, user, printable(info.go_version),
                         container.empty() ? "-" : container.substr(0, short_container_id),
                         info.main_package.empty() ? "-" : printable(info.main_package),
                         printable(candidate.executable), refusal.empty() ? "" : "  (unsupported)");
    lines += json_text({{"type", "process"},
                        {"pid", candidate.pid},
                        {"executable", candidate.executable},
                        {"container", container.empty() ? Json() : Json(container)},
                        {"uid", user},
                        {"go_version", info.go_version},
                        {"package", info.main_package},
                        {"unsupported", refusal.empty() ? Json() : Json(refusal)}}) +
             '\n';
  }
  (json == "-" ? std::cerr : std::cout) << table;
  if (json_file) {
    json_file.open() << lines;
    json_file.close();
  }
  if (found.unreadable > 0) {
    console::note(fmt::format("{} more cannot be read; to see those, {}", found.unreadable, how_to_read_others()));
  }
  return status::clean;
}

}  // namespace chanwatch
