#pragma once

#include <linux/bpf.h>
#include <sched.h>
#include <unistd.h>

#include <cstdint>

#include "collector/probing/mapping.hpp"

namespace chanwatch {

// The reading side of a BPF ring buffer. Unlike libbpf's, it can read up to a chosen position, so a flood in one ring
// cannot starve another, and two rings can be read in order.
class Ring {
 public:
  Ring(int map, std::size_t size)
      : size_(size),
        page_(::getpagesize()),
        consumer_(map, 0, page_, PROT_READ | PROT_WRITE),
        // The kernel maps the data twice in a row, so that a record which wraps around is still in one piece.
        producer_(map, page_, page_ + 2 * size, PROT_READ) {}

  // The position after the last record that a probe has begun.
  std::uint64_t end() const { return __atomic_load_n(producer_.at<std::uint64_t>(), __ATOMIC_ACQUIRE); }

  template <typename Record, typename Visit>
  void read_until(std::uint64_t end, Visit visit) {
    auto* consumed = consumer_.at<std::uint64_t>();
    std::uint64_t position = *consumed;
    while (position < end) {
      const std::size_t offset = page_ + (position & (size_ - 1));
      const std::uint32_t header = __atomic_load_n(producer_.at<std::uint32_t>(offset), __ATOMIC_ACQUIRE);
      if ((header & BPF_RINGBUF_BUSY_BIT) != 0) {
        ::sched_yield();  // A BPF program always runs to its end, and the verifier makes it submit the record.
        continue;
      }
      if (header == sizeof(Record)) visit(*producer_.at<const Record>(offset + BPF_RINGBUF_HDR_SZ));
      const std::uint32_t length = header & ~std::uint32_t{BPF_RINGBUF_DISCARD_BIT};
      position += (BPF_RINGBUF_HDR_SZ + length + 7) / 8 * 8;
      // Every probe hit reads this word, so each store to it costs the target a cache miss.
      if (position - *consumed >= size_ / 16) __atomic_store_n(consumed, position, __ATOMIC_RELEASE);
    }
    __atomic_store_n(consumed, position, __ATOMIC_RELEASE);
  }

 private:
  std::size_t size_;
  std::size_t page_;
  Mapping consumer_;
  Mapping producer_;
};

}  // namespace chanwatch
