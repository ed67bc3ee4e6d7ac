#include "collector/probing/probe_set.hpp"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <system_error>

#include "base/error.hpp"
#include "base/quiet_thread.hpp"
#include "collector/probing/helper_process.hpp"
#include "collector/probing/uprobe_links.hpp"
#include "collector/process/host.hpp"
#include "collector/process/process.hpp"

namespace chanwatch {
namespace {

Descriptor create_link(const MultiLinkRequest& request) {
  return Descriptor(static_cast<int>(syscall_in_helper(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request)));
}

void close_link(Descriptor link) {
  if (link) syscall_in_helper(SYS_close, link.release());
}

int log_libbpf(libbpf_print_level level, const char* format, va_list arguments) {
  if (level == LIBBPF_DEBUG || !spdlog::should_log(spdlog::level::debug)) return 0;
  char* text = nullptr;
  if (::vasprintf(&text, format, arguments) < 0) return 0;
  const std::unique_ptr<char, decltype(&std::free)> owner(text, &std::free);
  spdlog::debug("{}", text);
  return 0;
}

[[noreturn]] void fail(const std::string& action) {
  const int reason = errno;
  for (const HostCheck& check : check_probing()) {
    if (!check.ok) throw Error(action + ": " + check.detail, check.remedy);
  }
  errno = reason;
  throw system_error(action, "run `chanwatch doctor`");
}

// Names the very file that the process runs, even if it was deleted or lies in another mount namespace.
std::string path_of(const GoBinary& binary) { return "/proc/self/fd/" + std::to_string(binary.descriptor()); }

std::uint64_t offset_of(const GoBinary& binary, const ProbePoint& point) {
  const auto offset = binary.file_offset(point.pc.value());
  if (!offset) refuse_runtime(binary, std::string(point.function) + " is not in the file");
  return *offset;
}

}  // namespace

void ProbeSet::Release::operator()(bpf_object* object) const { bpf_object__close(object); }

void ProbeSet::Release::operator()(bpf_link* link) const {
  Descriptor last_reference(::fcntl(bpf_link__fd(link), F_DUPFD_CLOEXEC, 0));
  bpf_link__destroy(link);
  close_link(std::move(last_reference));
}

ProbeSet::ProbeSet(const Process& process, const Program& program, std::span<const ProbePoint> points, bool multi_link)
    : process_(process) {
  libbpf_set_print(log_libbpf);
  require_alive();
  if (multi_link && has_multi_uprobe_links() && load(program, true)) links_.shared_ = attach_together(points);
  shares_links_ = static_cast<bool>(links_.shared_);
  if (shares_links_) return;
  if (!load(program, false)) fail("cannot load the probes");
  links_ = attach(points);
}

// Once it has exited, its id may be another process's.
void ProbeSet::require_alive() const {
  if (process_.exited()) throw Error("process " + std::to_string(process_.pid()) + " has exited");
}

int ProbeSet::map(const char* name) const { return bpf_object__find_map_fd_by_name(object_.get(), name); }

ProbeSet::Links& ProbeSet::Links::operator=(Links&& other) noexcept {
  close();
  shared_ = std::move(other.shared_);
  single_ = std::move(other.single_);
  return *this;
}

void ProbeSet::Links::close() {
  close_link(std::move(shared_));
  // The kernel waits out grace periods for each link. Side by side, some of those waits overlap.
  std::vector<std::jthread> closers;
  closers.reserve(single_.size());
  for (auto& link : single_) {
    try {
      closers.push_back(start_quiet_thread([&link] { link.reset(); }));
    } catch (const std::system_error&) {
      link.reset();
    }
  }
  closers.clear();
  single_.clear();
}

bool ProbeSet::load(const Program& program, bool multi_link) {
  const bpf_object_open_opts options{.sz = sizeof options, .object_name = "chanwatch"};
  object_.reset(bpf_object__open_mem(program.object.data(), program.object.size(), &options));
  if (!object_) return false;
  for (const auto& [name, size] : program.maps) {
    bpf_map* sized = bpf_object__find_map_by_name(object_.get(), name);
    if (sized == nullptr || bpf_map__set_max_entries(sized, size) != 0) return false;
  }
  if (!program.constants.empty()) {
    bpf_map* constants = bpf_object__find_map_by_name(object_.get(), ".rodata");
    if (constants == nullptr) return false;
    if (bpf_map__set_initial_value(constants, program.constants.data(), program.constants.size()) != 0) return false;
  }
  bpf_program* plain = bpf_object__find_program_by_name(object_.get(), "on_probe");
  bpf_program* sleepable = bpf_object__find_program_by_name(object_.get(), "on_probe_sleepable");
  if (plain == nullptr || sleepable == nullptr) return false;
  bpf_program__set_expected_attach_type(sleepable, static_cast<bpf_attach_type>(uprobe_multi));
  bpf_program__set_autoload(multi_link ? plain : sleepable, false);
  program_ = multi_link ? sleepable : plain;
  return bpf_object__load(object_.get()) == 0;
}

Descriptor ProbeSet::attach_together(std::span<const ProbePoint> points) {
  const std::string path = path_of(process_.binary());
  std::vector<std::uint64_t> offsets;
  std::vector<std::uint64_t> cookies;
  for (const ProbePoint& point : points) {
    offsets.push_back(offset_of(process_.binary(), point));
    cookies.push_back(point.cookie.bits);
  }
  const MultiLinkRequest request{.program = static_cast<std::uint32_t>(bpf_program__fd(program_)),
                                 .path = path.c_str(),
                                 .offsets = offsets.data(),
                                 .cookies = cookies.data(),
                                 .count = static_cast<std::uint32_t>(points.size()),
                                 .pid = process_.pid()};
  return create_link(request);
}

ProbeSet::Links ProbeSet::attach(std::span<const ProbePoint> points) {
  require_alive();
  Links links;
  if (shares_links_ && !points.empty()) {
    links.shared_ = attach_together(points);
    if (!links.shared_) fail("cannot probe " + process_.binary().name());
    return links;
  }
  const std::string path = path_of(process_.binary());
  for (const ProbePoint& point : points) {
    const bpf_uprobe_opts options{.sz = sizeof options, .bpf_cookie = point.cookie.bits};
    bpf_link* link = bpf_program__attach_uprobe_opts(program_, process_.pid(), path.c_str(),
                                                     offset_of(process_.binary(), point), &options);
    if (link == nullptr) fail("cannot probe " + std::string(point.function) + " in " + process_.binary().name());
    links.single_.emplace_back(link);
  }
  return links;
}

}  // namespace chanwatch
