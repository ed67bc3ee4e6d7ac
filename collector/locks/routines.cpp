#include "collector/locks/routines.hpp"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "base/go_names.hpp"
#include "collector/binary/module_data.hpp"
#include "collector/locks/paths.hpp"
#include "collector/snapshot/wait_details.hpp"

namespace chanwatch::locks {
namespace {

constexpr std::uint64_t small_function = 352;  // In bytes: a lock, a defer and a few statements.
constexpr std::uint64_t largest_forwarder = 128;
constexpr std::uint64_t largest_function = 256 << 10;
constexpr std::size_t deepest_calls = 12;

Effect effect_of_method(CallMeaning meaning, Terms& terms) {
  using enum CallMeaning;
  const Change change{.lock = terms.argument(0),
                      .reads = meaning == ReadLock || meaning == TryReadLock || meaning == ReadUnlock,
                      .releases = meaning == Unlock || meaning == ReadUnlock};
  if (meaning != TryLock && meaning != TryReadLock) return {.exits = {{.changes = {change}}}};
  return {.exits = {{.changes = {change}, .results = {constant(1)}}, {.results = {constant(0)}}}};
}

}  // namespace

bool is_standard(const CompiledFunction& function) { return is_standard_path(package_of(function.name)); }

bool is_programs_call(const GoBinary& binary, Pc after) {
  return std::ranges::any_of(binary.frames_at(after - 1), [](const SourceFrame& frame) {
    return !frame.wrapper && !is_standard_path(package_of(frame.function));
  });
}

SourceFrame locker_at(const GoBinary& binary, Pc after) {
  for (const SourceFrame& frame : binary.frames_at(after - 1)) {
    if (!frame.wrapper && !is_of_sync(frame.function, frame.file)) return frame;
  }
  return {};
}

void Routines::spend(std::uint64_t work) {
  if (work > work_left_) throw OutOfWork{};
  work_left_ -= work;
}

const Flow& Routines::graph_of(const CompiledFunction& function) {
  if (!flows_.contains(&function))
    spend(function.end - function.entry > largest_function ? UINT64_MAX : (function.end - function.entry) / 4);
  return flows_.try_emplace(&function, binary_, function).first->second;
}

const Flow* Routines::flow_of(const CompiledFunction& function) {
  if (function.assembly || function.end - function.entry > largest_function) return nullptr;
  graph_of(function);
  Flow& flow = flows_.at(&function);
  if (!flow.operations.empty()) {
    spend(flow.operations.size());
    number_values(flow, binary_, terms_);
  }
  return flow.has_values ? &flow : nullptr;
}

std::span<const CompiledFunction* const> Routines::named_in(const CompiledFunction& function) {
  const auto [known, added] = named_.try_emplace(&function);
  if (added) known->second = machine::functions_named_in(binary_, function);
  return known->second;
}

bool Routines::is_small(const CompiledFunction& function) const {
  return function.end - function.entry <= small_function || function.wrapper || is_of_sync(function.name);
}

bool Routines::is_followed(const CompiledFunction& callee, const CompiledFunction& caller, Reach reach) const {
  if (reach_in(callee, reach) < 0 || meaning_of(callee.name) != CallMeaning::None) return false;
  if (is_of_sync(callee.name)) return callee.wrapper || callee.name.starts_with("sync.(*rlocker).");
  return !is_standard(callee) || package_of(callee.name) == package_of(caller.name);
}

bool Routines::touches_locks(const CompiledFunction& function, Reach reach) {
  if (const auto [known, added] = touches_.try_emplace({&function, reach}, false); !added) return known->second;
  const auto named = named_in(function);
  ++scans_under_way_;
  const bool touches =
      std::ranges::any_of(named,
                          [](const CompiledFunction* each) { return is_lock_operation(meaning_of(each->name)); }) ||
      (std::cmp_less(scans_under_way_, deepest_calls) && std::ranges::any_of(named, [&](const CompiledFunction* each) {
         return is_followed(*each, function, reach) && touches_locks(*each, reach_in(*each, reach));
       }));
  --scans_under_way_;
  return touches_[{&function, reach}] = touches;
}

void Routines::find_forwarded_call(const CompiledFunction& function, Effect& effect) {
  const auto is_of_runtime = [](const CompiledFunction* each) { return meaning_of(each->name) != CallMeaning::None; };
  const bool may_forward =
      function.end - function.entry <= largest_forwarder && std::ranges::all_of(named_in(function), is_of_runtime);
  const Flow* flow = may_forward ? flow_of(function) : nullptr;
  if (flow == nullptr) return;
  const auto is_indirect = [](const Block& block) { return block.end == End::Call && block.callee == nullptr; };
  const auto call = std::ranges::find_if(flow->blocks, is_indirect);
  effect.is_opaque = call != flow->blocks.end();
  if (std::ranges::count_if(flow->blocks, is_indirect) != 1 || !call->is_reached() || call->is_in_loop) return;
  // No path returns without it.
  std::vector<bool> skips(flow->blocks.size());
  skips[0] = true;
  for (const BlockId id : flow->in_order) {
    if (!skips[id] || is_indirect(flow->blocks[id])) continue;
    if (flow->blocks[id].end == End::Return) return;
    for (const BlockId next : flow->blocks[id].next) skips[next] = true;
  }
  effect = {.forwarder = flow, .forwarded = static_cast<BlockId>(call - flow->blocks.begin())};
}

Effect Routines::work_out(const CompiledFunction& function, Reach reach) {
  Effect effect;
  if (!touches_locks(function, reach)) {
    find_forwarded_call(function, effect);
    return effect;
  }
  const Flow* flow = flow_of(function);
  if (flow == nullptr) return {.is_opaque = true};
  Paths paths(*this, *flow, {.reach = reach});
  paths.run_from_entry({});
  effect.is_opaque = paths.is_opaque() || !paths.is_complete();
  if (paths.is_complete() &&
      std::ranges::any_of(paths.exits(), [](const Exit& exit) { return !exit.changes.empty(); })) {
    effect.exits = paths.exits();
  }
  return effect;
}

const Effect& Routines::effect_of(const CompiledFunction& callee, const CompiledFunction& caller, Reach reach) {
  static const Effect none;
  const CallMeaning meaning = meaning_of(callee.name);
  if (!is_lock_method(meaning) && !is_followed(callee, caller, reach)) return none;
  const Key key(&callee, reach_in(callee, reach));
  if (const auto known = effects_.find(key); known != effects_.end()) return known->second;
  if (under_way_.size() == deepest_calls || std::ranges::count(under_way_, &callee) > 0) return none;
  under_way_.push_back(&callee);
  const absl::Cleanup leave = [&] { under_way_.pop_back(); };
  Effect effect = is_lock_method(meaning) ? effect_of_method(meaning, terms_) : work_out(callee, key.second);
  return effects_[key] = std::move(effect);
}

bool Routines::is_own_line(Pc after) {
  const auto [known, added] = own_lines_.try_emplace(after);
  if (added) known->second = !locker_at(binary_, after).function.empty();
  return known->second;
}

// The code of a function value or of a method table that the linker made is constant.
const CompiledFunction* Routines::function_of(Value code) const {
  const Term& term = terms_[code.term];
  const bool is_in_table = term.kind == Term::Kind::Load && term.left.term == image_term && code.offset == 0 &&
                           !binary_.module().data.contains(term.left.offset);
  const Pc entry(is_in_table ? binary_.image().value_at(term.left.offset) : code.term == image_term ? code.offset : 0);
  const CompiledFunction* function = binary_.function_at(entry);
  return function != nullptr && function->entry == entry ? function : nullptr;
}

}  // namespace chanwatch::locks
