#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "base/descriptor.hpp"
#include "collector/budget/budget.hpp"
#include "collector/process/target.hpp"

namespace chanwatch {

class Pauser;

// A running Go process, seen from outside. Const members are safe on any thread.
class Process final : public Target {
 public:
  // Throws Error unless `pid` is a live Go process whose memory we may read.
  using OpenBinary = std::function<std::shared_ptr<const GoBinary>(const std::string& path, const std::string& name)>;
  explicit Process(pid_t pid, const OpenBinary& open_binary = nullptr);

  pid_t pid() const { return pid_; }
  const GoBinary& binary() const override { return *binary_; }
  const std::shared_ptr<const GoBinary>& binary_to_share() const { return binary_; }
  std::uint64_t load_bias() const override { return load_bias_; }

  int exit_descriptor() const { return pidfd_.get(); }  // Becomes readable when the process exits.
  Clocks clocks() const;                                // Its CPU time reads 0 once it is gone.
  bool exited() const;
  std::optional<int> wait_status() const;  // Once it has exited. Before Linux 6.15, only until its parent has waited.
  bool replaced() const;                   // It has called exec, so binary() no longer describes it.

  bool read(Address from, std::span<std::byte> to) const override;
  std::size_t read(std::span<const Transfer> transfers) const override;  // Uses few system calls.

  void pause_through(std::shared_ptr<Pauser> tracer) { pauser_ = std::move(tracer); }
  Pauser* pauser() const { return pauser_.get(); }

 private:
  pid_t pid_;
  Descriptor pidfd_;
  Descriptor maps_;  // /proc/PID/maps, which stays tied to the address space that it was opened on.
  std::shared_ptr<const GoBinary> binary_;
  std::uint64_t load_bias_ = 0;
  std::shared_ptr<Pauser> pauser_;
};

}  // namespace chanwatch
