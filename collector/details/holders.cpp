#include "collector/details/holders.hpp"

#include <algorithm>

#include "base/go_names.hpp"
#include "collector/details/examination.hpp"
#include "collector/details/unpaired.hpp"

namespace chanwatch::details {
namespace {

using namespace locks;
using Holder = WaitDetails::Holder;
using Evidence = Holder::Evidence;

constexpr std::size_t most_locks = 1024;
constexpr std::size_t most_read_of_a_stack = 50'000;
constexpr std::size_t most_examined_of_a_stack = 256;  // Of those that nothing points to.
constexpr std::size_t most_listed_holders = 64;
constexpr std::size_t most_guesses = 3;
constexpr Reach first_reach = 1;
constexpr std::uint64_t work_for_search = 3'000'000;
constexpr std::uint64_t work_for_deepening = 300'000;
constexpr std::uint64_t work_for_packages = 300'000;

class HolderSearch {
 public:
  explicit HolderSearch(const Subject& subject) : subject_(subject), routines_(subject.code.routines) {}

  void search(WaitDetails& details) {
    const bool is_searched = with_work(work_for_search, [&] {
      choose_locks();
      for (const std::vector<std::uint32_t>& group : subject_.groups) look_among(group);
      examine_all(first_reach);
    });
    with_work(work_for_deepening, [&] {
      for (Reach reach = first_reach + 1; reach <= deep; ++reach) examine_all(reach);
    });
    with_work(work_for_deepening, [&] { check_holders(); });
    routines_.allow(work_for_packages);
    for (auto& [address, lock] : locks_) {
      if (!is_held(address, lock)) continue;
      details.locks.push_back(
          {address, lock.readers, is_searched && !has_left_out_ && !lock.has_unplaced_user, conclude(lock)});
      if (!lock.kind.name.empty()) details.names.push_back({address, lock.kind.name});
    }
  }

 private:
  struct Candidate {
    Evidence evidence = Evidence::Likely;
    bool has_only_past = false;  // It is certain unless another goroutine can unlock for it.
    bool is_placed = false;
    std::vector<Pc> sites;
    bool is_doubted = false;  // Unknown code may have unlocked it, and may lock it again.
  };
  struct Wanted {
    std::uint32_t waiter = 0;
    std::uint32_t readers = 0;
    LockKind kind;
    std::map<std::uint32_t, Candidate> candidates;  // By goroutine.
    bool has_unplaced_user = false;  // Some goroutine holds a lock that is too little like it to be listed.

    std::size_t count_certain() const {
      return std::ranges::count_if(candidates,
                                   [](const auto& each) { return each.second.evidence < Evidence::Likely; });
    }
    bool is_settled() const { return count_certain() >= std::max(readers, 1U); }
  };

  bool with_work(std::uint64_t work, const std::function<void()>& job) {
    routines_.allow(work);
    try {
      job();
      return true;
    } catch (const OutOfWork&) {
      return false;
    }
  }

  bool is_held(Address address, const Wanted& lock) const {
    return (subject_.reader.read(address, 4).value_or(0) & 1) != 0 && subject_.is_still_waiting(lock.waiter);
  }

  // Each group's first lock comes before any group's second. A writer that waits for readers speaks for its lock.
  void choose_locks() {
    std::map<std::pair<std::uint32_t, bool>, LockKind> kinds;  // By stack.
    std::vector<std::pair<std::size_t, std::uint32_t>> waiters;
    for (const std::vector<std::uint32_t>& group : subject_.groups) {
      for (std::size_t rank = 0; rank < group.size(); ++rank) {
        if (is_lock_wait(subject_.snapshot.goroutines[group[rank]].wait)) waiters.emplace_back(rank, group[rank]);
      }
    }
    std::ranges::sort(waiters);
    for (std::size_t tries = 0; const auto& [rank, index] : waiters) {
      const Goroutine& waiter = subject_.snapshot.goroutines[index];
      const Address address = object_of(waiter);
      const bool reads = waiter.wait == Wait::WriteLock;
      const auto known = locks_.find(address);
      const bool is_better = known != locks_.end() &&
                             (reads || (rank == 0 && known->second.kind.name.empty() && !known->second.kind.reads));
      if (known != locks_.end() ? !is_better : ++tries > most_locks) continue;
      Wanted lock{index, reads ? static_cast<std::uint32_t>(
                                     subject_.reader.read(address + go_sync::readers_awaited, 4).value_or(0))
                               : 0};
      if (!is_held(address, lock) || (reads && static_cast<std::int32_t>(lock.readers) <= 0)) continue;
      const auto [kind, added] = kinds.try_emplace({waiter.stack, reads});
      if (added) kind->second = kind_waited_on(subject_, index);
      lock.kind = kind->second;
      lock.kind.reads = reads;
      if (known != locks_.end()) lock.kind.packages.merge(known->second.kind.packages);
      locks_[address] = std::move(lock);
    }
  }

