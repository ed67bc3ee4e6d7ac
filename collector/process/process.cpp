#include "collector/process/process.hpp"

#include <elf.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "collector/binary/elf_image.hpp"
#include "collector/process/host.hpp"
#include "collector/process/procfs.hpp"

namespace chanwatch {
namespace {

constexpr const char* list_remedy = "give the id of a running Go process";

std::string describe(pid_t pid) { return "process " + std::to_string(pid); }

Descriptor open_pidfd(pid_t pid) {
  const std::string group = status_field(pid, "Tgid");
  if (!group.empty() && group != std::to_string(pid)) {
    throw Error(std::to_string(pid) + " is a thread of process " + group, "give the process id, " + group);
  }
  Descriptor pidfd(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  if (pidfd) return pidfd;
  if (errno == ESRCH || pid <= 0) throw Error("no such process: " + std::to_string(pid), list_remedy);
  throw system_error("cannot watch " + describe(pid), "use Linux 5.15 or later, with pidfd_open allowed");
}

[[noreturn]] void refuse_unreadable(pid_t pid) {
  const int reason = errno;
  if (task_is_dead(pid)) throw Error(describe(pid) + " has exited", list_remedy);
  if (reason == EACCES || reason == EPERM) {
    throw Error("not permitted to read " + describe(pid), "start it with `chanwatch run`, or " + how_to_read_others());
  }
  if (reason == ENOENT && status_field(pid, "VmSize").empty()) {
    throw Error(describe(pid) + " is a kernel thread, not a Go program", list_remedy);
  }
  errno = reason;
  throw system_error("cannot read " + describe(pid));
}

Descriptor open_maps(pid_t pid) { return Descriptor(::open(proc_path(pid, "maps").c_str(), O_RDONLY | O_CLOEXEC)); }

bool has_content(const Descriptor& file) {
  char first = 0;
  return ::pread(file.get(), &first, 1, 0) == 1;
}

std::uint64_t linked_code_start(int file) {
  Elf64_Ehdr header{};
  std::uint64_t start = UINT64_MAX;
  if (::pread(file, &header, sizeof header, 0) != sizeof header) return start;
  for (std::size_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    if (::pread(file, &segment, sizeof segment, header.e_phoff + i * sizeof segment) != sizeof segment) break;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) start = std::min(start, segment.p_vaddr);
  }
  return start;
}

// The first thread may have ended while others, held at their exit, still keep the memory.
ssize_t read_pieces(const Process& process, const iovec* local, const iovec* remote, std::size_t count) {
  ssize_t copied = ::process_vm_readv(process.pid(), local, count, remote, count, 0);
  if (copied >= 0 || errno != ESRCH || process.exited()) return copied;
  for (const pid_t thread : list_threads(process.pid())) {
    copied = ::process_vm_readv(thread, local, count, remote, count, 0);
    if (copied >= 0 || errno != ESRCH) break;
  }
  return copied;
}

// The module data begins with the address of the pclntab, whose first word no relocation touches.
void check_mapping(const Process& process) {
  const ElfImage& file = process.binary().image();
  const std::uint64_t table = file.value_at(process.binary().module_data());
  const auto loaded = process.read_word(process.loaded(table));
  if (!loaded && errno != EFAULT) refuse_unreadable(process.pid());
  if (loaded != file.value_at(table) || process.replaced()) {
    throw Error("the memory of " + describe(process.pid()) + " does not match " + process.binary().name(),
                "if it was just starting another program, try again");
  }
}

}  // namespace

Process::Process(pid_t pid, const OpenBinary& open_binary) : pid_(pid), pidfd_(open_pidfd(pid)), maps_(open_maps(pid)) {
  if (!maps_) refuse_unreadable(pid);
  const std::string executable = proc_path(pid, "exe");
  std::array<char, PATH_MAX> name{};
  if (::readlink(executable.c_str(), name.data(), name.size() - 1) < 0) refuse_unreadable(pid);
  binary_ =
      open_binary ? open_binary(executable, name.data()) : std::make_shared<const GoBinary>(executable, name.data());
  load_bias_ = loaded_code_start(pid) - linked_code_start(binary_->descriptor());
  check_mapping(*this);
  // While the pidfd shows it alive, the id was not reused, so all of the above was about one process.
  if (exited()) throw Error(describe(pid) + " has exited", list_remedy);
}

Clocks Process::clocks() const {
  clockid_t cpu{};
  return {in_seconds(monotonic_now()), ::clock_getcpuclockid(pid_, &cpu) == 0 ? in_seconds(read_clock(cpu)) : 0};
}

bool Process::exited() const {
  pollfd request{.fd = pidfd_.get(), .events = POLLIN};
  return ::poll(&request, 1, 0) > 0;
}

std::optional<int> Process::wait_status() const {
  // The id is still this process's if it is there after the reading. Another user's is there, but refuses the signal.
  const std::optional<int> status = zombie_status(pid_);
  if (::syscall(SYS_pidfd_send_signal, pidfd_.get(), 0, nullptr, 0) == 0 || errno == EPERM) return status;
  // The kernel's struct pidfd_info, which older headers lack.
  constexpr std::uint64_t info_exit = 1 << 3;
  struct {
    std::uint64_t mask = info_exit;
    std::array<std::uint32_t, 13> ids{};
    std::int32_t exit_code = 0;
  } info;
  const bool known = ::ioctl(pidfd_.get(), _IOWR(0xff, 11, decltype(info)), &info) == 0 && (info.mask & info_exit) != 0;
  return known ? std::optional(info.exit_code) : std::nullopt;
}

bool Process::replaced() const {
  if (has_content(maps_)) return false;
  // The old address space is gone. A process that is exiting has no new one.
  const Descriptor current = open_maps(pid_);
  const bool has_memory = current ? has_content(current) : errno == EACCES;
  return has_memory && !exited();
}

bool Process::read(Address from, std::span<std::byte> to) const {
  const iovec local{to.data(), to.size()};
  const iovec remote{reinterpret_cast<void*>(from.value()), to.size()};
  return read_pieces(*this, &local, &remote, 1) == static_cast<ssize_t>(to.size());
}

std::size_t Process::read(std::span<const Transfer> transfers) const {
  std::array<iovec, IOV_MAX> local;
  std::array<iovec, IOV_MAX> remote;
  std::size_t failures = 0;
  while (!transfers.empty()) {
    const std::size_t count = std::min(transfers.size(), local.size());
    for (std::size_t i = 0; i < count; ++i) {
      local[i] = {transfers[i].to.data(), transfers[i].to.size()};
      remote[i] = {reinterpret_cast<void*>(transfers[i].from.value()), transfers[i].to.size()};
    }
    std::size_t copied = std::max<ssize_t>(read_pieces(*this, local.data(), remote.data(), count), 0);
    std::size_t done = 0;
    for (; done < count && transfers[done].to.size() <= copied; ++done) copied -= transfers[done].to.size();
    // The kernel gives up at the first piece that it cannot read.
    if (done < count) {
      std::ranges::fill(transfers[done++].to, std::byte{0});
      ++failures;
    }
    transfers = transfers.subspan(done);
  }
  return failures;
}

}  // namespace chanwatch
