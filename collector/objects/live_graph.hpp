#pragma once

#include <span>
#include <vector>

#include "collector/objects/finalizers.hpp"
#include "collector/objects/stacks.hpp"
#include "collector/snapshot/timers.hpp"

namespace chanwatch::objects {

using ObjectId = std::uint32_t;
inline constexpr ObjectId no_object = UINT32_MAX;

// Lists of items, end to end.
template <typename Item>
struct Lists {
  std::span<const Item> operator[](std::size_t index) const {
    return {items.data() + starts[index], starts[index + 1] - starts[index]};
  }
  void end_list() { starts.push_back(items.size()); }

  BigVector<Item> items;
  std::vector<std::uint32_t> starts{0};
};

// A word of the pointer-free memory that was read after the pause.
struct PlainWord {
  Address place;
  std::uint64_t word = 0;
};

// Every live object, and every pointer between them.
class LiveGraph {
 public:
  struct Object {
    Address address;
    Words words;             // Those that were copied, from its first aligned address.
    std::uint32_t size = 0;  // 0 for a frame that counts whole.
    ObjectGraph::Kind kind = ObjectGraph::Kind::Heap;
    bool pointer_free = false;
    bool blanked = false;  // Some of the copy is not what the target has.

    bool is_frame() const { return size == 0; }
    std::uint32_t first_offset() const { return -address.value() % 8; }
  };
  struct Place {
    ObjectId object = no_object;
    std::uint32_t offset = 0;
  };
  struct Link {
    std::uint32_t offset = 0;
    Place to;
  };
  struct Held {
    ListId list = 0;
    Place place;
  };
  // All of it outlives the graph. The copy has been walked.
  struct Input {
    const HeapCopy& copy;
    const Snapshot& snapshot;
    const Stacks& stacks;
    const Timers& timers;
    std::span<const ProgramVariable> variables;  // By address.
    std::span<const PlainWord> plain;            // By place.
  };

  // It is of no use unless `room` is still ok.
  LiveGraph(const Input& input, Functions& functions, Room& room);

  Pc code_of(const Object& object) const;
  Contents::Word known_word(const Object& object, std::uint64_t index) const;
  bool may_have_header(const Object& object) const;  // The allocator's, which is the object's type.

  const Input in;
  BigVector<Object> objects;                  // The variables come first.
  std::vector<const ProgramVariable*> names;  // By variable. Null for what lies between the named ones.
  Lists<Link> links;                          // By object, in order of offset.
  Lists<Held> held;                           // By goroutine. The runtime's own have theirs in `lent`.
  Lists<Place> waits;                         // By goroutine.
  std::vector<Place> timers, in_hand, lent;

 private:
  void add_variables();
  void add_variable(LinkedRange range, const ProgramVariable* name, bool pointer_free);
  void add_processors();
  void add_roots(const Finalizers& finalizers);
  void add_goroutines(Finalizers& finalizers);
  void scan(ObjectId id);
  void mark_blanked();
  ObjectId add_slot(const HeapImage::Slot& slot);
  template <typename Found>
  void resolve(std::uint64_t word, Found found);
  void add_to(std::vector<Place>& list, std::uint64_t word);
  std::span<const PlainWord> plain_words_of(const Object& object) const;
  std::optional<std::uint8_t> variable_byte(Address address) const;

  Functions& functions_;
  Room& room_;
  bool headers_;
  AddressRange variables_;            // Around all of them.
  std::vector<RootPart> sections_;    // The parts of the roots that are variables.
  BigVector<std::uint32_t> numbers_;  // By slot of the heap: its object counted from 1, or 0.
};

}  // namespace chanwatch::objects
