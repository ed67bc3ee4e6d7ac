#pragma once

#include <span>
#include <string_view>

#include "static/ltl/program/code.hpp"
#include "static/ltl/program/running/pool.hpp"

// The parts of states that recur, each stored once.
namespace chanwatch::data {

// A value that never changes, and that a word refers to by its negated id.
struct Box {
  enum class Tag : std::uint8_t {
    String,     // A word for each byte.
    Closure,    // subject: the routine. The words are its captures, or for a go or a defer its arguments too.
    Interface,  // subject: the type.
    Opaque,
    Deferred,  // A closure, and the rest of the list.
    Panic,     // subject: whether it is a Goexit. The value, the complaint and the site.
  };

  Tag tag() const { return static_cast<Tag>(key[0]); }
  Word subject() const { return key[1]; }
  std::span<const Word> words() const { return std::span(key).subspan(2); }

  Word id = 0;
  std::vector<Word> key;
  std::vector<ObjectId> holds;  // The objects that it refers to, other than globals. Sorted.
  bool is_comparable = true;
  bool has_empty_pointer = false;  // One to a value of no size, at any depth.
};

// All that is private to a goroutine, as it stands at a request.
struct Local {
  Op op = Op::Lost;
  bool is_parked = false;           // It waits already, so that a select with a default can meet it.
  bool can_tear = false;            // Its request can also be done part by part.
  bool may_race = false;            // Races has to look at it.
  bool keeps_array = false;         // Of a Reserve: it has another reference to the array.
  std::uint64_t overtakes = 0;      // Of a read: the classes of the writes that others may not have seen yet.
  const Instruction* at = nullptr;  // The request, unless the goroutine will never go on.
  std::span<const Word> operands;   // Of Exit and Lost: a string that says why.
  Footprint ahead;                  // Of the request and all that may follow it, in goroutines that it starts too.
  Footprint on_global;              // Of the request, if it is on a global.
  std::vector<ObjectId> holds;
  Site site;  // The innermost in the user's code.
  Word id = 0;
  std::vector<Word> key;  // Op, parked, the number of frames; for each its routine, pc and kept registers; operands.
};

// Which objects there are, and where their words lie in a state.
struct Layout {
  struct Object {
    ObjectId id = 0;
    std::uint32_t kind = 0;
    std::uint32_t count = 0;  // Of elements. For a channel that is its capacity.
    std::uint32_t at = 0;
    std::uint32_t spare = 0;  // How many more elements it may turn out to have.
    std::uint32_t size = 0;
    std::uint32_t first_reference = 0;  // Its part of `references`.
    std::uint32_t end_reference = 0;
    bool is_watched = false;

    Word extent() const { return extent_of(count, spare); }
  };
  static Word extent_of(Word count, Word spare) { return spare << 32 | count; }
  static constexpr std::uint32_t absent = ~std::uint32_t{0};

  std::uint32_t index_of(ObjectId object) const {
    return is_global(object) ? object - 1 : indexes[pools[object >> index_bits] + (object & ((1 << index_bits) - 1))];
  }
  const Object& operator[](ObjectId object) const { return objects[index_of(object)]; }

  Word id = 0;
  std::vector<Word> key;                  // The id, kind and extent of each object but the globals.
  std::vector<Object> objects;            // By id, and so globals first.
  std::vector<std::uint32_t> references;  // The words that may hold one.
  std::uint32_t globals = 0;
  std::uint32_t global_references = 0;
  std::uint32_t end = 0;  // Of the last object.
  std::vector<std::uint32_t> pools;
  std::vector<std::uint32_t> indexes;
};

class Store {
 public:
  explicit Store(const Code& code) : code_(code) {}

  const Box& box(Word reference) const { return boxes[-reference]; }
  Word make_box(Box::Tag tag, Word subject, std::span<const Word> words, std::span<const Cell> cells,
                bool is_comparable = true, bool has_empty_pointer = false);
  Word make_string(std::string_view text);
  std::string text_of(Word string) const;  // Throws Unsupported if it is opaque.

  // Adds the objects that a reference leads to.
  void add_held(Word reference, std::vector<ObjectId>& holds) const;

  const Layout& layout_of(const std::vector<Word>& key);

  std::size_t bytes() const { return boxes.bytes() + locals.bytes() + layouts.bytes(); }

  Pool<Box> boxes;
  Pool<Local> locals;
  Pool<Layout> layouts;

 private:
  const Code& code_;
};

void sort_uniquely(std::vector<ObjectId>& objects);

}  // namespace chanwatch::data
