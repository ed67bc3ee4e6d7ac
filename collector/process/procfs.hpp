#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace chanwatch {

std::string proc_path(pid_t pid, std::string_view entry);

// The value of a line of /proc/PID/status, such as "TracerPid". Empty if the task or the line is missing.
std::string status_field(pid_t pid, std::string_view name);

// It has ended, whether or not it has been waited for.
bool task_is_dead(pid_t pid);

std::optional<int> zombie_status(pid_t pid);  // As wait would give it.

std::uint64_t start_time(pid_t pid);  // In clock ticks since boot.

std::vector<pid_t> list_processes();
std::vector<pid_t> list_threads(pid_t pid);
std::size_t count_threads(pid_t pid);  // Exact, whereas a list can miss a thread while another ends.

// Where the kernel put the first executable segment. Unlike the auxiliary vector, any user with ptrace rights sees it.
std::uint64_t loaded_code_start(pid_t pid);

// The environment that we were started with. For a program with file capabilities, the loader takes LD_LIBRARY_PATH,
// TMPDIR and others out of `environ`. They are for a child with no such rights, and must never be put back for us.
std::vector<std::string> original_environment();

}  // namespace chanwatch
