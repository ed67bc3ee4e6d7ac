#include "collector/heap/stack_maps.hpp"

#include <algorithm>

#include "collector/arch/live_words.hpp"
#include "collector/binary/pclntab.hpp"
#include "collector/runtime/runtime_layout.hpp"

namespace chanwatch {
namespace {

struct Bitmap {
  bytes::Span bits;
  std::int64_t size = 0;
};

// A table has the number of its bitmaps, their size in bits, and then each in whole bytes.
std::optional<Bitmap> bitmap_in(bytes::Span table, std::int32_t index) {
  const auto count = bytes::load<std::int32_t>(table, 0);
  const auto size = bytes::load<std::int32_t>(table, 4);
  if (!count || !size || *count <= 0 || *size < 0) return std::nullopt;
  if (*size == 0) return Bitmap{};
  const std::uint64_t length = (std::uint64_t{7} + *size) / 8;
  const bytes::Span bits = bytes::slice(table, 8 + index * length, length);
  if (index < 0 || index >= *count || bits.size() != length) return std::nullopt;
  return Bitmap{bits, *size};
}

void add_live(StackPlan& plan, const Bitmap& bitmap, std::int64_t first) {
  for (std::int64_t bit = 0; bit < bitmap.size; ++bit) {
    if ((bitmap.bits[bit / 8] >> bit % 8 & 1) == 0) continue;
    if (plan.live.empty() || plan.live.back().end != first + bit) plan.live.push_back({first + bit, first + bit});
    ++plan.live.back().end;
  }
}

void append(std::vector<StackPlan::Slots>& to, const std::vector<StackPlan::Slots>& slots, std::int64_t shift) {
  for (const auto [begin, end] : slots) to.push_back({begin + shift, end + shift});
}

}  // namespace

StackPlan StackMaps::plan(const Stack& stack, bool on_thread) {
  StackPlan plan;
  for (const FramePlan& frame : plan_frames(stack, on_thread)) {
    append(plan.live, frame.slots.live, 0);
    append(frame.objects_live ? plan.live : plan.objects, frame.slots.objects, 0);
  }
  std::ranges::sort(plan.objects, {}, &StackPlan::Slots::begin);
  return plan;
}

std::vector<FramePlan> StackMaps::plan_frames(const Stack& stack, bool on_thread) {
  std::vector<FramePlan> plans;
  std::int64_t sp = 0;
  bool in_runtime = on_thread;
  bool holds_unknown_arguments = false;
  // A register may have the only pointer to a variable.
  const bool objects_live = on_thread || std::ranges::any_of(stack.frames, &StackFrame::interrupted);
  for (const StackFrame& position : stack.frames) {
    const Frame& frame = frame_at(position.pc);
    FramePlan& plan = plans.emplace_back(FramePlan{.objects_live = objects_live});
    if (frame.map && !position.interrupted && !in_runtime && !holds_unknown_arguments) {
      append(plan.slots.live, frame.map->live, sp);
      append(plan.slots.pointers, frame.map->pointers, sp);
      append(plan.slots.objects, frame.map->objects, sp);
    } else {
      plan.whole = true;
      plan.slots.live.push_back({sp, sp + frame.size + 1 + frame.arguments.value_or(0)});
    }
    // The first frame outside the runtime counts whole as well: it may have called a write barrier, which has no map.
    in_runtime = in_runtime && frame.runtime;
    holds_unknown_arguments = !frame.arguments;
    sp += frame.size + 1;
  }
  if (holds_unknown_arguments) plans.back().slots.live.back().end = INT32_MAX;
  return plans;
}

const StackMaps::Frame& StackMaps::frame_at(Pc pc) {
  const auto [entry, added] = frames_.try_emplace(pc);
  Frame& frame = entry->second;
  const CompiledFunction* function = added ? binary_.function_at(pc) : nullptr;
  if (function == nullptr) return frame;
  frame.runtime = is_runtime_code(*function);
  frame.size = binary_.frame_size(*function, pc).value_or(0) / 8;
  if (const auto size = binary_.pclntab().argument_bytes(*function)) frame.arguments = (*size + 7) / 8;
  if (!function->assembly && frame.arguments && pc != function->entry) frame.map = read_map(*function, pc, frame);
  return frame;
}

std::optional<StackPlan> StackMaps::read_map(const CompiledFunction& function, Pc pc, const Frame& frame) const {
  const Pclntab& table = binary_.pclntab();
  const std::int32_t index = table.runs(function, Pclntab::Table::kStackMap).seek(pc - 1 - function.entry);
  // Locals end at the saved frame pointer, and arguments begin after the return address.
  const std::int64_t locals_end = std::max<std::int64_t>(frame.size - 1, 0);
  const std::int64_t arguments = frame.size + 1;
  const auto local_bits =
      locals_end == 0 ? Bitmap{} : bitmap_in(table.data(function, Pclntab::Data::kLocalMaps), index);
  const auto argument_bits =
      frame.arguments == 0 ? Bitmap{} : bitmap_in(table.data(function, Pclntab::Data::kArgumentMaps), index);
  if (!local_bits || !argument_bits || local_bits->size > locals_end || argument_bits->size > *frame.arguments) {
    return std::nullopt;
  }
  StackPlan map;
  add_live(map, *local_bits, locals_end - local_bits->size);
  add_live(map, *argument_bits, arguments);
  map.pointers = map.live;
  if (!frame.runtime) {
    // Among the locals, those with pointers come last, and their map is exact.
    for (const std::int64_t word : live_words(binary_, function, pc, arguments)) {
      if (word < locals_end - local_bits->size || (word >= arguments && word < arguments + *frame.arguments)) {
        map.live.push_back({word, word + 1});
      }
    }
  }

  const std::optional<std::vector<StackObject>> objects = table.stack_objects(function);
  if (!objects) return std::nullopt;
  for (const StackObject object : *objects) {
    const std::int64_t begin = frame.size + object.begin / 8;
    const std::int64_t end = begin + (object.end - object.begin + 7) / 8;
    if (begin < 0 || end > arguments + *frame.arguments) return std::nullopt;
    map.objects.push_back({begin, end});
  }
  return map;
}

}  // namespace chanwatch
