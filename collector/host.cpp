#include "collector/host.hpp"

#include <bpf/bpf.h>
#include <linux/capability.h>
#include <sys/utsname.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

#include "collector/descriptor.hpp"
#include "collector/inspect/procfs.hpp"

namespace chanwatch {
namespace {

HostCheck outcome(std::string name, bool ok, std::string detail, std::string remedy) {
  return {std::move(name), ok, std::move(detail), ok ? std::string() : std::move(remedy)};
}

bool has_capability(int capability) {
  return (std::strtoull(status_field(::gettid(), "CapEff").c_str(), nullptr, 16) >> capability & 1) != 0;
}

HostCheck check_kernel() {
  utsname system{};
  ::uname(&system);
  std::pair version(0, 0);
  char dot = 0;
  std::istringstream(system.release) >> version.first >> dot >> version.second;
  return outcome("kernel", version >= std::pair(5, 15), std::string("Linux ") + system.release,
                 "use Linux 5.15 or later");
}

HostCheck check_uprobes() {
  const bool present = ::access("/sys/bus/event_source/devices/uprobe/type", R_OK) == 0;
  return outcome("uprobes", present, present ? "the kernel has uprobes" : "the kernel offers no uprobes",
                 "use a kernel built with CONFIG_UPROBE_EVENTS, and mount /sys");
}

HostCheck check_capabilities() {
  if (has_capability(CAP_SYS_ADMIN)) return outcome("capabilities", true, "CAP_SYS_ADMIN is held", {});
  std::string missing = has_capability(CAP_BPF) ? "" : "CAP_BPF";
  if (!has_capability(CAP_PERFMON)) missing += missing.empty() ? "CAP_PERFMON" : " and CAP_PERFMON";
  return outcome(
      "capabilities", missing.empty(), missing.empty() ? "CAP_BPF and CAP_PERFMON are held" : "probes need " + missing,
      "run as root, or grant them: sudo setcap cap_bpf,cap_perfmon,cap_sys_ptrace+ep $(command -v chanwatch)");
}

// Capabilities are not the whole story: seccomp, a security module or a user namespace can still say no.
HostCheck check_bpf() {
  const Descriptor ring(bpf_map_create(BPF_MAP_TYPE_RINGBUF, nullptr, 0, 0, ::getpagesize(), nullptr));
  const bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
  const Descriptor program(
      ring ? bpf_prog_load(BPF_PROG_TYPE_KPROBE, nullptr, "Dual BSD/GPL", return_zero, std::size(return_zero), nullptr)
           : -1);
  if (program) return outcome("bpf", true, "tracing programs and ring buffers load", {});
  return outcome("bpf", false, "the kernel refuses BPF tracing programs: " + std::generic_category().message(errno),
                 "run as root; in a container, add CAP_BPF and CAP_PERFMON and allow the bpf system call");
}

HostCheck check_ptrace() {
  int scope = 0;
  std::ifstream("/proc/sys/kernel/yama/ptrace_scope") >> scope;
  const std::string setting = "kernel.yama.ptrace_scope is " + std::to_string(scope);
  if (scope >= 3) return outcome("ptrace", false, setting + ", which forbids ptrace", "set it below 3 and reboot");
  if (has_capability(CAP_SYS_PTRACE)) return outcome("ptrace", true, "CAP_SYS_PTRACE is held", {});
  if (scope == 0) return outcome("ptrace", true, "your own processes can be read and paused", {});
  return outcome("ptrace", false, setting + (scope == 1 ? ", so only programs that chanwatch starts can be read" : ""),
                 "run as root, or grant CAP_SYS_PTRACE");
}

}  // namespace

std::vector<HostCheck> check_probing() { return {check_kernel(), check_uprobes(), check_capabilities(), check_bpf()}; }

std::vector<HostCheck> check_host() {
  std::vector<HostCheck> checks = check_probing();
  checks.push_back(check_ptrace());
  return checks;
}

}  // namespace chanwatch
