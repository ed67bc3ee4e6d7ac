#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/descriptor.hpp"
#include "collector/arch/probe_points.hpp"

struct bpf_link;
struct bpf_object;
struct bpf_program;

namespace chanwatch {

class Process;

// A BPF object in the kernel, with its program attached to points in one process. The object has that program twice:
// as on_probe, and as on_probe_sleepable for the kernels that have multi-uprobe links.
class ProbeSet {
  struct Release {
    void operator()(bpf_object* object) const;
    void operator()(bpf_link* link) const;
  };

 public:
  // Keeps some probes in place. Once it is destroyed or assigned to, none of them is still running.
  class Links {
   public:
    Links() = default;
    Links(Links&&) = default;
    Links& operator=(Links&& other) noexcept;
    ~Links() { close(); }

   private:
    friend ProbeSet;
    void close();

    Descriptor shared_;
    std::vector<std::unique_ptr<bpf_link, Release>> single_;
  };

  struct Program {
    std::span<const char> object;
    std::span<const std::byte> constants;                   // The object's read-only data, if it has any.
    std::vector<std::pair<const char*, std::size_t>> maps;  // The name and size of each that has none yet.
  };

  // One link for all points attaches and detaches much faster, and is used where the kernel has it if `multi_link`.
  // Throws Error, with the remedy that check_probing gives.
  ProbeSet(const Process& process, const Program& program, std::span<const ProbePoint> points, bool multi_link);

  int map(const char* name) const;
  void detach() { links_ = {}; }                     // The constructor's points.
  Links attach(std::span<const ProbePoint> points);  // More points. Throws Error.
  bool shares_links() const { return shares_links_; }

 private:
  bool load(const Program& program, bool multi_link);
  void require_alive() const;
  Descriptor attach_together(std::span<const ProbePoint> points);

  const Process& process_;
  std::unique_ptr<bpf_object, Release> object_;
  const bpf_program* program_ = nullptr;
  bool shares_links_ = false;
  Links links_;
};

}  // namespace chanwatch
