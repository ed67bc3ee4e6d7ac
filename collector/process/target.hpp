#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/strong_types.hpp"
#include "collector/binary/go_binary.hpp"
#include "collector/snapshot/snapshot.hpp"

namespace chanwatch {

inline constexpr std::uint64_t system_page_size = 4096;  // The kernel's. Go's heap has its own.

struct StoppedThread {
  Address pc;
  Address sp;
  std::vector<std::uint64_t> registers;  // Every general register, then the XSAVE area, which holds the vector ones.
};

// The memory of a Go program, live or dumped. Const members are safe on any thread.
class Target {
 public:
  // A piece of the target's memory, and where to copy it.
  struct Transfer {
    Address from;
    std::span<std::byte> to;
  };

  Target() = default;
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  virtual ~Target() = default;

  virtual const GoBinary& binary() const = 0;
  virtual std::uint64_t load_bias() const = 0;  // A run-time address less its link-time address.

  // Between the binary's link-time addresses, of data or of code, and the target's.
  Address loaded(std::uint64_t link_time) const { return Address(link_time + load_bias()); }
  Address loaded(Pc pc) const { return loaded(pc.value()); }
  std::uint64_t link_time(Address address) const { return address.value() - load_bias(); }
  Pc pc_at(Address code) const { return Pc(link_time(code)); }

  // False unless every byte was copied.
  virtual bool read(Address from, std::span<std::byte> to) const = 0;
  // Returns how many transfers failed; their destinations are zeroed.
  virtual std::size_t read(std::span<const Transfer> transfers) const = 0;

  std::optional<std::uint64_t> read_word(Address from) const {
    std::uint64_t word = 0;
    if (!read(from, std::as_writable_bytes(std::span(&word, 1)))) return std::nullopt;
    return word;
  }
};

}  // namespace chanwatch
