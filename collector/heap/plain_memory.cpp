#include "collector/heap/plain_memory.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

constexpr std::uint64_t piece_words = 1 << 15;
constexpr std::uint64_t bytes_for_an_address = 64;  // At worst, each is the only one in its object.

void keep(HeapCopy& copy, Address place, std::uint64_t word) {
  if (!copy.allowance.take(bytes_for_an_address)) return;
  if (!copy.image.add_word(place, word)) copy.roots.push_back(word);
}

}  // namespace

void scan_plain_memory(HeapCopy& copy, const PlainReader& also) {
  std::vector<std::uint64_t> room(copy.uncopied.empty() ? 0 : piece_words);
  for (const AddressRange range : copy.uncopied) {
    for (Address from = range.begin; from + 8 <= range.end && copy.allowance.defect().empty();
         from += 8 * piece_words) {
      const auto words = std::span(room).first(std::min(piece_words, (range.end - from) / 8));
      if (!copy.target.read(from, std::as_writable_bytes(words))) return copy.allowance.fail(unreadable_heap);
      if (also) also(from, words);
      for (std::size_t index = 0; index < words.size(); ++index) {
        copy.image.find(Address(words[index]),
                        [&](const HeapImage::Object&) { keep(copy, from + 8 * index, words[index]); });
      }
    }
  }
}

}  // namespace chanwatch
