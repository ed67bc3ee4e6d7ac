#include "collector/heap/spare_memory.hpp"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <string>

namespace chanwatch {
namespace {

// The number after `key`, or with no key the first word of the file.
std::optional<std::uint64_t> number_in(const std::filesystem::path& path, const std::string& key = "") {
  std::ifstream file(path);
  for (std::string word; word != key && file >> word;) {
  }
  std::uint64_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

}  // namespace

std::uint64_t spare_memory(const std::filesystem::path& root) {
  std::uint64_t left = number_in(root / "proc/meminfo", "MemAvailable:").value_or(UINT64_MAX / 1024) * 1024;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3) continue;
    const bool version_1 = absl::StrContains("," + fields[1] + ",", ",memory,");
    if (!version_1 && !fields[1].empty()) continue;
    // In a container, the top of the mount may be our own group.
    std::filesystem::path group = root / "sys/fs";
    for (const std::filesystem::path& step :
         std::filesystem::path((version_1 ? "cgroup/memory" : "cgroup") + fields[2])) {
      group /= step;
      if (const auto limit = number_in(group / (version_1 ? "memory.limit_in_bytes" : "memory.max"))) {
        // The kernel drops cached files before it kills, so they do not count.
        const std::uint64_t used = number_in(group / "memory.stat", version_1 ? "total_rss" : "anon").value_or(0);
        left = std::min(left, *limit - std::min(*limit, used));
      }
    }
  }
  return left / 2;
}

std::uint64_t resident_memory() { return number_in("/proc/self/status", "VmRSS:").value_or(0) * 1024; }

}  // namespace chanwatch
