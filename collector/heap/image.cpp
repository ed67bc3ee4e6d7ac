#include "collector/heap/image.hpp"

#include <algorithm>

#include "collector/heap/parallel.hpp"

namespace chanwatch {
namespace {

constexpr Address address_limit{std::uint64_t{1} << 47};
constexpr std::uint64_t max_transfer = 1 << 20;  // A batch of them must stay below the 2 GiB that one call copies.

}  // namespace

bool Span::plausible() const {
  if (start == 0 || start % go_runtime::page_size != 0 || start >= address_limit || pages > HeapImage::max_pages ||
      start + bytes() > address_limit || object_size == 0 || object_size % 8 != 0 || objects == 0 ||
      objects > bytes() / object_size) {
    return false;
  }
  return objects == 1 || bytes() <= UINT32_MAX / object_size;  // Or else dividing by the reciprocal is not exact.
}

HeapImage::HeapImage(std::span<const Span> spans, BigVector<std::uint64_t>& room) : spans_(spans.begin(), spans.end()) {
  std::uint32_t copied_pages = 0;
  runs_.reserve(spans.size());
  for (const Span& span : spans) {
    runs_.push_back(
        {.start = span.start,
         .object_size = span.object_size,
         .reciprocal = span.objects == 1 ? 0 : static_cast<std::uint32_t>(UINT32_MAX / span.object_size + 1),
         .objects = span.objects,
         .first_object = objects_,
         .copy = span.scanned ? copied_pages : not_copied});
    objects_ += span.objects;
    copied_pages += span.scanned ? span.pages : 0;
  }
  const std::size_t words = copied_pages * page_words;
  if (words > room.capacity()) {
    room = BigVector<std::uint64_t>();
    room.reserve(words + words / 4);
  }
  room.resize(words);
  copy_ = room;
}

bool HeapImage::copy_from(const Target& target) {
  std::vector<Target::Transfer> transfers;
  std::span<std::byte> room = std::as_writable_bytes(copy_);
  for (const Span& span : spans_) {
    for (std::uint64_t done = 0; span.scanned && done < span.bytes();) {
      if (transfers.empty() || transfers.back().to.size() == max_transfer ||
          transfers.back().from + transfers.back().to.size() != span.start + done) {
        transfers.push_back({span.start + done, room.first(0)});
      }
      std::span<std::byte>& to = transfers.back().to;
      const std::uint64_t size = std::min(span.bytes() - done, max_transfer - to.size());
      to = {to.data(), to.size() + size};
      room = room.subspan(size);
      done += size;
    }
  }
  const unsigned threads = thread_count_for(copied_bytes());
  const std::uint64_t failures = run_parallel(threads, [&](unsigned thread) {
    // Each takes the transfers that begin in its share of the copy.
    const auto share = [&](unsigned number) {
      const std::byte* start = std::as_bytes(copy_).data() + copied_bytes() / threads * number;
      return std::ranges::partition_point(transfers,
                                          [&](const Target::Transfer& piece) { return piece.to.data() < start; });
    };
    return target.read(std::span(share(thread), share(thread + 1)));
  });
  return failures == 0;
}

void HeapImage::index() {
  if (spans_.empty()) return;
  first_page_ = spans_.front().start / go_runtime::page_size;
  page_range_ = spans_.back().start / go_runtime::page_size + spans_.back().pages - first_page_;
  regions_.assign(page_range_ / region_pages + 1, 0);
  page_runs_.assign(region_pages, 0);
  for (std::uint32_t run = 0; run < spans_.size(); ++run) {
    const std::uint64_t first = spans_[run].start / go_runtime::page_size - first_page_;
    for (std::uint64_t page = first; page < first + spans_[run].pages; ++page) {
      std::uint32_t& region = regions_[page / region_pages];
      if (region == 0) {
        region = page_runs_.size() / region_pages;
        page_runs_.resize(page_runs_.size() + region_pages);
      }
      page_runs_[region * region_pages + page % region_pages] = run + 1;
    }
  }
}

bool HeapImage::add_word(Address place, std::uint64_t word) {
  find(place, [&](const Object& holder) { added_[holder.id].push_back(word); });
  return run_at(place) != nullptr;
}

std::span<std::uint64_t> HeapImage::words_at(Address address, std::uint64_t size) {
  const Run* run = run_at(address);
  if (run == nullptr || run->copy == not_copied || address % 8 != 0) return {};
  const std::uint64_t offset = address - run->start;
  if (size > spans_[run - runs_.data()].bytes() - offset) return {};
  return copy_.subspan(run->copy * page_words + offset / 8, size / 8);
}

void HeapImage::clear_slack(Address object, std::uint64_t size) {
  if (const Run* run = run_at(object)) {
    const std::uint64_t room = run->object_size - (object - run->start) % run->object_size;
    std::ranges::fill(words_at(object + size, room - std::min(room, size)), 0);
  }
}

}  // namespace chanwatch
