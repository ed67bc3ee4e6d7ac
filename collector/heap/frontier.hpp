#pragma once

#include <algorithm>
#include <vector>

#include "collector/heap/image.hpp"

namespace chanwatch {

// Memory that is still to be scanned. A walk spends its time waiting for the processor's caches, so this works in
// batches, and asks for what each stage needs one stage ahead.
class Frontier {
 public:
  explicit Frontier(const HeapImage& image) : image_(image) {}

  bool empty() const { return stack_.empty() && fetched_.empty(); }

  void push(Words words) {
    if (!words.empty()) stack_.push_back(words);
  }

  // Scans a batch, and returns the object that each pointer in it leads to. `table` is what the caller will look them
  // up in, by id. The result lasts until the next call.
  template <typename Entry>
  std::span<const HeapImage::Object> advance(const Entry* table) {
    if (fetched_.empty()) fetch();
    scanning_.swap(fetched_);
    fetch();
    found_.clear();
    for (const Words piece : scanning_) {
      for (const std::uint64_t word : piece) {
        image_.find(Address(word), [&](const HeapImage::Object& object) {
          __builtin_prefetch(table + object.id);
          found_.push_back(object);
        });
      }
    }
    return found_;
  }

  // Gives up half of what is left, if that is much.
  std::vector<Words> share() {
    if (stack_.size() < 2 * batch) return {};
    std::vector<Words> half(stack_.end() - std::ssize(stack_) / 2, stack_.end());
    stack_.resize(stack_.size() - half.size());
    return half;
  }

 private:
  static constexpr std::size_t batch = 32;
  static constexpr std::size_t batch_words = 512;

  void fetch() {
    fetched_.clear();
    for (std::size_t room = batch_words; room > 0 && fetched_.size() < batch && !stack_.empty();) {
      const Words piece = stack_.back().first(std::min(stack_.back().size(), room));
      stack_.back() = stack_.back().subspan(piece.size());
      if (stack_.back().empty()) stack_.pop_back();
      __builtin_prefetch(&piece.front());
      __builtin_prefetch(&piece.back());
      fetched_.push_back(piece);
      room -= piece.size();
    }
  }

  const HeapImage& image_;
  std::vector<Words> stack_;
  std::vector<Words> fetched_;
  std::vector<Words> scanning_;
  std::vector<HeapImage::Object> found_;
};

}  // namespace chanwatch
