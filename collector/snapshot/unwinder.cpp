#include "collector/snapshot/unwinder.hpp"

#include <algorithm>

#include "collector/runtime/runtime_layout.hpp"

namespace chanwatch {

const Unwound& Unwinder::unwind(StackPosition start, AddressRange bounds, std::span<const std::byte> copy) {
  result_.frames.clear();
  result_.root = nullptr;
  StackPosition at = start;
  while (result_.frames.size() < max_frames && bounds.contains(at.sp) && at.sp % 8 == 0) {
    const Pc pc = memory_.pc_at(at.pc);
    const auto rule = rule_at(pc);
    if (!rule) break;
    const CompiledFunction& function = *rule->function;
    const Address return_slot = at.sp + rule->size;

    // Without a frame, a Go function has either not started, or has called morestack and will start again.
    const bool at_start = !at.interrupted && (pc == function.entry || (rule->size == 0 && !function.assembly));
    result_.frames.push_back({at_start ? StackFrame{function.entry, true} : StackFrame{pc, at.interrupted}, &function,
                              rule->caller, rule->parker, return_slot + 8});

    // cgocallback lays out a true frame on the goroutine's stack before it makes its call.
    if (function.top_frame || (rule->switches_stacks && (at.interrupted || !rule->callback))) {
      result_.root = &function;
      result_.root_sp = at.sp;
      break;
    }
    if (!bounds.contains(return_slot)) break;
    std::uint64_t caller = 0;
    if (const std::uint64_t offset = return_slot - start.sp; offset + sizeof caller <= copy.size()) {
      std::memcpy(&caller, copy.data() + offset, sizeof caller);
    } else {
      caller = memory_.word(return_slot);
    }
    at = {.pc = Address(caller), .sp = return_slot + 8, .interrupted = rule->injected};
  }
  return result_;
}

std::optional<Unwinder::Rule> Unwinder::rule_at(Pc pc) {
  if (const auto known = rules_.find(pc); known != rules_.end()) return known->second;
  const CompiledFunction* function = binary_.function_at(pc);
  const auto size = function != nullptr ? binary_.frame_size(*function, pc) : std::nullopt;
  if (!size || *size % 8 != 0) return std::nullopt;
  const std::vector<SourceFrame> source = binary_.frames_at(pc - 1);
  const auto parker = std::ranges::find_if(source, [](const SourceFrame& frame) {
    return frame.function != go_runtime::park && frame.function != go_runtime::park_and_unlock;
  });
  return rules_[pc] = {.function = function,
                       .caller = source.empty() ? std::string_view() : source.front().function,
                       .parker = parker == source.end() ? std::string_view() : parker->function,
                       .size = *size,
                       .injected = std::ranges::count(go_runtime::injected_calls, function->name) != 0,
                       .switches_stacks = function->writes_sp,
                       .callback = function->name == go_runtime::cgo_callback};
}

}  // namespace chanwatch
