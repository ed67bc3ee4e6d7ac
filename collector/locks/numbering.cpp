#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "collector/binary/pclntab.hpp"
#include "collector/locks/flow.hpp"

namespace chanwatch::locks {
namespace {

using machine::Operation;

constexpr int most_passes = 16;
constexpr std::size_t most_slots = 256;
constexpr std::int32_t slot_mark = 1 << 30;  // Keeps a slot's offset apart from the numbers of registers.

// Which slots of a frame a callee may change. Offsets count from the return address.
class FrameLayout {
 public:
  FrameLayout(const Flow& flow, const GoBinary& binary) {
    absl::flat_hash_set<std::int64_t> single_bytes;
    std::vector<std::int64_t> taken;
    std::vector<std::int64_t> read;
    for (const Operation& each : flow.operations) {
      const auto offset = static_cast<std::int64_t>(each.first.offset);
      if (each.kind == End::Call) note_call(flow, binary, each);
      if (each.kind == End::Store && each.second.base == machine::frame_base) taken.push_back(each.second.offset);
      if (each.first.base != machine::frame_base) continue;
      if (each.kind == End::Copy || each.kind == End::Compute) taken.push_back(offset);
      if (each.kind == End::Load) read.push_back(offset);
      if ((each.kind == End::Load || each.kind == End::Store) && each.size == 1) single_bytes.insert(offset);
    }
    const std::vector<StackObject> objects =
        binary.pclntab().stack_objects(flow.function).value_or(std::vector<StackObject>());
    for (const std::int64_t offset : taken) {
      if (offset < outgoing_end_) continue;
      const auto object = std::ranges::find_if(objects, [&](StackObject each) { return each.contains(offset); });
      const bool is_byte = single_bytes.contains(offset);
      shared_.push_back(object != objects.end() ? *object : StackObject{offset, offset + (is_byte ? 1 : 8)});
      if (object == objects.end() && !is_byte) first_unbounded_ = std::min(first_unbounded_, offset);
    }
    for (const std::int64_t offset : read) lowest_local_ = std::min(lowest_local_, is_outgoing(offset) ? 0 : offset);
    for (const StackObject object : objects) lowest_local_ = std::min(lowest_local_, object.begin);
  }

  bool is_outgoing(std::int64_t offset) const { return offset < outgoing_end_; }

  const StackObject* shared_at(std::int64_t offset) const {
    const auto found = std::ranges::find_if(shared_, [&](StackObject each) { return each.contains(offset); });
    return found == shared_.end() ? nullptr : &*found;
  }

  // Nothing gives the size of a variable with no pointers.
  bool is_private(std::int64_t offset, Value value) const {
    return offset >= lowest_local_ && (!value.is_constant() || offset < first_unbounded_);
  }

 private:
  void note_call(const Flow& flow, const GoBinary& binary, const Operation& call) {
    const CompiledFunction* callee =
        call.first.base == machine::image_base ? binary.function_at(Pc(call.first.offset)) : nullptr;
    const std::int64_t arguments = callee == nullptr ? 0 : binary.pclntab().argument_bytes(*callee).value_or(0);
    // A panic's callee has no room set aside, as it does not return.
    if (flow.size != 0 && (callee == nullptr || meaning_of(callee->name) != CallMeaning::Panics)) {
      outgoing_end_ =
          std::max(outgoing_end_, std::min<std::int64_t>(arguments - static_cast<std::int64_t>(flow.size), 0));
    }
  }

  std::int64_t outgoing_end_ = INT64_MIN;
  std::int64_t lowest_local_ = 0;  // Below it lie the arguments of indirect calls, which are never read back.
  std::int64_t first_unbounded_ = INT64_MAX;
  std::vector<StackObject> shared_;  // Variables whose address is taken.
};

struct Registers {
  std::array<Value, machine::register_count> values;
  std::shared_ptr<const Slots> slots;  // Null until the block has been reached.

  bool operator==(const Registers& other) const {
    return values == other.values && (slots == other.slots || (slots && other.slots && *slots == *other.slots));
  }
};

class Numbering {
 public:
  Numbering(Flow& flow, const GoBinary& binary, Terms& terms)
      : flow_(flow),
        binary_(binary),
        terms_(terms),
        layout_(flow, binary),
        entries_(flow.blocks.size()),
        exits_(flow.blocks.size()) {
    flow.frame = terms.add({Term::Kind::Frame, 0, {flow.function.entry}});
    for (machine::Register name = 0; name <= machine::closure_register; ++name)
      start_.values[name] = terms.argument(name);
    start_.slots = std::make_shared<const Slots>();
  }

