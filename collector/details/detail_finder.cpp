#include "collector/details/detail_finder.hpp"

#include <absl/container/flat_hash_map.h>
#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/clock.hpp"
#include "collector/details/counterparts.hpp"
#include "collector/details/files.hpp"
#include "collector/details/holders.hpp"

namespace chanwatch {
namespace {

constexpr std::uint64_t longest_reuse = 10'000'000'000;
constexpr std::uint64_t longest_reuse_if_wanted = 250'000'000;  // A scan's pause follows its look.
constexpr std::size_t most_kept_terms = 200'000;
constexpr std::uint64_t work_for_a_part = 500'000;
constexpr std::size_t most_samples = 32;
constexpr std::size_t most_revisited_of_a_stack = 32;

std::vector<std::vector<std::uint32_t>> group_by_stack(const Snapshot& snapshot) {
  std::vector<std::vector<std::uint32_t>> groups(snapshot.stacks.size());
  for (std::uint32_t index = 0; index < snapshot.goroutines.size(); ++index) {
    if (!snapshot.goroutines[index].system) groups[snapshot.goroutines[index].stack].push_back(index);
  }
  std::erase_if(groups, [](const std::vector<std::uint32_t>& group) { return group.empty(); });
  std::ranges::stable_sort(groups, {}, &std::vector<std::uint32_t>::size);
  return groups;
}

void add_loops(const details::Subject& subject, WaitDetails& details) {
  for (const std::vector<std::uint32_t>& group : subject.groups) {
    const bool is_parked = subject.snapshot.goroutines[group[0]].parked;
    for (const StackFrame frame : is_parked ? subject.stack_of(group[0]).frames : std::vector<StackFrame>()) {
      const CompiledFunction* function = subject.binary().function_at(frame.pc);
      if (function == nullptr || function->assembly || !locks::is_programs_call(subject.binary(), frame.pc)) continue;
      const auto place = std::ranges::lower_bound(details.loops, frame.pc);
      const locks::Flow& graph = subject.code.routines.graph_of(*function);
      const auto position = graph.position_of(frame);
      if (position && graph.blocks[position->block].is_in_loop &&
          (place == details.loops.end() || *place != frame.pc)) {
        details.loops.insert(place, frame.pc);
      }
    }
  }
}

void add_samples(const details::Subject& subject, WaitDetails& details) {
  for (const std::vector<std::uint32_t>& group : subject.groups) {
    if (!subject.stack_of(group[0]).frames.empty()) continue;
    for (const std::uint32_t member : std::span(group).first(std::min(group.size(), most_samples))) {
      const std::optional<details::LiveStack> stack = subject.read(member);
      if (!stack) continue;
      WaitDetails::Sample& sample =
          details.samples.emplace_back(WaitDetails::Sample{subject.snapshot.goroutines[member].id});
      for (const details::LiveStack::Frame& frame : stack->frames)
        sample.frames.push_back(frame.at.pc + (frame.at.interrupted ? 1 : 0));
    }
  }
}

std::vector<GoroutineId> involved_in(const WaitDetails& details) {
  std::vector<GoroutineId> involved;
  for (const WaitDetails::Lock& lock : details.locks) {
    std::ranges::transform(lock.holders, std::back_inserter(involved), &WaitDetails::Holder::goroutine);
  }
  std::ranges::transform(details.counterparts, std::back_inserter(involved), &WaitDetails::Counterpart::goroutine);
  std::ranges::sort(involved);
  return involved;
}

}  // namespace

struct DetailFinder::Parts {
  Parts(const Target& of, const RuntimeLayout& layout, std::optional<pid_t> id)
      : target(of), reader(of, layout), pid(id) {}

  // With their turns, and their locks.
  using Waiters = absl::flat_hash_map<std::pair<GoroutineId, std::uint8_t>, Address>;

  // Returns the locks for which a goroutine has waited since the last look.
  std::set<Address> follow_lock_waits(const Snapshot& snapshot, const Waiters& before) {
    std::set<Address> lasting;
    for (const Goroutine& goroutine : snapshot.goroutines) {
      if (!is_lock_wait(goroutine.wait) || goroutine.system) continue;
      lock_waiters[{goroutine.id, goroutine.turn}] = object_of(goroutine);
      if (before.contains({goroutine.id, goroutine.turn})) lasting.insert(object_of(goroutine));
    }
    return lasting;
  }

