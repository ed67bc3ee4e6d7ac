#include "collector/process/host.hpp"

#include <bpf/bpf.h>
#include <linux/capability.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

#include "base/descriptor.hpp"
#include "collector/probing/uprobe_links.hpp"
#include "collector/process/procfs.hpp"

namespace chanwatch {
namespace {

HostCheck outcome(std::string name, bool ok, std::string detail, std::string remedy) {
  return {std::move(name), ok, std::move(detail), ok ? std::string() : std::move(remedy)};
}

bool has_capability(int capability) {
  return (std::strtoull(status_field(::gettid(), "CapEff").c_str(), nullptr, 16) >> capability & 1) != 0;
}

// Root that lacks a capability is in a container or a confined service, where setcap does not help.
std::string how_to_get(const std::string& names, const std::string& for_setcap) {
  return ::geteuid() == 0
             ? "add " + names + " to the capabilities of this container or service"
             : "run as root, or grant " + names + ": sudo setcap " + for_setcap + "+ep $(command -v chanwatch)";
}

constexpr const char* usual_capabilities = "cap_bpf,cap_perfmon,cap_sys_ptrace";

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
  return outcome("capabilities", missing.empty(),
                 missing.empty() ? "CAP_BPF and CAP_PERFMON are held" : "probes need " + missing,
                 how_to_get(missing, usual_capabilities));
}

// Capabilities are not the whole story: seccomp, a security module or a user namespace can still say no.
HostCheck check_bpf() {
  const Descriptor ring(bpf_map_create(BPF_MAP_TYPE_RINGBUF, nullptr, 0, 0, ::getpagesize(), nullptr));
  if (ring && load_empty_program()) return outcome("bpf", true, "tracing programs and ring buffers load", {});
  return outcome("bpf", false, "the kernel refuses BPF tracing programs: " + std::generic_category().message(errno),
                 "get CAP_BPF and CAP_PERFMON outside any user namespace, and have seccomp allow the bpf system call");
}

// Without multi-uprobe links each probe is a perf event, for which kernels differ in what they ask.
HostCheck check_attach() {
  if (has_multi_uprobe_links()) return outcome("attach", true, "probes share one link", {});
  if (may_open_uprobe_events()) return outcome("attach", true, "each probe is a perf event", {});
  return outcome("attach", false, "this kernel attaches probes as perf events, and refuses those",
                 has_capability(CAP_SYS_ADMIN) ? "have seccomp and security modules allow perf_event_open"
                                               : how_to_get("CAP_SYS_ADMIN", "cap_sys_admin,cap_sys_ptrace"));
}

HostCheck check_ptrace() {
  int scope = 0;
  std::ifstream("/proc/sys/kernel/yama/ptrace_scope") >> scope;
  const std::string setting = "kernel.yama.ptrace_scope is " + std::to_string(scope);
  if (scope >= 3) return outcome("ptrace", false, setting + ", which forbids ptrace", "set it below 3 and reboot");
  if (has_capability(CAP_SYS_PTRACE)) return outcome("ptrace", true, "CAP_SYS_PTRACE is held", {});
  if (scope == 0) return outcome("ptrace", true, "your own processes can be read and paused", {});
  return outcome("ptrace", false, setting + (scope == 1 ? ", so only programs that chanwatch starts can be read" : ""),
                 how_to_read_others());
}

}  // namespace

std::vector<HostCheck> check_probing() {
  std::vector checks{check_kernel(), check_uprobes(), check_capabilities(), check_bpf()};
  if (std::ranges::all_of(checks, &HostCheck::ok)) checks.push_back(check_attach());
  return checks;
}

std::string how_to_read_others() {
  return has_capability(CAP_SYS_PTRACE)
             ? "lift the security module's rule or leave the user namespace that keeps CAP_SYS_PTRACE from working"
             : how_to_get("CAP_SYS_PTRACE", usual_capabilities);
}

std::vector<HostCheck> check_host() {
  std::vector<HostCheck> checks = check_probing();
  checks.push_back(check_ptrace());
  return checks;
}

}  // namespace chanwatch