  bool settle() {
    std::vector<bool> is_due(flow_.blocks.size(), true);
    for (int pass = 0; pass < most_passes; ++pass) {
      bool goes_round = false;
      for (const BlockId id : flow_.in_order) {
        if (!is_due[id]) continue;
        is_due[id] = false;
        if (!visit(id)) continue;
        for (const BlockId next : flow_.blocks[id].next) {
          is_due[next] = true;
          goes_round = goes_round || flow_.blocks[next].order <= flow_.blocks[id].order;
        }
      }
      if (!goes_round) return true;
    }
    return false;
  }

 private:
  bool visit(BlockId id) {
    Block& block = flow_.blocks[id];
    now_ = join(id);
    if (now_ == entries_[id]) return false;
    entries_[id] = now_;
    block.entry_slots = now_.slots;
    own_slots_ = nullptr;
    for (std::uint32_t index = block.first; index <= block.last; ++index) step(index);
    end(block);
    if (now_ == exits_[id]) return false;
    exits_[id] = now_;
    return true;
  }

  Registers join(BlockId id) {
    Block& block = flow_.blocks[id];
    std::vector<const Registers*> ways;
    for (const BlockId each : block.previous) ways.push_back(&exits_[each]);
    if (id == 0) ways.push_back(&start_);
    const Registers& first = **std::ranges::find_if(ways, [](const Registers* way) { return way->slots != nullptr; });
    if (ways.size() == 1) return first;
    std::ranges::replace_if(ways, [](const Registers* way) { return way->slots == nullptr; }, &first);
    block.merges.clear();
    Registers joined = first;
    absl::InlinedVector<Value, 2> inputs(ways.size());
    for (machine::Register name = 0; name < machine::register_count; ++name) {
      std::ranges::transform(ways, inputs.begin(), [&](const Registers* way) { return way->values[name]; });
      joined.values[name] = merge(block, inputs, name);
    }
    if (std::ranges::all_of(ways, [&](const Registers* way) { return way->slots == first.slots; })) return joined;
    Slots slots;
    for (Slot slot : *first.slots) {
      std::ranges::transform(ways, inputs.begin(), [&](const Registers* way) {
        const Slot* theirs = slot_at(*way->slots, slot.place);
        return theirs != nullptr && theirs->size == slot.size ? theirs->value : Value{};
      });
      if (slot.place.term != flow_.frame.term && std::ranges::count(inputs, slot.value) < std::ssize(inputs)) continue;
      slot.value = merge(block, inputs, static_cast<std::int32_t>(slot.place.offset) ^ slot_mark);
      if (slot.value.term != unknown_term) slots.push_back(slot);
    }
    if (slots != *first.slots) joined.slots = std::make_shared<const Slots>(std::move(slots));
    return joined;
  }

  // Places whose values are the same distance apart on every way in share a term.
  Value merge(Block& block, const absl::InlinedVector<Value, 2>& inputs, std::int32_t index) {
    if (std::ranges::count(inputs, inputs[0]) == std::ssize(inputs)) return inputs[0];
    if (std::ranges::count(inputs, unknown_term, &Value::term) > 0) return {};
    for (const Block::Merge& known : block.merges) {
      const std::uint64_t distance = inputs[0].offset - known.inputs[0].offset;
      if (std::ranges::equal(inputs, known.inputs, [&](Value one, Value other) { return one == other + distance; })) {
        return {known.term, distance};
      }
    }
    const Value merged = terms_.add({Term::Kind::Merged, index, {flow_.function.entry, block.first}});
    block.merges.push_back({merged.term, inputs});
    return merged;
  }

  Value value_of(machine::Source source) const {
    return (source.base == machine::no_base      ? constant(0)
            : source.base == machine::frame_base ? flow_.frame
            : source.base == machine::image_base ? Value{image_term}
                                                 : now_.values[source.base]) +
           source.offset;
  }

  Slots& own_slots() {
    if (own_slots_ == nullptr) now_.slots = own_slots_ = std::make_shared<Slots>(*now_.slots);
    return *own_slots_;
  }

