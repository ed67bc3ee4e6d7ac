#include "collector/details/counterparts.hpp"

#include <algorithm>

#include "collector/details/lock_kind.hpp"

namespace chanwatch::details {
namespace {

using namespace locks;

constexpr std::size_t most_waiters_of_a_stack = 8;
constexpr std::size_t most_partners_of_a_stack = 64;
constexpr std::size_t most_for_an_object = 8;
constexpr int deepest_helpers = 2;
constexpr std::uint64_t largest_helper = 1024;  // In bytes.
constexpr std::uint64_t select_case_size = 16;  // Its channel comes first.
constexpr std::uint64_t most_select_cases = 64;

struct Use {
  Value object;        // As in WaitedObject.
  bool takes = false;  // It receives, and so releases a sender.
  Pc at;
};

bool communicates(CallMeaning meaning) { return meaning >= CallMeaning::Send; }

class CounterpartSearch {
 public:
  CounterpartSearch(const Subject& subject, WaitDetails& details)
      : subject_(subject), routines_(subject.code.routines), details_(details) {}

  void search() {
    for (const std::vector<std::uint32_t>& group : subject_.groups) choose_objects(group);
    for (const std::vector<std::uint32_t>& group :
         wanted_.empty() ? std::span(subject_.groups).first(0) : subject_.groups) {
      if (std::ranges::none_of(subject_.stack_of(group[0]).frames,
                               [&](StackFrame frame) { return !uses_ahead(frame).empty(); }))
        continue;
      for (const std::uint32_t member : std::span(group).first(std::min(group.size(), most_partners_of_a_stack)))
        consider(member);
    }
  }

 private:
  // A receive in a loop of the function that the goroutine was started for is a worker's.
  bool is_plainly_idle(const Goroutine& goroutine) const {
    if (goroutine.wait == Wait::WaitGroup || std::ranges::any_of(goroutine.objects, &WaitedObject::sending))
      return false;
    std::vector<Pc> own;
    for (const StackFrame frame : subject_.snapshot.stacks[goroutine.stack].frames) {
      if (is_programs_call(subject_.binary(), frame.pc)) own.push_back(frame.pc);
    }
    return own.empty() || (own.size() == 1 && std::ranges::binary_search(details_.loops, own[0]));
  }

  bool holds_lock(GoroutineId id) const {
    return std::ranges::any_of(details_.locks, [&](const WaitDetails::Lock& lock) {
      return std::ranges::count(lock.holders, id, &WaitDetails::Holder::goroutine) > 0;
    });
  }

  void choose_objects(std::span<const std::uint32_t> group) {
    const Goroutine& example = subject_.snapshot.goroutines[group[0]];
    if (example.objects.empty() || is_lock_wait(example.wait)) return;
    const bool sends = std::ranges::any_of(example.objects, &WaitedObject::sending);
    // Many that receive alike have one sender each, and their siblings say more than those would.
    const bool is_idle =
        is_plainly_idle(example) || (!sends && group.size() > most_waiters_of_a_stack &&
                                     object_of(example) != object_of(subject_.snapshot.goroutines[group[1]]));
    std::optional<std::string> name;
    for (std::size_t rank = 0; rank < std::min(group.size(), most_partners_of_a_stack); ++rank) {
      const Goroutine& waiter = subject_.snapshot.goroutines[group[rank]];
      if ((is_idle || rank >= most_waiters_of_a_stack || !subject_.is_still_waiting(group[rank])) &&
          !holds_lock(waiter.id))
        continue;
      if (!name) name = kind_waited_on(subject_, group[0]).name;
      for (const WaitedObject& object : waiter.objects) {
        if (wanted_.try_emplace({object.address, object.sending}).second && !name->empty()) {
          details_.names.push_back({object.address, *name});
        }
      }
    }
  }

  bool may_communicate(const CompiledFunction& function, int depth) {
    return std::ranges::any_of(routines_.named_in(function), [&](const CompiledFunction* each) {
      return communicates(meaning_of(each->name)) ||
             (depth > 0 && is_helper(*each) && may_communicate(*each, depth - 1));
    });
  }

  bool is_helper(const CompiledFunction& function) const {
    return is_lock_user(function) && function.end - function.entry <= largest_helper &&
           (!is_standard(function) || function.name.starts_with("sync.(*WaitGroup).Go"));
  }

  void add_select(const Block& block, std::vector<Use>& uses) const {
    const Value sends = block.arguments[3];
    const Value receives = block.arguments[4];
    if (!sends.is_constant() || !receives.is_constant()) return;
    for (std::uint64_t index = 0; index < std::min(sends.offset + receives.offset, most_select_cases); ++index) {
      if (const Slot* slot = slot_at(*block.slots, block.arguments[0] + index * select_case_size)) {
        uses.push_back({slot->value, index >= sends.offset, block.after});
      }
    }
  }

