#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "collector/process/target.hpp"

namespace chanwatch {

// The target's memory during one look. Go keeps structs of one kind together, so a small cache of whole pages turns
// most reads into no system call at all. What cannot be read is zero, and spoils the look.
class Memory {
 public:
  explicit Memory(const Target& target);

  void begin_look();
  void release();  // Gives the cache's pages back to the system.

  // `address` must be aligned for T, as the runtime's fields are.
  template <typename T>
  T read(Address address) {
    T value{};
    if (address % sizeof(T) != 0) {
      spoil("a runtime pointer is misaligned");
      return value;
    }
    const Address page = address.rounded_down(system_page_size);
    const std::size_t index = page / system_page_size % page_count;
    if (cached_[index] == page || fetch(page, index)) {
      std::memcpy(&value, pages_[index].data() + address % system_page_size, sizeof value);
    }
    return value;
  }
  std::uint64_t word(Address address) { return read<std::uint64_t>(address); }
  Address pointer(Address address) { return Address(word(address)); }
  void read_all(std::span<const Target::Transfer> transfers);

  // A runtime mutex is held while its low byte is set, in the futex and in the spin-bit implementation.
  bool locked(Address mutex) { return read<std::uint8_t>(mutex) != 0; }

  Address loaded(std::uint64_t link_time) const { return target_.loaded(link_time); }
  Pc pc_at(Address code) const { return target_.pc_at(code); }

  // Records that the look cannot be trusted. The first reason stays.
  void spoil(std::string_view reason);
  const std::string& defect() const { return defect_; }

 private:
  static constexpr std::size_t page_count = 2039;  // A prime, as spans and arenas lie at powers of two.
  static constexpr Address no_page{1};

  bool fetch(Address page, std::size_t index);

  const Target& target_;
  std::vector<Address> cached_;
  std::unique_ptr<std::array<std::byte, system_page_size>[]> pages_;
  std::string defect_;
};

}  // namespace chanwatch