  bool is_settled() const {
    return std::ranges::all_of(locks_, [](const auto& each) { return each.second.is_settled(); });
  }

  // Wrappers aside, this follows no call, and so is cheap enough for every goroutine.
  bool points_to_wanted(const LiveStack& stack) const {
    const auto changes_locks = [&](const LiveStack::Frame& frame) {
      return !subject_.code.changing_paths_to(frame.at, shallow).empty();
    };
    const std::vector<BoundFrame> frames = bind_frames(subject_, stack, changes_locks);
    for (std::size_t index = 0; index < frames.size(); ++index) {
      if (frames[index].flow == nullptr) continue;
      for (const Path& path : subject_.code.changing_paths_to(stack.frames[index].at, shallow)) {
        for (const Change& change : path.changes) {
          for (const Value name : {change.lock, change.alias}) {
            const auto address = routines_.terms().evaluate(name, frames[index].facts, memory_of(subject_, stack));
            if (address && locks_.contains(Address(*address))) return true;
          }
        }
      }
    }
    return false;
  }

  void look_among(std::span<const std::uint32_t> group) {
    const Stack& seen = subject_.stack_of(group[0]);
    const auto changes_locks = [&](StackFrame frame) {
      return !subject_.code.changing_paths_to(frame, shallow).empty();
    };
    if (locks_.empty() || (seen.complete && std::ranges::none_of(seen.frames, changes_locks))) return;
    has_left_out_ = has_left_out_ || group.size() > most_read_of_a_stack;
    for (std::size_t rank = 0; rank < std::min(group.size(), most_read_of_a_stack); ++rank) {
      if (rank % most_examined_of_a_stack == most_examined_of_a_stack - 1 && is_settled()) return;
      const std::optional<LiveStack> stack = subject_.read(group[rank]);
      if (stack && points_to_wanted(*stack)) examine(group[rank], *stack, first_reach);
    }
  }

  void examine_all(Reach reach) {
    for (const std::vector<std::uint32_t>& group : subject_.groups) {
      if (is_settled()) return;
      const auto is_foreign = [&](StackFrame frame) {
        const CompiledFunction* function = subject_.binary().function_at(frame.pc);
        return function == nullptr || is_standard(*function);
      };
      const Stack& seen = subject_.stack_of(group[0]);
      const bool wants_standard = std::ranges::any_of(
          locks_, [](const auto& each) { return is_standard_path(package_of(each.second.kind.function)); });
      if (seen.complete && !wants_standard && std::ranges::all_of(seen.frames, is_foreign)) continue;
      for (const std::uint32_t member : std::span(group).first(std::min(group.size(), most_examined_of_a_stack))) {
        if (examined_.contains(member) && examined_[member] >= reach) continue;
        if (const std::optional<LiveStack> stack = subject_.read(member)) examine(member, *stack, reach);
      }
    }
  }

  // A callee that was too far away to be followed may have unlocked it.
  void check_holders() {
    std::set<std::uint32_t> members;
    for (const auto& [address, lock] : locks_) {
      for (const auto& [member, candidate] : lock.candidates) {
        if (candidate.evidence < Evidence::Likely && examined_[member] < deep) members.insert(member);
      }
    }
    for (const std::uint32_t member : members) {
      if (const std::optional<LiveStack> stack = subject_.read(member)) examine(member, *stack, deep);
    }
  }

  void examine(std::uint32_t member, const LiveStack& stack, Reach reach) {
    const Examination examination(subject_, stack, reach);
    const bool unlocks_for_another = examination.may_unlock_for_another();
    const auto judge_lock = [&](Address address, Wanted& lock) {
      if (relocks_for_cond(member, address)) return;
      if (std::optional<Candidate> candidate = judge(examination, address, lock, unlocks_for_another)) {
        const bool has_lent_it = has_child_in_cond_wait(member);
        if (candidate->evidence < Evidence::Likely &&
            (has_lent_it || (stack.is_sample && !is_confirmed(member, stack, address, lock, reach)))) {
          candidate->evidence = Evidence::Likely;
        }
        candidate->has_only_past = candidate->has_only_past && !stack.is_sample && !has_lent_it;
        lock.candidates[member] = std::move(*candidate);
      } else {
        lock.candidates.erase(member);
      }
    };
    for (auto& [address, lock] : locks_) {
      const bool is_guess = (examination.has_unplaced_lock() || unlocks_for_another) && !lock.is_settled();
      if (is_guess || lock.candidates.contains(member) ||
          std::ranges::binary_search(examination.addresses(), address)) {
        judge_lock(address, lock);
      }
    }
    examined_[member] = reach;
  }

