#include "collector/probing/uprobe_links.hpp"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include <cerrno>
#include <fstream>

#include "base/descriptor.hpp"

namespace chanwatch {
namespace {

// The kernel checks rights first, and only then finds that a folder cannot be probed.
constexpr const char* no_program = "/";

int refusal_of(const MultiLinkRequest& request) {
  return Descriptor(static_cast<int>(::syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request))) ? 0 : errno;
}

}  // namespace

Descriptor load_empty_program(std::uint32_t attach_type) {
  const bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
  const bpf_prog_load_opts options{.sz = sizeof options,
                                   .expected_attach_type = static_cast<bpf_attach_type>(attach_type)};
  return Descriptor(
      bpf_prog_load(BPF_PROG_TYPE_KPROBE, nullptr, "Dual BSD/GPL", return_zero, std::size(return_zero), &options));
}

bool has_multi_uprobe_links() {
  const Descriptor program = load_empty_program(uprobe_multi);
  const std::uint64_t offset = 0;
  MultiLinkRequest request{
      .program = static_cast<std::uint32_t>(program.get()), .path = no_program, .offsets = &offset, .count = 1};
  if (!program || refusal_of(request) != EBADF) return false;
  // The first kernels with these links followed one thread, not its process. Only the mended ones reject a negative
  // id before they look at the path.
  request.pid = -1;
  return refusal_of(request) == EINVAL;
}

bool may_open_uprobe_events() {
  perf_event_attr event{.size = sizeof event};
  std::ifstream("/sys/bus/event_source/devices/uprobe/type") >> event.type;
  event.uprobe_path = reinterpret_cast<std::uint64_t>(no_program);
  const Descriptor opened(static_cast<int>(::syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  return opened || (errno != EACCES && errno != EPERM && errno != ENOSYS);
}

}  // namespace chanwatch
