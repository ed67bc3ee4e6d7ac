#include "collector/details/stack_reader.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "collector/binary/module_data.hpp"

namespace chanwatch::details {
namespace {

constexpr int most_attempts = 4;
constexpr std::uint64_t largest_stack = 4 << 20;
constexpr std::uint64_t largest_sample = 128 << 10;
constexpr std::uint64_t largest_frame = 16 << 10;
constexpr std::size_t most_defers = 1024;
constexpr int polls_in_a_time_slice = 25;  // Go's monitor thread looks every 10 ms for what has run for 10 ms.

}  // namespace

StackReader::StackReader(const Target& target, const RuntimeLayout& layout)
    : target_(target), layout_(layout), memory_(target), unwinder_(target.binary(), memory_) {}

void StackReader::begin(std::span<const StoppedThread> threads) {
  locator_.emplace(layout_, memory_, unwinder_, threads);
}

std::optional<std::uint64_t> StackReader::read(Address address, std::uint8_t size, const LiveStack* stack) const {
  std::uint64_t value = 0;
  if (size > sizeof value) return std::nullopt;
  if (stack != nullptr && address >= stack->from &&
      address - stack->from < stack->bytes.size() - std::min<std::size_t>(stack->bytes.size(), size - 1)) {
    std::memcpy(&value, &stack->bytes[address - stack->from], size);
    return value;
  }
  return target_.read(address, std::as_writable_bytes(std::span(&value, 1)).first(size)) ? std::optional(value)
                                                                                         : std::nullopt;
}

std::optional<std::uint64_t> StackReader::turn_of(Address g) const {
  return layout_.g.turn ? read(g + *layout_.g.turn, 1) : 0;
}

bool StackReader::is_still_waiting(Address g, const Goroutine& as_seen) const {
  const std::uint64_t status = read(g + layout_.g.status, 4).value_or(0) & ~go_runtime::Scanning;
  return (status == go_runtime::Waiting || status == go_runtime::Leaked || status == go_runtime::Syscall) &&
         turn_of(g) == as_seen.turn && read(g + layout_.g.id, 8) == as_seen.id.value();
}

bool StackReader::await_preemption(Address g, std::uint8_t turn) const {
  for (int polls = 0; turn_of(g) == turn; ++polls) {
    if (polls == polls_in_a_time_slice) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

// Nothing says where a running goroutine is, so this goes inwards from its first frame. The next frame's return address
// is the one whose frame size leads back exactly. Where an old frame's leftovers fit as well, it stops.
std::optional<StackPosition> StackReader::last_call_in(const LiveStack& stack, Address top_sp, Pc start) const {
  const GoBinary& binary = target_.binary();
  std::optional<StackPosition> found;
  Pc callee = start;
  for (Address base = top_sp - 8; !found || !found->interrupted;) {
    std::vector<std::pair<StackPosition, Pc>> fits;
    for (Address slot = base - 8; slot >= stack.from && base - slot <= largest_frame; slot = slot - 8) {
      const Address word(read(slot, 8, &stack).value_or(0));
      const Pc pc = target_.pc_at(word);
      const CompiledFunction* function = binary.module().text.contains(pc.value()) ? binary.function_at(pc) : nullptr;
      if (function != nullptr && (callee == 0 || function->entry == callee) &&
          binary.frame_size(*function, pc) == base - slot - 8) {
        Pc next;
        const bool is_call = machine::follows_call(binary, pc, next);
        fits.push_back({{word, slot + 8, !is_call}, next});
      }
    }
    if (fits.size() != 1) break;
    found = fits[0].first;
    callee = fits[0].second;
    base = found->sp - 8;
  }
  return found;
}

std::optional<LiveStack> StackReader::try_reading(Address g, GoroutineId id) {
  memory_.begin_look();
  const GoroutineRecord record{
      .address = g,
      .id = GoroutineId(memory_.word(g + layout_.g.id)),
      .status = memory_.read<std::uint32_t>(g + layout_.g.status),
      .m = memory_.pointer(g + layout_.g.m),
      .stack = stack_of(layout_, memory_, g),
      .top_sp = memory_.pointer(g + layout_.g.top_sp),
      .turn = layout_.g.turn ? memory_.read<std::uint8_t>(g + *layout_.g.turn) : std::uint8_t{0}};
  std::optional<StackPosition> position = locator_->locate(record);
  LiveStack stack{.from = position ? position->sp : record.stack.end - std::min(record.stack.size(), largest_sample),
                  .is_sample = !position,
                  .turn = record.turn};
  if (record.id != id || !record.stack.contains(stack.from) || record.stack.end - stack.from > largest_stack ||
      (!position && record.status != go_runtime::Running)) {
    return std::nullopt;
  }
  stack.bytes.resize(record.stack.end - stack.from);
  if (!target_.read(stack.from, stack.bytes)) return std::nullopt;
  for (Address link = memory_.pointer(g + layout_.g.defers); link != 0 && stack.defers.size() < most_defers;) {
    const auto field = [&](std::uint64_t offset) { return Address(read(link + offset, 8, &stack).value_or(0)); };
    stack.defers.insert(stack.defers.begin(), {field(layout_.defer.sp), field(layout_.defer.function)});
    link = field(layout_.defer.link);
  }
  if (read(g + layout_.g.status, 4) != record.status || turn_of(g) != record.turn ||
      read(g + layout_.g.stack_high, 8) != record.stack.end.value()) {
    return std::nullopt;
  }
  if (!position) position = last_call_in(stack, record.top_sp, target_.pc_at(memory_.pointer(g + layout_.g.start_pc)));
  if (!position) return std::nullopt;
  const Unwound& walk =
      unwinder_.unwind(*position, record.stack, std::span(stack.bytes).subspan(position->sp - stack.from));
  if (walk.root == nullptr || walk.root_sp != record.top_sp) return std::nullopt;
  for (const UnwoundFrame& frame : walk.frames)
    stack.frames.push_back({frame.frame, frame.function, frame.arguments - 8});
  stack.frames.pop_back();
  return stack;
}

std::optional<LiveStack> StackReader::read(Address g, GoroutineId id) {
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    if (std::optional<LiveStack> stack = try_reading(g, id)) return stack;
  }
  return std::nullopt;
}

}  // namespace chanwatch::details
