#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "collector/heap/big_vector.hpp"
#include "collector/process/target.hpp"
#include "collector/runtime/runtime_layout.hpp"

namespace chanwatch {

using Words = std::span<const std::uint64_t>;

// A run of pages that holds objects of one size.
struct Span {
  Address start;
  std::uint64_t pages = 0;
  std::uint64_t object_size = 0;
  std::uint32_t objects = 0;
  bool scanned = false;  // Its objects may hold addresses.
  bool plain = false;    // The collector does not scan them.

  std::uint64_t bytes() const { return pages * go_runtime::page_size; }
  bool plausible() const;
};

// The objects of a heap, with a copy of those that may hold addresses. Free slots count as objects: only a stale
// address leads to one, and which slots are free cannot be told while a span is being swept.
class HeapImage {
 public:
  static constexpr std::uint64_t max_objects = 1'000'000'000;  // A node's number has 30 bits.
  static constexpr std::uint64_t max_pages = std::uint64_t{1} << 27;

  struct Object {
    std::uint32_t id = 0;  // Below objects().
    std::uint64_t size = 0;
    Words words;  // Empty if it holds no addresses.
  };

  struct Slot {
    std::uint32_t id = 0;
    Address start;
    std::uint64_t size = 0;
    Words words;  // Empty unless it was copied.
    bool plain = false;
  };

  HeapImage() = default;
  // The spans must be plausible, in order, apart, and within the limits above. The copy goes in `room`.
  HeapImage(std::span<const Span> spans, BigVector<std::uint64_t>& room);

  bool copy_from(const Target& target);  // False if some of it cannot be read.
  void index();                          // Must come before the members below.

  std::uint32_t objects() const { return objects_; }
  std::uint64_t copied_bytes() const { return copy_.size_bytes(); }

  // Calls `found` with the object that contains the address, if there is one.
  template <typename Found>
  void find(Address address, Found found) const {
    const Run* run = run_at(address);
    if (run == nullptr) return;
    const std::uint64_t slot = (address - run->start) * run->reciprocal >> 32;
    if (slot >= run->objects) return;
    const auto id = static_cast<std::uint32_t>(run->first_object + slot);
    const std::uint64_t length = run->object_size / 8;
    found(Object{
        id, run->object_size,
        run->copy == not_copied ? added_to(id) : Words(copy_.data() + run->copy * page_words + slot * length, length)});
  }

  // As find, for a caller to whom it matters where each word is.
  std::optional<Slot> slot_at(Address address) const {
    const Run* run = run_at(address);
    if (run == nullptr) return std::nullopt;
    const std::uint64_t slot = (address - run->start) * run->reciprocal >> 32;
    if (slot >= run->objects) return std::nullopt;
    const std::uint64_t length = run->object_size / 8;
    return Slot{
        static_cast<std::uint32_t>(run->first_object + slot), run->start + slot * run->object_size, run->object_size,
        run->copy == not_copied ? Words() : Words(copy_.data() + run->copy * page_words + slot * length, length),
        spans_[run - runs_.data()].plain};
  }

  // Records a word of an object that was not copied. False if `place` is outside the heap.
  bool add_word(Address place, std::uint64_t word);

  // The copy of some memory within one span. Empty if there is none.
  std::span<std::uint64_t> words_at(Address address, std::uint64_t size);

  // Blanks what follows an object in its slot. Go does not, so it may hold addresses from the page's last use.
  void clear_slack(Address object, std::uint64_t size);

 private:
  static constexpr std::uint64_t page_words = go_runtime::page_size / 8;
  static constexpr std::uint64_t region_pages = 8192;
  static constexpr std::uint32_t not_copied = UINT32_MAX;

  struct Run {
    Address start;
    std::uint64_t object_size;
    std::uint32_t reciprocal;  // 2^32 / object_size, rounded up. 0 if there is one object.
    std::uint32_t objects;
    std::uint32_t first_object;
    std::uint32_t copy;  // In pages.
  };

  Words added_to(std::uint32_t object) const {
    const auto found = added_.find(object);
    return found == added_.end() ? Words() : Words(found->second);
  }

  const Run* run_at(Address address) const {
    const std::uint64_t page = address / go_runtime::page_size - first_page_;
    if (page >= page_range_) return nullptr;
    const std::uint32_t run = page_runs_[regions_[page / region_pages] * region_pages + page % region_pages];
    return run == 0 ? nullptr : &runs_[run - 1];
  }

  std::vector<Span> spans_;
  std::vector<Run> runs_;  // One for each span.
  std::uint32_t objects_ = 0;
  std::span<std::uint64_t> copy_;
  absl::flat_hash_map<std::uint32_t, std::vector<std::uint64_t>> added_;  // By object.

  // A page table in two levels. Region 0 is empty, and stands for every region with no span.
  std::uint64_t first_page_ = 0;
  std::uint64_t page_range_ = 0;
  std::vector<std::uint32_t> regions_;
  std::vector<std::uint32_t> page_runs_;  // Counted from 1.
};

}  // namespace chanwatch
