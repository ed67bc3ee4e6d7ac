#pragma once

#include <sys/types.h>
#include <sys/user.h>

#include <optional>
#include <span>

#include "collector/process/target.hpp"

namespace chanwatch {

StoppedThread thread_with(const user_regs_struct& general);
void add_registers(StoppedThread& thread, std::span<const std::byte> save_area);

// For the thread's tracer. Nothing unless it is in a ptrace stop.
std::optional<user_regs_struct> general_registers(pid_t thread);
std::optional<StoppedThread> all_registers(pid_t thread);

Address thread_local_base(const StoppedThread& thread);

}  // namespace chanwatch