  // An unlock wakes a waiter, so a lock keeps its holder while they all stay.
  bool still_stand(const Waiters& before, const std::set<Address>& lasting) const {
    return std::ranges::includes(last_locks, lasting) && std::ranges::all_of(before, [&](const auto& each) {
             return lock_waiters.contains(each.first) ||
                    std::ranges::count(last->locks, each.second, &WaitDetails::Lock::address) == 0;
           });
  }

  WaitDetails find(const Snapshot& snapshot, std::span<const Address> records) {
    if (code == nullptr || code->routines.terms().size() > most_kept_terms)
      code = std::make_unique<details::Code>(target.binary());
    const details::Subject subject{snapshot, records, reader, *code, group_by_stack(snapshot)};
    WaitDetails found{.has_loops = true};
    const std::uint64_t started = monotonic_now();
    details::add_locks(subject, found);
    const std::uint64_t with_holders = monotonic_now();
    for (const auto add : {add_loops, details::add_holdings, details::add_counterparts, add_samples}) {
      code->routines.allow(work_for_a_part);
      try {
        add(subject, found);
      } catch (const locks::OutOfWork&) {
        spdlog::debug("details: too much code to read");
      }
    }
    details::add_files(subject, involved_in(found), pid, found);
    spdlog::debug("details: the holders of {} locks in {} us, the rest in {} us", found.locks.size(),
                  (with_holders - started) / 1000, (monotonic_now() - with_holders) / 1000);
    return found;
  }

  const Target& target;
  details::StackReader reader;
  std::optional<pid_t> pid;
  std::unique_ptr<details::Code> code;
  Waiters lock_waiters;
  std::shared_ptr<WaitDetails> last;
  std::set<Address> last_locks;  // That had waiters then.
  std::uint64_t last_time = 0;
  bool has_looked = false;
};

DetailFinder::DetailFinder(const Target& target, const RuntimeLayout& layout, std::optional<pid_t> pid)
    : parts_(std::make_unique<Parts>(target, layout, pid)) {}

DetailFinder::~DetailFinder() = default;

std::shared_ptr<WaitDetails> DetailFinder::find(const Snapshot& snapshot, std::span<const Address> records,
                                                std::span<const StoppedThread> threads, bool wanted) {
  Parts& parts = *parts_;
  const Parts::Waiters before = std::exchange(parts.lock_waiters, {});
  const std::set<Address> lasting = parts.follow_lock_waits(snapshot, before);
  if (!wanted && lasting.empty()) return parts.last = nullptr;
  const std::uint64_t now = monotonic_now();
  if (parts.last != nullptr && now < parts.last_time + (wanted ? longest_reuse_if_wanted : longest_reuse) &&
      parts.still_stand(before, lasting)) {
    return parts.last;
  }
  parts.reader.begin(threads);
  parts.last_locks.clear();
  for (const auto& [waiter, lock] : parts.lock_waiters) parts.last_locks.insert(lock);
  parts.last_time = now;
  return parts.last = std::make_shared<WaitDetails>(parts.find(snapshot, records));
}

std::shared_ptr<const WaitDetails> DetailFinder::finish(std::shared_ptr<WaitDetails> details, const Snapshot& snapshot,
                                                        std::span<const Address> records) {
  // Later looks can be compared with the one before.
  if (std::exchange(parts_->has_looked, true) || details == nullptr) return details;
  const std::vector<GoroutineId> involved = involved_in(*details);
  std::vector<std::size_t> revisited(snapshot.stacks.size());
  for (std::size_t index = 0; index < snapshot.goroutines.size(); ++index) {
    const Goroutine& goroutine = snapshot.goroutines[index];
    if (goroutine.parked && !goroutine.system &&
        (revisited[goroutine.stack]++ < most_revisited_of_a_stack ||
         std::ranges::binary_search(involved, goroutine.id)) &&
        parts_->reader.is_still_waiting(records[index], goroutine)) {
      details->stayed.push_back(goroutine.id);
    }
  }
  std::ranges::sort(details->stayed);
  return details;
}

void DetailFinder::release_memory() {
  parts_->code = nullptr;
  parts_->reader.release_memory();
}

}  // namespace chanwatch
