#include "collector/objects/live_graph.hpp"

#include <array>

namespace chanwatch::objects {
namespace {

constexpr std::size_t max_live_objects = 4'000'000;
constexpr std::size_t max_links = 16'000'000;
// With what the later stages keep for each.
constexpr std::uint64_t bytes_for_an_object = 80;
constexpr std::uint64_t bytes_for_a_link = 36;

constexpr std::uint64_t largest_without_header = 512;
constexpr std::uint64_t tiny_block = 16;  // Go packs smaller pointer-free objects into these.

}  // namespace

LiveGraph::LiveGraph(const Input& input, Functions& functions, Room& room)
    : in(input), functions_(functions), room_(room), headers_(in.copy.target.binary().build().go_minor >= 22) {
  if (!room_.take(sizeof(std::uint32_t) * in.copy.image.objects())) return;
  numbers_.resize(in.copy.image.objects());
  // Pages cost nothing until they are used, and moving them does.
  objects.reserve(std::min<std::size_t>(max_live_objects, numbers_.size() + in.stacks.objects().size()) + 1);
  links.items.reserve(std::min<std::size_t>(max_links, in.copy.image.copied_bytes() / 8) + 1);
  add_variables();
  for (const StackObject& object : in.stacks.objects()) {
    const auto size = static_cast<std::uint32_t>(object.whole ? 0 : object.words.size_bytes());
    objects.push_back({object.address, object.words, size, ObjectGraph::Kind::Stack});
  }
  add_processors();
  Finalizers finalizers(in.copy);
  add_goroutines(finalizers);
  add_roots(finalizers);
  for (ObjectId id = 0; id < objects.size() && room_.ok(); ++id) scan(id);
  mark_blanked();
}

void LiveGraph::add_variables() {
  std::ranges::copy_if(in.copy.parts, std::back_inserter(sections_),
                       [](const RootPart& part) { return part.kind == RootPart::Kind::Variables; });
  const ModuleData& module = in.copy.target.binary().module();
  std::array<std::pair<LinkedRange, bool>, 4> sections{
      {{module.data, false}, {module.bss, false}, {module.noptrdata, true}, {module.noptrbss, true}}};
  std::ranges::sort(sections, {}, [](const auto& section) { return section.first.begin; });
  std::uint64_t done = 0;
  for (const auto& [range, pointer_free] : sections) {
    if (range.begin == range.end) continue;
    if (!room_.require(done <= range.begin && range.begin < range.end && range.size() <= UINT32_MAX)) return;
    done = range.begin;
    for (const ProgramVariable& variable : in.variables) {
      if (variable.address < done || variable.address >= range.end || variable.size == 0 ||
          variable.size > range.end - variable.address)
        continue;
      add_variable({done, variable.address}, nullptr, pointer_free);
      done = variable.address + variable.size;
      add_variable({variable.address, done}, &variable, pointer_free);
    }
    add_variable({done, range.end}, nullptr, pointer_free);
    done = range.end;
  }
  if (!objects.empty()) variables_ = {objects.front().address, objects.back().address + objects.back().size};

  // The copy went by the target's own bounds. A word outside the binary's would be in no object.
  for (const RootPart& part : sections_) {
    const std::uint64_t begin = in.copy.target.link_time(part.from);
    room_.require(std::ranges::any_of(sections, [&](const auto& section) {
      return section.first.contains(begin) && 8 * (part.end - part.begin) <= section.first.end - begin;
    }));
  }
}

void LiveGraph::add_variable(LinkedRange range, const ProgramVariable* name, bool pointer_free) {
  if (range.size() == 0) return;
  Object object{in.copy.target.loaded(range.begin),
                {},
                static_cast<std::uint32_t>(range.size()),
                ObjectGraph::Kind::Variable,
                pointer_free};
  const Address first = object.address + object.first_offset();
  for (const RootPart& part : sections_) {
    const Words words = in.copy.words_of(part);
    if (first - part.from >= words.size_bytes()) continue;
    const Words rest = words.subspan((first - part.from) / 8);
    object.words = rest.first(std::min<std::uint64_t>(rest.size(), (range.size() + 7 - object.first_offset()) / 8));
  }
  objects.push_back(object);
  names.push_back(name);
}

ObjectId LiveGraph::add_slot(const HeapImage::Slot& slot) {
  room_.require(slot.size <= UINT32_MAX);
  objects.push_back(
      {slot.start, slot.words, static_cast<std::uint32_t>(slot.size), ObjectGraph::Kind::Heap, slot.plain});
  numbers_[slot.id] = objects.size();
  return objects.size() - 1;
}

// Whatever it finds is live from then on.
template <typename Found>
void LiveGraph::resolve(std::uint64_t word, Found found) {
  const Address address(word);
  if (const auto slot = in.copy.image.slot_at(address)) {
    const std::uint32_t number = numbers_[slot->id];
    return found(Place{number != 0 ? number - 1 : add_slot(*slot), static_cast<std::uint32_t>(address - slot->start)});
  }
  if (variables_.contains(address)) {
    const auto variables = std::span(objects).first(names.size());
    const ObjectId id = std::ranges::upper_bound(variables, address, {}, &Object::address) - variables.begin() - 1;
    const std::uint64_t offset = address - objects[id].address;
    if (offset < objects[id].size) return found(Place{id, static_cast<std::uint32_t>(offset)});
  }
  functions_.note_pointer(word);
  in.stacks.find(address, [&](std::uint32_t index) {
    const auto id = static_cast<ObjectId>(names.size() + index);
    found(Place{id, static_cast<std::uint32_t>(objects[id].is_frame() ? 0 : address - objects[id].address)});
  });
}

void LiveGraph::add_to(std::vector<Place>& list, std::uint64_t word) {
  resolve(word, [&](Place place) {
    if (room_.take(sizeof place)) list.push_back(place);
  });
}

// Of what a processor leads to, the program gets only the arguments of timers. These come first, to have no words.
void LiveGraph::add_processors() {
  for (const RootPart& part : in.copy.parts) {
    if (part.kind != RootPart::Kind::Processor) continue;
    auto slot = in.copy.image.slot_at(Address(in.copy.roots[part.begin]));
    if (!slot || numbers_[slot->id] != 0) continue;
    slot->words = {};
    add_slot(*slot);
  }
}

void LiveGraph::add_roots(const Finalizers& finalizers) {
  for (const RootPart& part : in.copy.parts) {
    for (std::size_t index = part.begin; index < part.end; ++index) {
      const std::uint64_t word = in.copy.roots[index];
      functions_.note_word(word);
      if (part.kind == RootPart::Kind::InHand) add_to(in_hand, word);
      if (part.kind == RootPart::Kind::Lent && !finalizers.is_put_off(index)) add_to(lent, word);
    }
  }
  std::vector<Address> arguments(in.timers.arguments.begin(), in.timers.arguments.end());
  std::ranges::sort(arguments);
  for (const Address argument : arguments) add_to(timers, argument.value());
}

void LiveGraph::add_goroutines(Finalizers& finalizers) {
  std::vector<Words> registers(in.snapshot.goroutines.size());
  for (const RootPart& part : in.copy.parts) {
    if (part.kind == RootPart::Kind::Registers) registers[part.goroutine] = in.copy.words_of(part);
  }
  for (std::size_t index = 0; index < in.snapshot.goroutines.size() && room_.ok(); ++index) {
    const Goroutine& goroutine = in.snapshot.goroutines[index];
    const std::vector<ListId>& whole = in.stacks.whole_frames(index);
    // It may have taken another's timer off a heap, to put it back elsewhere.
    const bool moves_timers = in.timers.locked && in.copy.goroutines[index].on_thread;
    const auto hold = [&](ListId list, std::uint64_t word) {
      if (word < system_page_size) return;
      if (goroutine.system) return add_to(lent, word);
      if (moves_timers && std::ranges::binary_search(whole, list)) add_to(in_hand, word);
      resolve(word, [&](Place place) {
        if (room_.take(sizeof(Held))) held.items.push_back({list, place});
      });
    };
    in.stacks.for_each_held(index, hold);
    if (!goroutine.system && !goroutine.objects.empty() && whole.empty()) {
      in.stacks.for_each_pointer(index, [&](std::uint64_t word) {
        for (const std::uint64_t given : finalizers.put_off(Address(word))) hold(finalized_list, given);
      });
    }
    for (const std::uint64_t word : registers[index]) {
      for (const ListId list : whole) hold(list, word);
      if (whole.empty()) hold(other_list, word);
    }
    room_.require(held.items.size() <= max_links);
    held.end_list();
    for (const WaitedObject& object : goroutine.objects) {
      Place waited;
      resolve(object.address.value(), [&](Place place) { waited = place; });
      waits.items.push_back(waited);
      if (goroutine.system) add_to(lent, object.address.value());
    }
    waits.end_list();
  }
}

void LiveGraph::scan(ObjectId id) {
  constexpr std::size_t lead = 8;
  if (id + lead < objects.size()) __builtin_prefetch(objects[id + lead].words.data());
  const Object object = objects[id];  // A copy, since scanning it adds objects.
  const Address module = in.copy.target.loaded(in.copy.target.binary().module().address);
  const auto link = [&](std::uint32_t offset, std::uint64_t word) {
    if (word < system_page_size) return;
    // The bounds of the module's sections point at whichever variables come first.
    if (object.kind == ObjectGraph::Kind::Variable && object.address + offset - module < ModuleData::bytes_read) return;
    resolve(word, [&](Place place) {
      // Stacks move, so only the runtime's records point into one from outside, and those are in the goroutines' lists.
      const bool on_stack = place.object - names.size() < in.stacks.objects().size();
      if (on_stack && object.kind != ObjectGraph::Kind::Stack) return;
      if (room_.require(links.items.size() < max_links) && room_.take(bytes_for_a_link))
        links.items.push_back({offset, place});
    });
  };
  for (std::uint32_t offset = object.first_offset(); const std::uint64_t word : object.words) {
    link(offset, word);
    offset += 8;
  }
  for (const PlainWord& plain : plain_words_of(object)) {
    link(plain.place - object.address, plain.word);
    if (object.kind == ObjectGraph::Kind::Variable || plain.place == object.address) functions_.note_word(plain.word);
  }
  if (object.kind == ObjectGraph::Kind::Heap && !object.words.empty()) {
    functions_.note_word(object.words[0]);
    if (may_have_header(object) || (object.pointer_free && object.size == tiny_block))
      functions_.note_word(object.words[1]);
  }
  links.end_list();
  room_.take(bytes_for_an_object);
  room_.require(objects.size() <= max_live_objects);
}

void LiveGraph::mark_blanked() {
  const auto mark = [&](Address address) {
    const auto slot = in.copy.image.slot_at(address);
    if (slot && numbers_[slot->id] != 0) objects[numbers_[slot->id] - 1].blanked = true;
  };
  for (std::size_t index = 0; index < in.copy.goroutines.size(); ++index) {
    mark(in.copy.goroutines[index].g);
    std::ranges::for_each(in.copy.goroutines.sudogs(index), mark);
  }
  std::ranges::for_each(in.copy.goroutines.others(), mark);
  for (const AddressRange range : in.copy.leftovers) mark(range.begin);
}

std::span<const PlainWord> LiveGraph::plain_words_of(const Object& object) const {
  if (object.words.size_bytes() >= object.size) return {};
  return {std::ranges::lower_bound(in.plain, object.address, {}, &PlainWord::place),
          std::ranges::lower_bound(in.plain, object.address + object.size, {}, &PlainWord::place)};
}

bool LiveGraph::may_have_header(const Object& object) const {
  return headers_ && object.kind == ObjectGraph::Kind::Heap && !object.pointer_free &&
         object.size > largest_without_header;
}

Pc LiveGraph::code_of(const Object& object) const {
  if (object.size < 8 || object.first_offset() != 0) return {};
  if (object.words.empty()) {
    const std::span<const PlainWord> plain = plain_words_of(object);
    return !plain.empty() && plain.front().place == object.address ? functions_.entry(plain.front().word) : Pc();
  }
  const Pc first = functions_.entry(object.words[0]);
  return first == 0 && may_have_header(object) ? functions_.entry(object.words[1]) : first;
}

std::optional<std::uint8_t> LiveGraph::variable_byte(Address address) const {
  if (std::ranges::any_of(in.copy.blanked, [&](AddressRange range) { return range.contains(address); }))
    return std::nullopt;
  for (const RootPart& part : sections_) {
    const std::span<const std::byte> copied = std::as_bytes(in.copy.words_of(part));
    if (address - part.from < copied.size()) return static_cast<std::uint8_t>(copied[address - part.from]);
  }
  return std::nullopt;
}

Contents::Word LiveGraph::known_word(const Object& object, std::uint64_t index) const {
  if (object.kind == ObjectGraph::Kind::Heap && !object.blanked && index < object.words.size()) {
    return {object.words[index], UINT64_MAX};
  }
  // A variable may begin and end anywhere in a word.
  Contents::Word word;
  for (std::uint64_t at = 0; object.kind == ObjectGraph::Kind::Variable && at < 8 && 8 * index + at < object.size;
       ++at) {
    if (const auto byte = variable_byte(object.address + 8 * index + at)) {
      word.value |= std::uint64_t{*byte} << 8 * at;
      word.known |= std::uint64_t{0xff} << 8 * at;
    }
  }
  return word;
}

}  // namespace chanwatch::objects
