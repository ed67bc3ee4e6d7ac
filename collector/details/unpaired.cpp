#include "collector/details/unpaired.hpp"

#include <algorithm>
#include <cstring>

#include "base/go_names.hpp"
#include "collector/binary/module_data.hpp"

namespace chanwatch::details {
namespace {

using namespace locks;
using Evidence = WaitDetails::Holder::Evidence;

constexpr std::size_t most_suspects = 3;
constexpr Reach search_reach = 1;

// The methods of the waiter's own type come first.
std::vector<const CompiledFunction*> functions_of(Routines& routines, const LockKind& kind, std::size_t& methods) {
  std::vector<const CompiledFunction*> found;
  for (const CompiledFunction& function : routines.binary().functions()) {
    const auto has_it = [&](std::string_view package) {
      return function.name.starts_with(package) && package_of(function.name) == package;
    };
    if (std::ranges::any_of(kind.packages, has_it) && is_lock_user(function)) found.push_back(&function);
  }
  const std::string_view type = kind.function.substr(0, std::min(kind.function.find(")."), kind.function.find('[')));
  const auto others =
      std::ranges::stable_partition(found, [&](const CompiledFunction* each) { return each->name.starts_with(type); });
  methods = kind.name.empty() ? found.size() : others.begin() - found.begin();
  return found;
}

bool calls(Routines& routines, const CompiledFunction& function, CallMeaning meaning) {
  return std::ranges::any_of(routines.named_in(function),
                             [&](const CompiledFunction* each) { return meaning_of(each->name) == meaning; });
}

class LeakSearch {
 public:
  LeakSearch(Code& code, const LockKind& kind) : code_(code), routines_(code.routines), kind_(kind) {}

  std::vector<WaitDetails::Holder> search() && {
    std::size_t methods = 0;
    const std::vector<const CompiledFunction*> functions = functions_of(routines_, kind_, methods);
    try {
      for (std::size_t index = 0; index < functions.size() && (index != methods || !has(forgets)); ++index) {
        const CompiledFunction& function = *functions[index];
        const bool only_forwards = function.wrapper && function.name.find(".gowrap") == std::string_view::npos;
        if (!only_forwards && routines_.touches_locks(function, shallow)) consider(function);
      }
    } catch (const OutOfWork&) {
      // What has been found so far is still worth showing.
      routines_.allow(0);
    }
    std::ranges::stable_sort(suspects_, std::greater(), &Suspect::weight);
    std::vector<WaitDetails::Holder> found;
    for (const auto& [weight, holder] : suspects_) {
      if (found.size() < most_suspects && (weight >= forgets || !has(forgets)) &&
          std::ranges::count(found, holder.taken_at, &WaitDetails::Holder::taken_at) == 0) {
        found.push_back(holder);
      }
    }
    return found;
  }

 private:
  enum Weight : std::uint8_t { may_panic, keeps, runs_callback, panics, forgets, forgets_this_field };
  struct Suspect {
    Weight weight;
    WaitDetails::Holder holder;
  };

  bool has(Weight least) const {
    return std::ranges::any_of(suspects_, [&](const Suspect& each) { return each.weight >= least; });
  }

  const Change* held_in(const Changes& changes, const CompiledFunction& function) const {
    const auto is_it = [&](const Change& each) { return kind_.seems_to_be(code_, function, each); };
    const auto first = std::ranges::find_if(changes, is_it);
    return first == changes.end() || first->releases ? nullptr : &*first;
  }

