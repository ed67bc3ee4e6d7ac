#include "collector/snapshot/labels.hpp"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <utility>

namespace chanwatch {
namespace {

constexpr std::uint64_t max_labels = 64;
constexpr std::uint64_t max_text = 256;
constexpr std::uint64_t max_total_text = 64 << 20;
constexpr std::uint8_t max_log_buckets = 5;
constexpr std::uint64_t string_size = 16;

class LabelReader {
 public:
  LabelReader(const RuntimeLayout& layout, Memory& memory) : layout_(layout), memory_(memory) {}

  Labels read(Address set) {
    labels_.clear();
    if (text_read_ > max_total_text) return {};
    if (layout_.labels_in_map) {
      read_map(memory_.pointer(set));
    } else {
      read_slice(memory_.pointer(set), memory_.word(set + 8));
    }
    if (!memory_.defect().empty()) {
      memory_.begin_look();
      return {};
    }
    std::ranges::sort(labels_);
    return labels_;
  }

 private:
  std::string text_at(Address header) {
    Address next = memory_.pointer(header);
    std::string text(std::min(memory_.word(header + 8), max_text), '\0');
    for (char& letter : text)
      letter = memory_.defect().empty() ? memory_.read<char>(std::exchange(next, next + 1)) : '\0';
    text_read_ += sizeof(std::string) + text.size();
    return text;
  }

  void add(Address key, Address value) {
    if (labels_.size() < max_labels && memory_.defect().empty()) labels_.emplace_back(text_at(key), text_at(value));
  }

  void read_slice(Address first, std::uint64_t count) {
    for (std::uint64_t i = 0; i < std::min(count, max_labels); ++i) {
      add(first + 2 * i * string_size, first + (2 * i + 1) * string_size);
    }
  }

  // A map that was left growing still has some of its entries in the old buckets.
  void read_map(Address map) {
    namespace field = go_runtime::old_map;
    if (map == 0) return;
    const auto log_buckets = memory_.read<std::uint8_t>(map + field::log_buckets);
    if (log_buckets > max_log_buckets) return;
    const bool same_size = (memory_.read<std::uint8_t>(map + field::flags) & field::same_size_growth) != 0;
    read_buckets(memory_.pointer(map + field::buckets), 1U << log_buckets);
    read_buckets(memory_.pointer(map + field::old_buckets), (1U << log_buckets) / (same_size ? 1 : 2));
  }

  void read_buckets(Address first, std::uint64_t count) {
    constexpr std::uint64_t slots = go_runtime::old_map::slots;
    constexpr std::uint64_t link = slots + 2 * slots * string_size;
    for (std::uint64_t i = 0; first != 0 && i < count; ++i) {
      Address bucket = first + i * (link + 8);
      for (std::uint64_t seen = 0; bucket != 0 && seen < max_labels && memory_.defect().empty(); seen += slots) {
        for (std::uint64_t slot = 0; slot < slots; ++slot) {
          if (memory_.read<std::uint8_t>(bucket + slot) < go_runtime::old_map::least_full_tag) continue;
          add(bucket + slots + slot * string_size, bucket + slots + (slots + slot) * string_size);
        }
        bucket = memory_.pointer(bucket + link);
      }
    }
  }

  const RuntimeLayout& layout_;
  Memory& memory_;
  Labels labels_;
  std::uint64_t text_read_ = 0;
};

}  // namespace

void read_labels(const RuntimeLayout& layout, Memory& memory, std::span<const Address> sets, Snapshot& snapshot) {
  memory.begin_look();
  LabelReader reader(layout, memory);
  absl::flat_hash_map<Address, std::uint32_t> by_address;
  absl::flat_hash_map<Labels, std::uint32_t> by_content{{Labels{}, 0}};
  for (std::size_t i = 0; i < sets.size(); ++i) {
    if (sets[i] == 0) continue;
    const auto [known, added] = by_address.try_emplace(sets[i]);
    if (added) {
      const auto [set, distinct] = by_content.try_emplace(reader.read(sets[i]), snapshot.label_sets.size());
      if (distinct) snapshot.label_sets.push_back(set->first);
      known->second = set->second;
    }
    snapshot.goroutines[i].labels = known->second;
  }
}

}  // namespace chanwatch
