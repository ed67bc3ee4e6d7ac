#include "collector/process/procfs.hpp"

#include <dirent.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

namespace chanwatch {
namespace {

// Fields count from 1, as in proc(5).
std::optional<std::uint64_t> stat_field(pid_t pid, int wanted) {
  constexpr int state_field = 3;
  std::stringstream content;
  content << std::ifstream(proc_path(pid, "stat")).rdbuf();
  const std::string text = content.str();
  std::istringstream fields(text.substr(text.rfind(')') + 1));
  std::string skipped;
  for (int field = state_field; field < wanted; ++field) fields >> skipped;
  std::uint64_t value = 0;
  return fields >> value ? std::optional(value) : std::nullopt;
}

std::vector<pid_t> numbers_in(const std::string& path) {
  std::vector<pid_t> numbers;
  DIR* folder = ::opendir(path.c_str());
  if (folder == nullptr) return numbers;
  while (const dirent* entry = ::readdir(folder)) {
    if (const auto id = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10)); id > 0) numbers.push_back(id);
  }
  ::closedir(folder);
  return numbers;
}

}  // namespace

std::string proc_path(pid_t pid, std::string_view entry) {
  return "/proc/" + std::to_string(pid) + "/" + std::string(entry);
}

std::string status_field(pid_t pid, std::string_view name) {
  std::ifstream status(proc_path(pid, "status"));
  const std::string label = std::string(name) + ":\t";
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(label)) return line.substr(label.size());
  }
  return {};
}

bool task_is_dead(pid_t pid) {
  const std::string state = status_field(pid, "State");
  return state.empty() || state.starts_with('Z') || state.starts_with('X');
}

std::vector<pid_t> list_threads(pid_t pid) { return numbers_in(proc_path(pid, "task")); }

std::vector<pid_t> list_processes() { return numbers_in("/proc"); }

std::uint64_t start_time(pid_t pid) { return stat_field(pid, 22).value_or(0); }

std::size_t count_threads(pid_t pid) {
  struct stat folder{};
  return ::stat(proc_path(pid, "task").c_str(), &folder) == 0 ? folder.st_nlink - 2 : 0;
}

std::uint64_t loaded_code_start(pid_t pid) { return stat_field(pid, 26).value_or(0); }

std::optional<int> zombie_status(pid_t pid) { return stat_field(pid, 52); }

std::vector<std::string> original_environment() {
  std::vector<std::string> entries;
  if (::getauxval(AT_SECURE) == 0) {
    for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
    return entries;
  }
  // Such a program may not open its own /proc/PID/environ, but the strings are still on its stack.
  const auto* end = reinterpret_cast<const char*>(stat_field(::getpid(), 51).value_or(0));
  const auto* entry = reinterpret_cast<const char*>(stat_field(::getpid(), 50).value_or(0));
  for (; entry < end; entry += std::strlen(entry) + 1) {
    // Before 2.39, glibc cuts the list of tunables apart where it lies.
    if (!entries.empty() && entries.back().starts_with("GLIBC_TUNABLES=") &&
        std::string_view(entry).starts_with("glibc.")) {
      entries.back().append(":").append(entry);
    } else {
      entries.emplace_back(entry);
    }
  }
  return entries;
}

}  // namespace chanwatch
