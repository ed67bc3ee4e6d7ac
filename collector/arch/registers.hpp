#pragma once

#include <sys/types.h>

#include <optional>
#include <span>

#include "collector/binary/bytes.hpp"
#include "collector/process/target.hpp"

namespace chanwatch {

inline constexpr std::uint64_t red_zone = 128;  // C may use so many bytes below its stack pointer.

// For the thread's tracer. They give nothing unless it is in a ptrace stop.
struct ThreadStop {
  Address pc;
  std::uint64_t system_call = 0;  // The number of the one that it is in, if it is in one.
};
std::optional<ThreadStop> stop_of(pid_t thread);
std::optional<StoppedThread> all_registers(pid_t thread);

// Takes in a core file's note, if it has registers. False if they are cut short.
bool read_register_note(std::vector<StoppedThread>& threads, std::uint32_t type, bytes::Span content);

bool has_vector_registers(const StoppedThread& thread);
Address thread_local_base(const StoppedThread& thread);

}  // namespace chanwatch