  bool relocks_for_cond(std::uint32_t member, Address lock) const {
    const Goroutine& goroutine = subject_.snapshot.goroutines[member];
    return is_lock_wait(goroutine.wait) && object_of(goroutine) == lock && is_in_cond_wait(subject_, member);
  }

  // To wait on a Cond with a timeout, a holder starts a goroutine that calls Wait, and so unlocks for it.
  bool has_child_in_cond_wait(std::uint32_t member) const {
    const auto changes_locks = [&](StackFrame frame) {
      return !subject_.code.changing_paths_to(frame, first_reach).empty();
    };
    return std::ranges::any_of(subject_.groups, [&](const std::vector<std::uint32_t>& group) {
      const Goroutine& other = subject_.snapshot.goroutines[group[0]];
      const auto has_started_it = [&](StackFrame frame) {
        return subject_.binary().function_at(frame.pc) == subject_.binary().function_at(other.created_at);
      };
      return (other.wait == Wait::Cond || is_lock_wait(other.wait)) && is_in_cond_wait(subject_, group[0]) &&
             std::ranges::any_of(subject_.stack_of(member).frames, has_started_it) &&
             std::ranges::none_of(subject_.stack_of(group[0]).frames, changes_locks);
    });
  }

  // A preemption overwrites what was left of frames that had returned.
  bool is_confirmed(std::uint32_t member, const LiveStack& sample, Address address, Wanted& lock, Reach reach) {
    if (sample.turn != subject_.snapshot.goroutines[member].turn) return true;
    const std::optional<LiveStack> again =
        subject_.reader.await_preemption(subject_.records[member], sample.turn) ? subject_.read(member) : std::nullopt;
    const std::optional<Candidate> candidate =
        again ? judge(Examination(subject_, *again, reach), address, lock, false) : std::nullopt;
    return candidate && candidate->evidence < Evidence::Likely;
  }

  std::optional<Candidate> judge(const Examination& examination, Address address, Wanted& lock,
                                 bool unlocks_for_another) const {
    const Examination::Past past = examination.past(address, lock.kind);
    if (!past.may_hold && !unlocks_for_another) return std::nullopt;
    const Examination::Future future = examination.future(address, lock.kind.reads, past);
    if (!past.may_hold) return future.may_unlock ? std::optional(Candidate{Evidence::WillUnlock}) : std::nullopt;
    if (past.may_have_left || !future.must_unlock) {
      if (!past.is_recognised && !future.may_unlock) {
        lock.has_unplaced_user = true;
        return std::nullopt;
      }
      return Candidate{Evidence::Likely, past.must_hold && !past.may_have_left && (past.is_exact || future.may_unlock),
                       past.is_placed, past.sites};
    }
    return Candidate{evidence_of(past.sites), false, true, past.sites, past.is_doubted && future.is_doubted};
  }

  Evidence evidence_of(std::span<const Pc> sites) const {
    const auto is_in_first = [&](Pc site) {
      return locker_at(subject_.binary(), site).function == locker_at(subject_.binary(), sites[0]).function;
    };
    return sites.size() == 1 || std::ranges::all_of(sites, is_in_first) ? Evidence::Certain
                                                                        : Evidence::CertainOfGoroutine;
  }

  bool is_only_unlocked_by_takers(const Wanted& lock) {
    LockKind kind = lock.kind;
    kind.packages.insert("main");
    for (const auto& [member, candidate] : lock.candidates) {
      for (const StackFrame frame :
           candidate.has_only_past ? subject_.stack_of(member).frames : std::vector<StackFrame>()) {
        const CompiledFunction* function = subject_.binary().function_at(frame.pc);
        if (function != nullptr && !is_standard(*function)) kind.packages.insert(package_of(function->name));
      }
    }
    const auto [known, added] = paired_.try_emplace({kind.value, kind.name, kind.reads, kind.packages}, false);
    try {
      if (added) known->second = !may_be_unlocked_by_others(subject_.code, kind);
    } catch (const OutOfWork&) {
      return false;
    }
    return known->second;
  }

  bool is_open_to_unknown_calls(const LockKind& kind) {
    const auto [known, added] = open_.try_emplace({kind.value, kind.name, kind.reads, kind.packages}, true);
    try {
      if (added) known->second = has_indirect_unlock_and_lock(subject_.code, kind);
    } catch (const OutOfWork&) {
      return true;
    }
    return known->second;
  }

