#include "static/ltl/program/running/state.hpp"

#include <algorithm>
#include <cstring>

namespace chanwatch::data {
namespace {

constexpr std::uint32_t no_slot = ~std::uint32_t{0};

std::uint64_t zigzag(Word word) {
  return static_cast<std::uint64_t>(word) << 1 ^ static_cast<std::uint64_t>(word >> 63);
}

std::uint8_t* put(std::uint8_t* out, Word word) {
  std::uint64_t rest = zigzag(word);
  for (; rest >= 0x80; rest >>= 7) {
    *out++ = rest | 0x80;
  }
  *out = rest;
  return out + 1;
}

}  // namespace

State::State(Store& store) : store_(store), layout_(&store.layout_of({})), words_(layout_->end) {
  words_[0] = layout_->id;
}

void State::open(Bytes packed) {
  if (starts_.size() <= packed.size()) {
    starts_.resize(2 * packed.size());
  }
  opened_words_.resize(packed.size());
  Word* words = opened_words_.data();
  std::uint32_t* starts = starts_.data();
  std::size_t count = 0;
  for (std::size_t at = 0; at < packed.size(); ++count) {
    starts[count] = at;
    std::uint64_t value = packed[at++];
    if (value >= 0x80) {
      value &= 0x7f;
      int shift = 7;
      do {
        value |= std::uint64_t{packed[at] & 0x7fU} << shift;
        shift += 7;
      } while (packed[at++] >= 0x80);
    }
    words[count] = static_cast<Word>(value >> 1 ^ (0 - (value & 1)));
  }
  starts[count] = packed.size();
  opened_words_.resize(count);
  opened_bytes_ = packed;
  is_reshaped_ = true;
  revert();
}

void State::open(std::span<const Word> words) {
  opened_words_.assign(words.begin(), words.end());
  opened_bytes_ = {};
  is_reshaped_ = true;
  revert();
}

void State::revert() {
  if (std::exchange(is_reshaped_, false)) {
    words_ = opened_words_;
    layout_ = &store_.layouts[words_[0]];
  } else {
    for (const std::uint32_t at : changed_) {
      words_[at] = opened_words_[at];
    }
  }
  changed_.clear();
}

std::size_t State::pack_into(std::uint8_t* out) const {
  if (!is_reshaped_ && !opened_bytes_.empty()) {
    std::memcpy(out, opened_bytes_.data(), opened_bytes_.size());
    bool fits = true;
    for (const std::uint32_t at : changed_) {
      fits &= put(out + starts_[at], words_[at]) == out + starts_[at + 1];
    }
    if (fits) {
      return opened_bytes_.size();
    }
  }
  std::uint8_t* end = out;
  for (const Word word : words_) {
    end = put(end, word);
  }
  return end - out;
}

Bytes State::pack() {
  packed_.resize(std::max(packed_.size(), room()));
  return {packed_.data(), pack_into(packed_.data())};
}

void State::start_or_end(std::uint32_t slot, const Local* local) {
  is_reshaped_ = true;
  words_.resize(std::max<std::size_t>(words_.size(), layout_->end + slot + 1));
  words_[layout_->end + slot] = local == nullptr ? 0 : local->id + local_bias;
  while (slots() > 0 && words_.back() == 0) {
    words_.pop_back();
  }
}

std::uint32_t State::free_slot() const {
  std::uint32_t slot = 0;
  while (slot < slots() && words_[layout_->end + slot] != 0) {
    ++slot;
  }
  return slot;
}

Word State::allocate(std::uint32_t slot, std::uint32_t kind, Word extent) {
  ObjectId id = (slot + 1) << index_bits;
  key_ = layout_->key;
  std::size_t place = 0;
  for (; place < key_.size() && key_[place] <= id; place += 3) {
    id += key_[place] == id ? 1 : 0;
  }
  key_.insert(key_.begin() + place, {id, kind, extent});
  layout_ = &store_.layout_of(key_);
  words_.insert(words_.begin() + (*layout_)[id].at, (*layout_)[id].size, 0);
  words_[0] = layout_->id;
  is_reshaped_ = true;
  return pointer_to(id);
}

void State::resize(ObjectId object, Word count, Word spare) {
  const Layout::Object& before = (*layout_)[object];
  key_ = layout_->key;
  key_[3 * std::size_t{layout_->index_of(object) - layout_->globals} + 2] = Layout::extent_of(count, spare);
  layout_ = &store_.layout_of(key_);
  words_.insert(words_.begin() + before.at + before.size, (*layout_)[object].size - before.size, 0);
  words_[0] = layout_->id;
  is_reshaped_ = true;
}

bool State::has_other_reference(ObjectId object, std::uint32_t slot, Word address) const {
  for (std::uint32_t other = 0; other < slots(); ++other) {
    if (other != slot && goroutine(other) != nullptr && std::ranges::binary_search(goroutine(other)->holds, object)) {
      return true;
    }
  }
  const std::uint32_t disregarded = address == 0 ? 0 : locate(address);
  return std::ranges::any_of(layout_->references, [&](std::uint32_t at) {
    return at != disregarded && (words_[at] < 0 ? std::ranges::binary_search(store_.box(words_[at]).holds, object)
                                                : object_of(words_[at]) == object);
  });
}

// Marks what the globals and the goroutines lead to. It stops, and returns true, at `wanted` or once all is marked.
bool State::mark(std::uint32_t without_slot, ObjectId wanted) {
  const Layout& layout = *layout_;
  if (marks_.size() < layout.objects.size()) {
    marks_.resize(layout.objects.size());
  }
  ++epoch_;
  to_scan_.clear();
  std::size_t unmarked = layout.objects.size() - layout.globals;
  const auto reach = [&](ObjectId object) {
    if (const std::uint32_t index = layout.index_of(object); std::exchange(marks_[index], epoch_) != epoch_) {
      unmarked = object == wanted || unmarked == 0 ? 0 : unmarked - 1;
      if (layout.objects[index].first_reference != layout.objects[index].end_reference) {
        to_scan_.push_back(index);
      }
    }
  };
  const auto scan = [&](std::uint32_t first, std::uint32_t end) {
    for (std::uint32_t i = first; i < end && unmarked != 0; ++i) {
      if (const Word reference = words_[layout.references[i]]; reference < 0) {
        for (const ObjectId object : store_.box(reference).holds) {
          reach(object);
        }
      } else if (!is_global(object_of(reference))) {
        reach(object_of(reference));
      }
    }
  };
  scan(0, layout.global_references);
  for (std::uint32_t slot = 0; slot < slots() && unmarked != 0; ++slot) {
    if (const Local* local = goroutine(slot); local != nullptr && slot != without_slot) {
      for (const ObjectId object : local->holds) {
        reach(object);
      }
    }
  }
  while (unmarked != 0 && !to_scan_.empty()) {
    const Layout::Object& object = layout.objects[to_scan_.back()];
    to_scan_.pop_back();
    scan(object.first_reference, object.end_reference);
  }
  return unmarked == 0;
}

bool State::is_private(ObjectId object, std::uint32_t slot) { return !is_global(object) && !mark(slot, object); }

void State::collect_garbage() {
  if (mark(no_slot, 0)) {
    return;
  }
  key_.clear();
  auto kept = words_.begin() + layout_->objects[layout_->globals].at;
  for (std::size_t index = layout_->globals; index < layout_->objects.size(); ++index) {
    if (const Layout::Object& object = layout_->objects[index]; marks_[index] == epoch_) {
      key_.insert(key_.end(), {object.id, object.kind, object.extent()});
      std::memmove(std::to_address(kept), words_.data() + object.at, object.size * sizeof(Word));
      kept += object.size;
    }
  }
  words_.erase(kept, words_.begin() + layout_->end);
  layout_ = &store_.layout_of(key_);
  words_[0] = layout_->id;
  is_reshaped_ = true;
}

}  // namespace chanwatch::data
