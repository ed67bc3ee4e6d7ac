#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "collector/descriptor.hpp"
#include "collector/trace/probe_points.hpp"

struct bpf_link;
struct bpf_object;
struct bpf_program;

namespace chanwatch {

class Process;

// A BPF object in the kernel, with its program attached to points in one process. The object has that program twice:
// as on_probe, and as on_probe_sleepable for the kernels that have multi-uprobe links.
class ProbeSet {
 public:
  struct Program {
    std::span<const char> object;
    std::span<const std::byte> constants;                    // The object's read-only data, if it has any.
    std::vector<std::pair<const char*, std::size_t>> rings;  // Each ring's name and size.
  };

  // One link for all points attaches and detaches much faster, and is used where the kernel has it if `multi_link`.
  // Throws Error, with the remedy that check_probing gives.
  ProbeSet(const Process& process, const Program& program, std::span<const ProbePoint> points, bool multi_link);
  ~ProbeSet();

  int map(const char* name) const;
  void detach();  // When it returns, no probe is still running.

 private:
  struct Release {
    void operator()(bpf_object* object) const;
    void operator()(bpf_link* link) const;
  };

  bool load(const Program& program, bool multi_link);
  bool attach_together(const Process& process, std::span<const ProbePoint> points);
  void attach_singly(const Process& process, std::span<const ProbePoint> points);

  std::unique_ptr<bpf_object, Release> object_;
  const bpf_program* program_ = nullptr;
  Descriptor multi_link_;
  std::vector<std::unique_ptr<bpf_link, Release>> single_links_;
};

}  // namespace chanwatch