  std::vector<Holder> conclude(Wanted& lock) {
    const std::size_t room = std::max(lock.readers, 1U);
    for (auto& [member, candidate] : lock.candidates) {
      if (candidate.is_doubted && is_open_to_unknown_calls(lock.kind)) candidate.evidence = Evidence::Likely;
    }
    const std::size_t with_only_past =
        std::ranges::count_if(lock.candidates, [](const auto& each) { return each.second.has_only_past; });
    const bool has_rivals = std::ranges::any_of(lock.candidates, [](const auto& each) {
      const Candidate& candidate = each.second;
      return candidate.evidence == Evidence::WillUnlock ||
             (candidate.evidence == Evidence::Likely && candidate.is_placed && !candidate.has_only_past);
    });
    if (with_only_past > 0 && lock.count_certain() + with_only_past <= room && !has_rivals &&
        is_only_unlocked_by_takers(lock)) {
      for (auto& [member, candidate] : lock.candidates) {
        if (candidate.has_only_past) candidate.evidence = evidence_of(candidate.sites);
      }
    }
    const std::size_t certain = lock.count_certain();
    std::vector<Holder> holders;
    for (const bool is_placed : {true, false}) {
      for (const auto& [member, candidate] : lock.candidates) {
        if (candidate.is_placed != is_placed || (certain == room && candidate.evidence >= Evidence::Likely)) continue;
        const Evidence evidence = certain > room ? std::max(candidate.evidence, Evidence::Likely) : candidate.evidence;
        for (const Pc site : candidate.sites.empty() ? std::vector{Pc()} : candidate.sites) {
          holders.push_back({evidence, subject_.snapshot.goroutines[member].id, site});
        }
      }
    }
    std::ranges::stable_sort(holders, {}, &Holder::evidence);
    const auto sure = static_cast<std::size_t>(
        std::ranges::lower_bound(holders, Evidence::Likely, {}, &Holder::evidence) - holders.begin());
    holders.resize(std::min({holders.size(), sure + most_guesses, most_listed_holders}));
    if (certain < room && !lock.kind.is_once && holders.size() < sure + most_guesses) {
      const auto [leaks, added] =
          leaks_.try_emplace({lock.kind.value, lock.kind.name, lock.kind.reads, lock.kind.packages});
      if (added) leaks->second = find_leaks(subject_.code, lock.kind);
      const bool has_candidate = holders.size() > sure;
      std::ranges::copy_if(leaks->second, std::back_inserter(holders), [&](const Holder& leak) {
        return holders.size() < sure + most_guesses && (!has_candidate || leak.evidence == Evidence::Returns);
      });
    }
    return holders;
  }

  using KindKey = std::tuple<std::optional<Value>, std::string, bool, std::set<std::string_view>>;

  const Subject& subject_;
  Routines& routines_;
  std::map<Address, Wanted> locks_;
  absl::flat_hash_map<std::uint32_t, Reach> examined_;  // By goroutine.
  std::map<KindKey, bool> paired_;
  std::map<KindKey, bool> open_;
  std::map<KindKey, std::vector<Holder>> leaks_;
  bool has_left_out_ = false;
};

// On every path.
const Change* surely_held(std::span<const Path> paths, std::size_t at_least) {
  const auto holds = [&](const Path& path) {
    return path.changes.size() >= at_least && std::ranges::none_of(path.changes, &Change::releases);
  };
  return !paths.empty() && std::ranges::all_of(paths, holds) ? paths[0].changes.data() : nullptr;
}

}  // namespace

void add_locks(const Subject& subject, WaitDetails& details) { HolderSearch(subject).search(details); }

void add_holdings(const Subject& subject, WaitDetails& details) {
  for (const std::vector<std::uint32_t>& group : subject.groups) {
    const Goroutine& example = subject.snapshot.goroutines[group[0]];
    std::size_t given_up = is_in_cond_wait(subject, group[0]) ? 1 : 0;
    for (const StackFrame frame : example.parked ? subject.stack_of(group[0]).frames : std::vector<StackFrame>()) {
      const CompiledFunction* function = subject.binary().function_at(frame.pc);
      if (function == nullptr || is_standard(*function)) continue;
      const std::span<const Path> paths = subject.code.changing_paths_to(frame, shallow);
      if (paths.empty()) continue;
      const Change* held = surely_held(paths, 1 + std::exchange(given_up, 0));
      if (held != nullptr && surely_held(subject.code.changing_paths_to(frame, first_reach), 1) != nullptr) {
        details.holdings.push_back(
            {example.id, held->sites[0], subject.code.names.of(*function, held->sites[0], held->lock)});
        break;
      }
      given_up = std::ranges::count_if(paths[0].changes, &Change::releases);
    }
  }
}

}  // namespace chanwatch::details
