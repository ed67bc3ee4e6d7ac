#include "collector/snapshot/memory.hpp"

namespace chanwatch {
namespace {

constexpr std::string_view unreadable = "some of the target's memory cannot be read";

}  // namespace

Memory::Memory(const Target& target)
    : target_(target),
      cached_(page_count, no_page),
      pages_(std::make_unique_for_overwrite<std::array<std::byte, system_page_size>[]>(page_count)) {}

void Memory::begin_look() {
  cached_.assign(page_count, no_page);
  defect_.clear();
}

void Memory::release() {
  begin_look();
  pages_ = std::make_unique_for_overwrite<std::array<std::byte, system_page_size>[]>(page_count);
}

void Memory::read_all(std::span<const Target::Transfer> transfers) {
  if (target_.read(transfers) != 0) spoil(unreadable);
}

void Memory::spoil(std::string_view reason) {
  if (defect_.empty()) defect_ = reason;
}

bool Memory::fetch(Address page, std::size_t index) {
  const bool copied = page != 0 && target_.read(page, pages_[index]);
  cached_[index] = copied ? page : no_page;
  if (!copied) spoil(unreadable);
  return copied;
}

}  // namespace chanwatch
