#include "collector/inspect/procfs.hpp"

#include <fstream>

namespace chanwatch {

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

}  // namespace chanwatch