  void store(Value place, std::uint8_t size, Value value) {
    if (place.term != flow_.frame.term && terms_[place.term].kind != Term::Kind::Result) return;
    Slots& slots = own_slots();
    std::erase_if(slots, [&](const Slot& slot) {
      return slot.place.term == place.term &&
             (slot.place.offset - place.offset < size || place.offset - slot.place.offset < slot.size);
    });
    if (value.term != unknown_term && slots.size() < most_slots) {
      slots.insert(std::ranges::lower_bound(slots, place, {}, &Slot::place), {place, size, value});
    }
  }

  Value load(Value place, std::uint8_t size, Origin origin) {
    if (const Slot* slot = slot_at(*now_.slots, place); slot != nullptr && slot->size >= size) {
      return terms_.compute(Operator::Truncate, size, slot->value);
    }
    const bool is_in_frame = place.term == flow_.frame.term;
    const auto offset = static_cast<std::int64_t>(place.offset);
    if (is_in_frame && layout_.is_outgoing(offset)) return {};
    const Value loaded = terms_.load(place, size, origin);
    if (is_in_frame && layout_.shared_at(offset) == nullptr) store(place, size, loaded);
    return loaded;
  }

  void step(std::uint32_t index) {
    const Operation& at = flow_.operations[index];
    const Origin origin{flow_.function.entry, index};
    if (at.kind > End::Spoil) return;
    if (at.kind >= End::Store) {
      const Value stored = at.kind == End::Store ? value_of(at.second) : Value{};
      return store(value_of(at.first), at.size, terms_.compute(Operator::Truncate, at.size, stored));
    }
    Value& result = now_.values[at.to];
    result = at.kind == End::Copy      ? value_of(at.first)
             : at.kind == End::Compute ? terms_.compute(at.op, at.size, value_of(at.first), value_of(at.second))
             : at.kind == End::Load    ? load(value_of(at.first), at.size, origin)
                                       : Value{};
    // A value that cannot be described can still be recognised.
    if (result.term == unknown_term && at.to <= machine::lock_register)
      result = terms_.add({Term::Kind::Opaque, 0, origin});
  }

  // Nothing writes to a closure once it is made.
  bool outlasts_call(const Slot& slot) const {
    if (slot.place.term != flow_.frame.term) return false;
    const auto offset = static_cast<std::int64_t>(slot.place.offset);
    const StackObject* shared = layout_.shared_at(offset);
    if (shared == nullptr) return layout_.is_private(offset, slot.value);
    const Slot* head = slot_at(*now_.slots, flow_.frame + shared->begin);
    return head != nullptr && head->value.term == image_term && binary_.module().text.contains(head->value.offset);
  }

  void end(Block& block) {
    const Operation& last = flow_.operations[block.last];
    const bool locks = block.end == End::Acquire || block.end == End::Release;
    block.subject = locks ? now_.values[machine::lock_register] : value_of(last.first);
    block.object = value_of(last.second);
    std::copy_n(now_.values.begin(), block.arguments.size(), block.arguments.begin());
    block.kept_slots = block.slots = now_.slots;
    if (block.end != End::Call) return;
    const auto is_kept = [&](const Slot& slot) { return outlasts_call(slot); };
    if (!std::ranges::all_of(*now_.slots, is_kept)) {
      Slots kept;
      std::ranges::copy_if(*now_.slots, std::back_inserter(kept), is_kept);
      block.kept_slots = now_.slots = std::make_shared<const Slots>(std::move(kept));
    }
    for (machine::Register name = 0; name < machine::register_count; ++name) {
      if (name == machine::lock_register && block.meaning >= CallMeaning::SlowLock) continue;
      now_.values[name] =
          name < followed_results ? terms_.add({Term::Kind::Result, name, flow_.origin_of(block)}) : Value{};
    }
  }

  Flow& flow_;
  const GoBinary& binary_;
  Terms& terms_;
  FrameLayout layout_;
  Registers start_;
  std::vector<Registers> entries_;  // By block.
  std::vector<Registers> exits_;
  Registers now_;
  std::shared_ptr<Slots> own_slots_;  // Those of `now_`, once it shares them with no other block.
};

}  // namespace

void number_values(Flow& flow, const GoBinary& binary, Terms& terms) {
  flow.has_values = Numbering(flow, binary, terms).settle();
  flow.operations = {};
}

}  // namespace chanwatch::locks
