#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "collector/descriptor.hpp"
#include "collector/go_binary.hpp"
#include "collector/snapshot.hpp"

namespace chanwatch {

// A running Go process, seen from outside. Const members are safe on any thread.
class Process {
 public:
  // A piece of the target's memory, and where to copy it.
  struct Transfer {
    Address from = 0;
    std::span<std::byte> to;
  };

  // Throws Error unless `pid` is a live Go process whose memory we may read.
  explicit Process(pid_t pid);

  pid_t pid() const { return pid_; }
  const GoBinary& binary() const { return *binary_; }
  std::uint64_t load_bias() const { return load_bias_; }  // A run-time address less its link-time address.

  int exit_descriptor() const { return pidfd_.get(); }  // Becomes readable when the process exits.
  bool exited() const;
  bool replaced() const;  // It has called exec, so binary() no longer describes it.

  // False unless every byte was copied.
  bool read(Address from, std::span<std::byte> to) const;
  // Uses few system calls. Returns how many transfers failed; their destinations are zeroed.
  std::size_t read(std::span<const Transfer> transfers) const;
  std::optional<std::uint64_t> read_word(Address from) const;

 private:
  pid_t pid_;
  Descriptor pidfd_;
  Descriptor maps_;  // /proc/PID/maps, which stays tied to the address space that it was opened on.
  std::unique_ptr<const GoBinary> binary_;
  std::uint64_t load_bias_ = 0;
};

}  // namespace chanwatch
