#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

namespace chanwatch {

std::string proc_path(pid_t pid, std::string_view entry);

// The value of a line of /proc/PID/status, such as "TracerPid". Empty if the task or the line is missing.
std::string status_field(pid_t pid, std::string_view name);

// It has ended, whether or not it has been waited for.
bool task_is_dead(pid_t pid);

}  // namespace chanwatch
