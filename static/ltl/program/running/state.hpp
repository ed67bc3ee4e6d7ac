#pragma once

#include "static/ltl/program/running/store.hpp"

namespace chanwatch::data {

using Bytes = std::span<const std::uint8_t>;

// A state is a row of words: its layout, its memory, and a Local for each goroutine. Packed, each word is a varint.
// A successor is made by changing the open state in place, and packed by patching the bytes that it came from.
class State {
 public:
  explicit State(Store& store);

  void open(Bytes packed);
  void open(std::span<const Word> words);
  void revert();                                   // To what was opened.
  std::size_t pack_into(std::uint8_t* out) const;  // It needs `room()`. Returns the size.
  std::size_t room() const { return (words_.size() + 1) * longest_varint; }
  Bytes pack();  // Valid until the next call.

  const std::vector<Word>& words() const { return words_; }
  const Layout& layout() const { return *layout_; }
  std::uint32_t locate(Word pointer) const { return (*layout_)[object_of(pointer)].at + offset_of(pointer); }
  Word operator[](std::uint32_t at) const { return words_[at]; }
  void set(std::uint32_t at, Word value) {
    if (words_[at] != value) {
      words_[at] = value;
      changed_.push_back(at);
    }
  }

  // Goroutines have slots, of which any but the last may be free.
  std::uint32_t slots() const { return words_.size() - layout_->end; }
  const Local* goroutine(std::uint32_t slot) const {
    const Word word = words_[layout_->end + slot];
    return word == 0 ? nullptr : &store_.locals[word - local_bias];
  }
  void set_goroutine(std::uint32_t slot, const Local* local) {
    if (local != nullptr && slot < slots()) {
      set(layout_->end + slot, local->id + local_bias);
    } else {
      start_or_end(slot, local);
    }
  }
  std::uint32_t free_slot() const;

  Word allocate(std::uint32_t slot, std::uint32_t kind, Word extent);
  void resize(ObjectId object, Word count, Word spare);  // It only grows.
  void collect_garbage();
  bool is_private(ObjectId object, std::uint32_t slot);  // Whether no global and no other goroutine leads to it.
  // Whether anything refers to it but this goroutine and the word at this address.
  bool has_other_reference(ObjectId object, std::uint32_t slot, Word address) const;

 private:
  static constexpr std::size_t longest_varint = 10;
  static constexpr Word local_bias = 63;  // Ids of one byte would mix with longer ones, which cannot be patched in.

  void start_or_end(std::uint32_t slot, const Local* local);
  bool mark(std::uint32_t without_slot, ObjectId wanted);

  Store& store_;
  const Layout* layout_;
  std::vector<Word> words_;
  std::vector<std::uint32_t> changed_;
  bool is_reshaped_ = true;

  std::vector<Word> opened_words_;
  Bytes opened_bytes_;
  std::vector<std::uint32_t> starts_;  // Of each opened word's bytes.
  std::vector<std::uint8_t> packed_;

  std::vector<std::uint64_t> marks_;  // By object: the last `epoch_` in which it was reached.
  std::uint64_t epoch_ = 0;
  std::vector<std::uint32_t> to_scan_;
  std::vector<Word> key_;
};

}  // namespace chanwatch::data
