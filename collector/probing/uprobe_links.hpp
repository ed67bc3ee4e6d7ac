#pragma once

#include <cstdint>

#include "base/descriptor.hpp"

// The kernel's two ways to attach a BPF program to uprobes.
namespace chanwatch {

// BPF_TRACE_UPROBE_MULTI and its part of bpf_attr, from Linux 6.6. Debian 12's headers and libbpf are older.
inline constexpr std::uint32_t uprobe_multi = 48;
struct MultiLinkRequest {
  std::uint32_t program = 0;
  std::uint32_t target = 0;
  std::uint32_t attach_type = uprobe_multi;
  std::uint32_t link_flags = 0;
  const char* path = nullptr;
  const std::uint64_t* offsets = nullptr;
  const std::uint64_t* counter_offsets = nullptr;
  const std::uint64_t* cookies = nullptr;
  std::uint32_t count = 0;
  std::uint32_t flags = 0;
  std::int32_t pid = 0;
  std::uint32_t padding = 0;
};

// These ask the kernel, and attach to nothing.
Descriptor load_empty_program(std::uint32_t attach_type = 0);
bool has_multi_uprobe_links();  // That follow every thread of a process.
bool may_open_uprobe_events();

}  // namespace chanwatch