  void consider(const CompiledFunction& function) {
    const Flow* flow = routines_.flow_of(function);
    if (flow == nullptr) return;
    Paths paths(routines_, *flow, {search_reach});
    paths.run_from_entry({});
    // Its lock and its unlock may be under one condition that cannot be followed.
    const bool is_confused = std::ranges::any_of(paths.exits(), [&](const Exit& exit) {
      return std::ranges::any_of(
          exit.changes, [&](const Change& each) { return each.releases && kind_.seems_to_be(code_, function, each); });
    });
    for (const Exit& exit : paths.exits()) {
      const Change* held = held_in(exit.changes, function);
      if (held == nullptr) continue;
      const bool is_named = !kind_.name.empty() && code_.names.of(function, held->sites[0], held->lock) == kind_.name;
      const Weight weight = is_confused                  ? may_panic
                            : !paths.has_released(*held) ? keeps
                            : is_named                   ? forgets_this_field
                                                         : forgets;
      for (const Pc site : held->sites) suspects_.push_back({weight, {Evidence::Returns, {}, site, exit.after}});
    }
    for (BlockId id = 0; id < flow->blocks.size() && !calls(routines_, function, CallMeaning::RunDefers); ++id) {
      const Block& block = flow->blocks[id];
      const bool can_panic =
          block.end == End::Call && (block.meaning == CallMeaning::None || block.meaning == CallMeaning::Panics);
      for (const Path& path : can_panic ? paths.at(id) : std::span<const Path>()) {
        if (const Change* held = held_in(path.changes, function)) {
          const Weight weight = block.callee == nullptr                   ? runs_callback
                                : block.callee->name == "runtime.gopanic" ? panics
                                                                          : may_panic;
          suspects_.push_back({weight, {Evidence::Panics, {}, held->sites[0], block.after}});
        }
      }
    }
  }

  Code& code_;
  Routines& routines_;
  const LockKind& kind_;
  std::vector<Suspect> suspects_;
};

// The unlock of a defer statement counts in the function that has the statement.
bool is_deferred_call(Routines& routines, const CompiledFunction& function) {
  if (!function.wrapper) return false;
  if (function.name.find(".deferwrap") != std::string_view::npos) return true;
  // Go 1.21 names the wrappers of go and defer statements alike.
  const CompiledFunction* owner =
      routines.binary().function_named(function.name.substr(0, function.name.rfind(".func")));
  return owner != nullptr && owner != &function && !calls(routines, *owner, CallMeaning::Go);
}

// Method tables and function values follow the types.
bool is_in_table(const GoBinary& binary, const CompiledFunction& function) {
  const auto constants = binary.image().bytes_at(binary.module().types.begin);
  const std::uint64_t entry = function.entry.value();
  return memmem(constants.data(), constants.size(), &entry, sizeof entry) != nullptr;
}

}  // namespace

std::vector<WaitDetails::Holder> find_leaks(Code& code, const LockKind& kind) {
  return LeakSearch(code, kind).search();
}

bool may_be_unlocked_by_others(Code& code, const LockKind& kind) {
  Routines& routines = code.routines;
  const auto is_linked = [&](std::string_view name) { return routines.binary().function_named(name) != nullptr; };
  if (is_linked(kind.reads ? "sync.(*RWMutex).RUnlock-fm" : "sync.(*RWMutex).Unlock-fm") ||
      (!kind.reads && is_linked("sync.(*Mutex).Unlock-fm"))) {
    return true;
  }
  std::size_t methods = 0;
  return std::ranges::any_of(functions_of(routines, kind, methods), [&](const CompiledFunction* function) {
    if (is_deferred_call(routines, *function) || !routines.touches_locks(*function, shallow)) return false;
    const Flow* flow = routines.flow_of(*function);
    if (flow == nullptr) return true;
    Paths paths(routines, *flow, {search_reach});
    paths.run_from_entry({});
    const auto releases = [&](const auto& way) {
      return std::ranges::any_of(
          way.changes, [&](const Change& each) { return each.releases && kind.may_be(code, *function, each); });
    };
    // A worker may never return.
    for (BlockId id = 0; id < flow->blocks.size(); ++id) {
      if (std::ranges::any_of(paths.at(id), releases)) return true;
    }
    return std::ranges::any_of(paths.exits(), releases);
  });
}

bool has_indirect_unlock_and_lock(Code& code, const LockKind& kind) {
  Routines& routines = code.routines;
  std::size_t methods = 0;
  const std::vector<const CompiledFunction*> functions = functions_of(routines, kind, methods);
  const auto has_one_that = [&](bool releases) {
    return std::ranges::any_of(functions, [&](const CompiledFunction* function) {
      const auto only_changes_it = [&](const Exit& exit) {
        return exit.changes.size() == 1 && exit.changes[0].releases == releases &&
               kind.may_be(code, *function, exit.changes[0]);
      };
      return routines.is_small(*function) && function->name.find(".func") == std::string_view::npos &&
             !is_deferred_call(routines, *function) &&
             std::ranges::any_of(routines.effect_of(*function, *function, shallow).exits, only_changes_it) &&
             is_in_table(routines.binary(), *function);
    });
  };
  return has_one_that(true) && has_one_that(false);
}

}  // namespace chanwatch::details
