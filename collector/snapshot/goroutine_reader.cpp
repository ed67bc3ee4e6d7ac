#include "collector/snapshot/goroutine_reader.hpp"

#include <absl/hash/hash.h>
#include <fmt/core.h>

#include <algorithm>

#include "collector/heap/stack_copies.hpp"
#include "collector/snapshot/waits.hpp"

namespace chanwatch {
namespace {

constexpr std::uint64_t max_goroutines = 1 << 24;
// In two snapshots, and in the tables of what judges them. Goroutines with the same stack share its frames.
constexpr std::uint64_t bytes_for_a_goroutine = 700;
constexpr std::uint64_t bytes_for_a_frame = 100;
constexpr std::uint64_t batch_size = 512;
constexpr std::uint64_t max_copy = 4096;  // Of a deeper stack, only the pages with return addresses are read.

bool is_live(std::uint32_t status) {
  status &= ~go_runtime::Scanning;
  return status != go_runtime::Idle && status != go_runtime::Dead && status != go_runtime::DeadExtra;
}

bool is_parked(const GoroutineRecord& g) {
  const std::uint32_t status = g.status & ~go_runtime::Scanning;
  return status == go_runtime::Syscall || ((status == go_runtime::Waiting || status == go_runtime::Leaked) && g.m == 0);
}

std::string_view state_name(const RuntimeLayout& layout, const GoroutineRecord& g) {
  switch (g.status & ~go_runtime::Scanning) {
    case go_runtime::Runnable:
      return "runnable";
    case go_runtime::Running:
      return "running";
    case go_runtime::Syscall:
      return "syscall";
    case go_runtime::MovingStack:
      return "copystack";
    case go_runtime::Preempted:
      return "preempted";
    case go_runtime::Waiting:
    case go_runtime::Leaked:
      return g.reason_number != 0 && g.reason_number < layout.wait_reason_names.size()
                 ? layout.wait_reason_names[g.reason_number]
                 : "waiting";
    default:
      return "";
  }
}

Snapshot too_big(std::uint64_t excess) {
  return {.defect = fmt::format("the goroutines need about {} MiB more than --max-memory leaves", (excess >> 20) + 1),
          .over_limit = true};
}

}  // namespace

GoroutineReader::GoroutineReader(const Target& target, const RuntimeLayout& layout)
    : binary_(target.binary()), layout_(layout), memory_(target), unwinder_(binary_, memory_) {}

Snapshot GoroutineReader::take(std::span<const StoppedThread> threads, StackCopies* stack_copies) {
  Snapshot snapshot;
  memory_.begin_look();
  stack_numbers_.clear();
  state_numbers_.clear();
  labels_.clear();
  records_.clear();
  distinct_frames_ = 0;
  last_id_ = {};
  saw_bubble_ = false;
  // The runtime publishes a longer list before its length, so this order never reads past the end.
  const std::uint64_t count = memory_.word(memory_.loaded(layout_.globals.allglen));
  const Address list = memory_.pointer(memory_.loaded(layout_.globals.allgptr));
  if (count == 0 || list == 0) memory_.spoil("Go's runtime has not started yet");
  if (count > max_goroutines) memory_.spoil("the list of goroutines is implausibly long");
  if (!memory_.defect().empty()) return {.defect = memory_.defect()};

  timers_ = read_timers(binary_, layout_, memory_);
  Waits waits(layout_, memory_, timers_);
  Locator locator(layout_, memory_, unwinder_, threads);
  snapshot.timers_pending = timers_.armed || timers_.moving;
  snapshot.plugins_loaded = memory_.word(memory_.loaded(binary_.module_data()) + layout_.module.next) != 0;
  snapshot.goroutines.reserve(count);
  for (std::uint64_t first = 0; first < count; first += batch_size) {
    read_batch(list + 8 * first, std::min(batch_size, count - first), locator, stack_copies);
    copy_stacks();
    for (std::size_t i = 0; i < batch_.size(); ++i) {
      snapshot.goroutines.push_back(describe(batch_[i], copies_[i].to, waits, snapshot));
      labels_.push_back(is_parked(batch_[i]) ? batch_[i].labels : Address());
      records_.push_back(batch_[i].address);
      if (stack_copies != nullptr) {
        const bool unwound = snapshot.stacks[snapshot.goroutines.back().stack].complete;
        stack_copies->add(batch_[i], unwound, copies_[i].to, waits.sudogs());
      }
      // A synctest bubble keeps its timers to itself.
      snapshot.timers_pending = snapshot.timers_pending || batch_[i].in_bubble;
      saw_bubble_ = saw_bubble_ || batch_[i].in_bubble;
      // Counted as they come, since the list also holds every goroutine that has ended and not been reused.
      const std::uint64_t bytes = labels_.size() * bytes_for_a_goroutine + distinct_frames_ * bytes_for_a_frame;
      if (bytes > memory_limit_) return too_big(bytes * count / (first + i + 1) - memory_limit_);
    }
  }
  if (snapshot.goroutines.empty()) memory_.spoil("Go's runtime has not started yet");
  snapshot.last_id = last_id_;
  snapshot.defect = memory_.defect();
  return snapshot;
}

void GoroutineReader::release_memory() {
  memory_.release();
  timers_ = {};
  stack_bytes_ = std::vector<std::byte>();
}

void GoroutineReader::read_batch(Address list, std::uint64_t count, Locator& locator, StackCopies* stack_copies) {
  batch_.clear();
  for (std::uint64_t i = 0; i < count; ++i) {
    const Address g = memory_.pointer(list + 8 * i);
    last_id_ = std::max(last_id_, GoroutineId(memory_.word(g + layout_.g.id)));
    if (!is_live(memory_.read<std::uint32_t>(g + layout_.g.status))) {
      if (stack_copies != nullptr) stack_copies->add_other(g);
    } else if (memory_.pointer(g + layout_.g.self) == g) {
      batch_.push_back(read_goroutine(g, locator));
    } else {
      memory_.spoil("the list of goroutines holds something that is not one");
    }
  }
}

GoroutineRecord GoroutineReader::read_goroutine(Address address, Locator& locator) {
  const auto& field = layout_.g;
  const auto pointer = [&](RuntimeLayout::Offset offset) { return memory_.pointer(address + offset); };
  const auto reason = memory_.read<std::uint8_t>(address + field.wait_reason);
  GoroutineRecord g{
      .address = address,
      .id = GoroutineId(memory_.word(address + field.id)),
      .status = memory_.read<std::uint32_t>(address + field.status),
      .reason = layout_.wait_reasons[reason],
      .reason_number = reason,
      .m = pointer(field.m),
      .stack = stack_of(layout_, memory_, address),
      .top_sp = pointer(field.top_sp),
      .go_pc = pointer(field.go_pc),
      .start_pc = pointer(field.start_pc),
      .waiting = pointer(field.waiting),
      .labels = pointer(field.labels),
      .waiting_since = memory_.word(address + field.waiting_since),
      .turn = field.turn ? memory_.read<std::uint8_t>(address + *field.turn) : std::uint8_t{0},
      .being_woken = pointer(field.param) != 0 || memory_.read<std::uint32_t>(address + field.select_done) != 0,
      .in_bubble = field.bubble && pointer(*field.bubble) != 0};
  g.position = locator.locate(g);
  if (g.position && !g.stack.contains(g.position->sp)) g.position.reset();
  return g;
}

void GoroutineReader::copy_stacks() {
  copies_.clear();
  stack_bytes_.resize(std::max(stack_bytes_.size(), batch_.size() * max_copy));
  std::span<std::byte> room = stack_bytes_;
  for (const GoroutineRecord& g : batch_) {
    const Address sp = g.position ? g.position->sp : g.stack.end;
    const std::uint64_t size = std::min(g.stack.end - sp, max_copy);
    copies_.push_back({.from = size != 0 ? sp : Address(), .to = room.first(size)});
    room = room.subspan(size);
  }
  memory_.read_all(copies_);
}

Goroutine GoroutineReader::describe(const GoroutineRecord& g, std::span<const std::byte> copy, Waits& waits,
                                    Snapshot& snapshot) {
  const Unwound& walk = unwinder_.unwind(g.position.value_or(StackPosition{}), g.stack, copy);
  Goroutine goroutine{.id = g.id,
                      .created_at = g.id == main_goroutine || g.go_pc == 0 ? Pc() : memory_.pc_at(g.go_pc),
                      .stack = intern(g, walk, snapshot),
                      .system = is_system(g, walk),
                      .parked = is_parked(g),
                      .state = state_of(g, snapshot),
                      .waiting_since = is_parked(g) ? g.waiting_since : 0,
                      .turn = g.turn};
  waits.recognise(g, walk.frames, goroutine);
  return goroutine;
}

std::uint32_t GoroutineReader::intern(const GoroutineRecord& g, const Unwound& walk, Snapshot& snapshot) {
  // Frame sizes that add up to exactly where the stack began leave no room for a frame that was skipped.
  stack_.complete = walk.root != nullptr && walk.root->name == go_runtime::stack_base && walk.root_sp == g.top_sp;
  stack_.frames.clear();
  for (const UnwoundFrame& unwound : walk.frames) stack_.frames.push_back(unwound.frame);
  if (stack_.complete && stack_.frames.size() > 1) stack_.frames.pop_back();  // The base never made a call.
  stack_.fresh = stack_.complete && stack_.frames.size() == 1 && stack_.frames[0].pc == walk.frames[0].function->entry;

  std::uint64_t hash = 0;
  for (const StackFrame& frame : stack_.frames) hash = absl::HashOf(hash, frame.pc);
  for (;; ++hash) {
    const auto [entry, added] = stack_numbers_.try_emplace(hash, snapshot.stacks.size());
    if (added) {
      snapshot.stacks.push_back(stack_);
      distinct_frames_ += stack_.frames.size();
    }
    if (snapshot.stacks[entry->second] == stack_) return entry->second;
  }
}

std::uint16_t GoroutineReader::state_of(const GoroutineRecord& g, Snapshot& snapshot) {
  const auto [entry, added] = state_numbers_.try_emplace(state_name(layout_, g), snapshot.states.size());
  if (added) snapshot.states.emplace_back(entry->first);
  return entry->second;
}

// A goroutine of the runtime counts as the program's while it may be running the program's code.
bool GoroutineReader::is_system(const GoroutineRecord& g, const Unwound& walk) {
  const auto [entry, added] = owners_.try_emplace(g.start_pc);
  if (added) entry->second = owner_of(binary_, memory_.pc_at(g.start_pc));
  if (entry->second == Owner::Program) return false;
  if (entry->second == Owner::Finalizers)
    return is_parked(g) && g.status != go_runtime::Syscall && g.reason == WaitReason::NoFinalizers;
  return std::ranges::all_of(walk.frames, [](const UnwoundFrame& frame) { return is_runtime_code(*frame.function); });
}

}  // namespace chanwatch
