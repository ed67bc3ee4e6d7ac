#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "collector/binary/module_data.hpp"
#include "collector/process/target.hpp"

namespace chanwatch::objects {

// Which words of the target stand for functions. It lasts from look to look.
class Functions {
 public:
  explicit Functions(const Target& target);

  Pc entry(std::uint64_t word) const;  // 0 unless the word is a function's entry.

  // These collect the functions that exist as values.
  void begin_look() { noted_ = in_constants_; }
  void note_pointer(std::uint64_t word) { note(values_.find(word - bias_)); }  // It may point at a static func value.
  void note_word(std::uint64_t word) {  // It may also be the first word of a closure.
    note_pointer(word);
    note(entries_.find(word - bias_));
  }
  std::vector<Pc> noted() const;

  // The lines on which the functions start that the frame's compiled function inlines. Valid until the next call.
  const std::vector<std::uint32_t>& inlined_at(StackFrame frame);

 private:
  // From link-time addresses to indices of functions. Most words are nowhere near, and cost only a comparison.
  class Index {
   public:
    void add(std::uint64_t address, std::uint32_t function);
    const std::uint32_t* find(std::uint64_t address) const {
      if (address < least_ || address > greatest_) return nullptr;
      const auto found = functions_.find(address);
      return found == functions_.end() ? nullptr : &found->second;
    }

   private:
    std::uint64_t least_ = UINT64_MAX;
    std::uint64_t greatest_ = 0;
    absl::flat_hash_map<std::uint64_t, std::uint32_t> functions_;
  };

  void note(const std::uint32_t* function) {
    if (function != nullptr) noted_[*function] = true;
  }

  const GoBinary& binary_;
  std::uint64_t bias_;
  Index entries_;
  Index values_;                    // The words of read-only data that hold an entry.
  std::vector<bool> in_constants_;  // By function: read-only data points at such a word.
  std::vector<bool> noted_;
  absl::flat_hash_map<Pc, std::vector<std::uint32_t>> inlined_;  // By entry.
};

}  // namespace chanwatch::objects
