#include "collector/arch/registers.hpp"

#include <elf.h>
#include <sys/procfs.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>

namespace chanwatch {

namespace {

void add_registers(StoppedThread& thread, std::span<const std::byte> save_area) {
  const std::size_t before = thread.registers.size();
  const std::size_t words = save_area.size() / sizeof(std::uint64_t);
  thread.registers.resize(before + words);
  if (words != 0) std::memcpy(&thread.registers[before], save_area.data(), words * sizeof(std::uint64_t));
}

StoppedThread thread_with(const user_regs_struct& general) {
  StoppedThread thread{.pc = Address(general.rip), .sp = Address(general.rsp)};
  add_registers(thread, std::as_bytes(std::span(&general, 1)));
  return thread;
}

std::optional<user_regs_struct> general_registers(pid_t thread) {
  user_regs_struct general{};
  if (::ptrace(PTRACE_GETREGS, thread, nullptr, &general) != 0) return std::nullopt;
  return general;
}

}  // namespace

std::optional<ThreadStop> stop_of(pid_t thread) {
  const auto general = general_registers(thread);
  return general ? std::optional(ThreadStop{Address(general->rip), general->orig_rax}) : std::nullopt;
}

// A thread's other registers follow its status.
bool read_register_note(std::vector<StoppedThread>& threads, std::uint32_t type, bytes::Span content) {
  if (type == NT_PRSTATUS) {
    const auto general = bytes::load<user_regs_struct>(content, offsetof(elf_prstatus, pr_reg));
    if (!general) return false;
    threads.push_back(thread_with(*general));
  } else if ((type == NT_PRFPREG || type == NT_X86_XSTATE) && !threads.empty()) {
    add_registers(threads.back(), std::as_bytes(content));
  }
  return true;
}

bool has_vector_registers(const StoppedThread& thread) {
  return thread.registers.size() * sizeof(std::uint64_t) >= sizeof(user_regs_struct) + sizeof(user_fpregs_struct);
}

Address thread_local_base(const StoppedThread& thread) {
  constexpr std::size_t index = offsetof(user_regs_struct, fs_base) / sizeof(std::uint64_t);
  return Address(index < thread.registers.size() ? thread.registers[index] : 0);
}

std::optional<StoppedThread> all_registers(pid_t thread) {
  const auto general = general_registers(thread);
  if (!general) return std::nullopt;
  std::array<std::byte, 16384> area;  // The largest so far, with AMX, has 11,008 bytes.
  iovec filled{area.data(), area.size()};
  if (::ptrace(PTRACE_GETREGSET, thread, static_cast<long>(NT_X86_XSTATE), &filled) != 0) {
    // A processor without XSAVE has only the older area.
    if (errno != ENODEV) return std::nullopt;
    if (::ptrace(PTRACE_GETREGSET, thread, static_cast<long>(NT_PRFPREG), &filled) != 0) return std::nullopt;
  }
  StoppedThread stopped = thread_with(*general);
  add_registers(stopped, std::span(area).first(filled.iov_len));
  return stopped;
}

}  // namespace chanwatch
