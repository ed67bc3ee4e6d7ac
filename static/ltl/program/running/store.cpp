#include "static/ltl/program/running/store.hpp"

#include <algorithm>

namespace chanwatch::data {

void sort_uniquely(std::vector<ObjectId>& objects) {
  std::ranges::sort(objects);
  objects.erase(std::unique(objects.begin(), objects.end()), objects.end());
}

void Store::add_held(Word reference, std::vector<ObjectId>& holds) const {
  if (reference < 0) {
    holds.insert(holds.end(), box(reference).holds.begin(), box(reference).holds.end());
  } else if (!is_global(object_of(reference))) {
    holds.push_back(object_of(reference));
  }
}

Word Store::make_box(Box::Tag tag, Word subject, std::span<const Word> words, std::span<const Cell> cells,
                     bool is_comparable, bool has_empty_pointer) {
  std::vector<Word> key(2 + words.size());
  key[0] = static_cast<Word>(tag);
  key[1] = subject;
  std::ranges::copy(words, key.begin() + 2);
  const auto complete = [&](Box& made) {
    made.is_comparable = is_comparable && tag != Box::Tag::Opaque;
    made.has_empty_pointer = has_empty_pointer;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (is_reference(cells[i])) {
        add_held(words[i], made.holds);
        made.is_comparable &= words[i] >= 0 || box(words[i]).is_comparable;
        made.has_empty_pointer |= words[i] < 0 && box(words[i]).has_empty_pointer;
      }
    }
    sort_uniquely(made.holds);
    return made.holds.capacity() * sizeof(ObjectId);
  };
  return -boxes.intern(key, complete).id;
}

Word Store::make_string(std::string_view text) {
  if (std::ssize(text) > most_cells) {
    throw Unsupported{"a string has more than " + std::to_string(most_cells) + " bytes"};
  }
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  return text.empty() ? 0 : make_box(Box::Tag::String, 0, std::vector<Word>(bytes, bytes + text.size()), {});
}

std::string Store::text_of(Word string) const {
  if (string == 0) {
    return {};
  }
  if (box(string).tag() != Box::Tag::String) {
    throw Unsupported{"the content of a formatted string is not modelled"};
  }
  return {box(string).words().begin(), box(string).words().end()};
}

const Layout& Store::layout_of(const std::vector<Word>& key) {
  return layouts.intern(key, [&](Layout& layout) {
    layout.end = 1;  // A state begins with its layout's id.
    const auto add = [&](ObjectId id, std::uint32_t kind_id, Word extent) {
      const auto count = static_cast<std::uint32_t>(extent);
      const ObjectKind& kind = code_.kinds[kind_id];
      Layout::Object object{id, kind_id, count, layout.end, static_cast<std::uint32_t>(extent >> 32)};
      object.is_watched = kind.is_watched;
      object.first_reference = layout.references.size();
      layout.end += kind.is_channel ? channel_header : 0;
      for (std::size_t i = 0; i < count * kind.cells.size(); ++i, ++layout.end) {
        if (is_reference(kind.cells[i % kind.cells.size()])) {
          layout.references.push_back(layout.end);
        }
      }
      object.end_reference = layout.references.size();
      object.size = layout.end - object.at;
      layout.objects.push_back(object);
    };
    for (const std::uint32_t kind : code_.globals) {
      add(++layout.globals, kind, 1);
    }
    layout.global_references = layout.references.size();
    for (std::size_t i = 0; i < key.size(); i += 3) {
      const auto id = static_cast<ObjectId>(key[i]);
      layout.pools.resize((id >> index_bits) + 1, layout.indexes.size());
      layout.indexes.resize(layout.pools.back() + (id & ((1 << index_bits) - 1)), Layout::absent);
      layout.indexes.push_back(layout.objects.size());
      add(id, key[i + 1], key[i + 2]);
    }
    return layout.objects.capacity() * sizeof(Layout::Object) +
           (layout.references.capacity() + layout.indexes.capacity()) * sizeof(std::uint32_t);
  });
}

}  // namespace chanwatch::data
