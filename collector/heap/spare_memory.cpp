#include "collector/heap/spare_memory.hpp"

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
    if (!line.starts_with("0::/")) continue;
    std::filesystem::path group = root / "sys/fs";
    for (const std::filesystem::path& step : std::filesystem::path("cgroup" + line.substr(3))) {
      group /= step;
      // The kernel drops cached files before it kills, so they do not count.
      if (const auto limit = number_in(group / "memory.max")) {
        left = std::min(left, *limit - std::min(*limit, number_in(group / "memory.stat", "anon").value_or(0)));
      }
    }
  }
  return left / 2;
}

std::uint64_t resident_memory() { return number_in("/proc/self/status", "VmRSS:").value_or(0) * 1024; }

}  // namespace chanwatch