  void add_uses(const Call& call, int depth, std::vector<Use>& uses) {
    if (depth == 0 || call.callee == nullptr || !is_helper(*call.callee) || !may_communicate(*call.callee, depth - 1))
      return;
    const Flow* flow = routines_.flow_of(*call.callee);
    for (const Use& use : flow == nullptr ? std::vector<Use>() : uses_from(*flow, 0, depth - 1)) {
      uses.push_back({call.translate(routines_.terms(), use.object), use.takes, use.at});
    }
  }

  std::vector<Use> uses_from(const Flow& flow, BlockId start, int depth) {
    std::vector<Use> uses;
    const std::vector<bool> is_ahead = flow.reached_from(start);
    routines_.spend(flow.blocks.size());
    for (BlockId id = 0; id < flow.blocks.size(); ++id) {
      const Block& block = flow.blocks[id];
      if (block.end != End::Call || !block.is_reached()) continue;
      if (block.meaning == CallMeaning::DeferRecord || block.meaning == CallMeaning::DeferClosure) {
        add_uses(Call(routines_, flow, deferred_closure(routines_, block), &block), depth, uses);
      } else if (is_ahead[id] && block.meaning == CallMeaning::Select) {
        add_select(block, uses);
      } else if (is_ahead[id] && communicates(block.meaning)) {
        const bool is_group = block.meaning == CallMeaning::GroupAdd || block.meaning == CallMeaning::GroupDone;
        const std::uint64_t offset = is_group                                 ? go_sync::group_semaphore
                                     : block.meaning == CallMeaning::CondWake ? go_sync::cond_list
                                                                              : 0;
        const bool only_adds = block.meaning == CallMeaning::GroupAdd && block.arguments[1] != constant(-1);
        if (!only_adds)
          uses.push_back({block.arguments[0] + offset, block.meaning == CallMeaning::Receive, block.after});
      } else if (is_ahead[id]) {
        add_uses(Call(routines_, flow, block), depth, uses);
      }
    }
    return uses;
  }

  const std::vector<Use>& uses_ahead(StackFrame frame) {
    if (const auto known = uses_.find(frame.pc); known != uses_.end()) return known->second;
    const CompiledFunction* function = subject_.binary().function_at(frame.pc);
    const bool matters = function != nullptr && (!is_standard(*function) || is_helper(*function)) &&
                         may_communicate(*function, deepest_helpers);
    const Flow* flow = matters ? routines_.flow_of(*function) : nullptr;
    const auto position = flow == nullptr ? std::nullopt : flow->position_of(frame);
    return uses_[frame.pc] = position ? uses_from(*flow, position->block, deepest_helpers) : std::vector<Use>();
  }

  void consider(std::uint32_t member) {
    const Goroutine& goroutine = subject_.snapshot.goroutines[member];
    const std::optional<LiveStack> stack = subject_.read(member);
    if (!stack) return;
    const std::vector<BoundFrame> frames =
        bind_frames(subject_, *stack, [&](const LiveStack::Frame& frame) { return !uses_ahead(frame.at).empty(); });
    const ReadMemory memory = memory_of(subject_, *stack);
    for (std::size_t index = 0; index < frames.size(); ++index) {
      for (const Use& use : frames[index].flow == nullptr ? std::vector<Use>() : uses_ahead(stack->frames[index].at)) {
        const Address object(routines_.terms().evaluate(use.object, frames[index].facts, memory).value_or(0));
        const auto wanted = wanted_.find(std::pair(object, use.takes));
        // One that waits on the same object releases nobody by closing it afterwards.
        if (wanted != wanted_.end() && wanted->second.size() < most_for_an_object &&
            std::ranges::count(goroutine.objects, object, &WaitedObject::address) == 0 &&
            wanted->second.insert(member).second) {
          details_.counterparts.push_back({object, goroutine.id, use.at});
        }
      }
    }
  }

  const Subject& subject_;
  Routines& routines_;
  WaitDetails& details_;
  absl::flat_hash_map<std::pair<Address, bool>, std::set<std::uint32_t>> wanted_;  // By object, and whether one sends.
  absl::node_hash_map<Pc, std::vector<Use>> uses_;
};

}  // namespace

void add_counterparts(const Subject& subject, WaitDetails& details) { CounterpartSearch(subject, details).search(); }

}  // namespace chanwatch::details
