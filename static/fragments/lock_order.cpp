#include "static/fragments/lock_order.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/dynamic_bitset.hpp>

#include "base/components.hpp"
#include "static/fragments/call_graph.hpp"
#include "static/fragments/nil_values.hpp"
#include "static/fragments/sources.hpp"

namespace chanwatch::fragments {
namespace {

using ir::CallMode;
using ir::Op;
using stdlib::Operation;
using Locks = boost::dynamic_bitset<>;  // By index. Those that no field names share one.

constexpr std::size_t unnamed = 0;

template <typename Visit>
void for_each_lock(const Locks& locks, Visit visit) {
  for (std::size_t lock = locks.find_first(); lock != Locks::npos; lock = locks.find_next(lock)) {
    visit(lock);
  }
}

class LockOrder {
 public:
  explicit LockOrder(const Catalog& catalog) : catalog_(catalog), graph_(catalog.call_graph()), nils_(catalog) {
    for_each_site([&](Site site) {
      const LockUse use = lock_use_at(catalog, site);
      if (use.field && indices_.try_emplace(use.field, fields_.size()).second) {
        fields_.push_back(use.field);
      }
    });
    none_.resize(fields_.size());
    doubts_.resize(fields_.size());
    after_.resize(fields_.size());
    summaries_.assign(graph_.size(), {none_, none_, none_, none_});
    summarise();
    for (const ir::FunctionId id : catalog.callees_first()) {
      if (catalog_.is_followed(id) && (summaries_[id].takes.any() || summaries_[id].unlocks)) {
        follow_sections(id);
      }
    }
    find_aliases();
    find_cycles();
    for_each_site([&](Site site) {
      find_pulls(site);
      find_method_values(site);
    });
    find_writes();
    spread_doubts();
  }

  std::map<FieldKey, std::string> doubts() const {
    std::map<FieldKey, std::string> by_field;
    for (const auto& [field, index] : indices_) {
      if (!doubts_[index].empty()) {
        by_field[field] = doubts_[index];
      }
    }
    return by_field;
  }

 private:
  // Of a function, with all that it calls.
  struct Summary {
    Locks takes;
    Locks takes_unseen;  // In a call that does not name its callee, which a lock's fragment may not enter.
    Locks releases;      // Its caller holds these.
    Locks keeps;         // It may return with these.
    bool unlocks = false;
    bool waits = false;
    bool sleeps = false;  // On a Cond, whose lock its caller holds.
    bool panics = false;
    bool watches = false;  // It takes a lock or reads an atomic, and so may see what another goroutine has changed.
  };

  template <typename Visit>
  void for_each_site(Visit visit) const {
    for (ir::FunctionId id = 0; id < std::ssize(catalog_.program().functions); ++id) {
      for (ir::ValueId at = 0; catalog_.is_checked(id) && at < std::ssize(catalog_.function(id).values); ++at) {
        visit(Site{id, at});
      }
    }
  }

  std::size_t index_of(const LockUse& use) const { return use.field ? indices_.at(use.field) : unnamed; }
  std::string name_of(std::size_t lock) const {
    return lock == unnamed ? "another lock" : catalog_.name_of(fields_[lock]);
  }

  ir::TypeId type_of(std::size_t lock) const {
    const FieldKey field = fields_[lock];
    return field.owner == ir::none ? catalog_.program().globals[field.index].type
                                   : catalog_.type(field.owner).fields[field.index].type;
  }
  bool is_pointer(std::size_t lock) const { return catalog_.type(type_of(lock)).kind == ir::TypeKind::Pointer; }

  void doubt(std::size_t lock, const std::string& reason, Site site) {
    if (doubts_[lock].empty()) {
      doubts_[lock] = reason + ": " + catalog_.place_of(site);
    }
  }

  bool is_timer(Site channel) const {
    return std::ranges::all_of(sources_of(catalog_, channel), [&](Site source) {
      const ir::Function& function = catalog_.function(source.function);
      const ir::Value& made = function.values[source.value];
      const stdlib::Type owner = catalog_.library_owner(catalog_.field_of(function, source.value));
      const Intrinsic maker = catalog_.intrinsic(function, made);
      return maker == Intrinsic::After || maker == Intrinsic::Tick || owner == stdlib::Type::Timer ||
             owner == stdlib::Type::Ticker;
    });
  }

  bool watches_at(Site site) const {
    const stdlib::Function callee = catalog_.library(catalog_.callee(site));
    const Intrinsic use = lock_use_at(catalog_, site).intrinsic;
    return (use >= Intrinsic::Lock && use <= Intrinsic::TryRLock) ||
           (callee.package == stdlib::Package::Atomic && !callee.is(Operation::AtomicAdd));
  }

  // Whether this ends the header of a loop that counts nothing, and that sleeps or watches what others change.
  bool polls_at(Site site) const {
    const ir::Function& function = catalog_.function(site.function);
    if (const Op op = function.values[site.value].op; op != Op::If && op != Op::Jump) {
      return false;
    }
    const Flow& flow = catalog_.flow(site.function);
    const Loop* loop = flow.loop_headed_at(site.value);
    const auto counts = [&](BlockId exit) {
      const ir::Value& test = function.values[condition_of(function, exit)];
      const auto is_counter = [&](ir::ValueId id) {
        const ir::Value& value = function.values[id];
        return catalog_.shapes().width(value.type) == 1 &&
               catalog_.shapes().lanes(value.type)[0].kind == LaneKind::Number &&
               function.values[value.op == Op::BinOp ? as<ir::BinOp>(value).x : id].op == Op::Phi;
      };
      return test.op == Op::BinOp
                 ? std::ranges::any_of(test.uses(), is_counter)
                 : test.op == Op::Extract && function.values[as<ir::Extract>(test).tuple].op == Op::Next;
    };
    if (loop == nullptr || std::ranges::any_of(loop->exits, counts)) {
      return false;
    }
    for (ir::ValueId at = function.blocks.front().first; at < function.blocks.back().end; ++at) {
      const ir::Value& value = function.values[at];
      const ir::FunctionId callee = static_callee(function, value);
      const ir::FunctionId named = graph_.callees({site.function, at}).named;
      const bool pauses = value.op == Op::Receive || is_blocking_select(value) ||
                          catalog_.library(callee).is(Operation::Sleep, Operation::Yield) ||
                          (named != ir::none && summaries_[named].watches) ||
                          (catalog_.is_checked(site.function) && watches_at({site.function, at}));
      if (pauses && flow.is_in(*loop, at)) {
        return true;
      }
    }
    return false;
  }

  // A wait that time does not end.
  bool waits_at(Site site) const {
    const ir::Value& value = catalog_.value(site);
    if (const auto select = as_if<ir::Select>(value)) {
      return select->blocks && std::ranges::none_of(select->cases, [&](const ir::SelectCase& each) {
               return !each.sends && is_timer({site.function, each.channel});
             });
    }
    return value.op == Op::Send ||
           (value.op == Op::Receive && !is_timer({site.function, as<ir::Receive>(value).channel})) || polls_at(site) ||
           (!is_call(value, CallMode::Go) &&
            catalog_.library(catalog_.callee(site)).is(Operation::GroupWait, Operation::UsePipe));
  }

  // Apart from what the named callee does.
  bool panics_at(Site site) const {
    const ir::Function& function = catalog_.function(site.function);
    const ir::Value& value = function.values[site.value];
    if (catalog_.is_panic(function, value) || checks_its_operands(catalog_, site)) {
      return true;
    }
    if (const ir::FunctionId callee = static_callee(function, value); callee != ir::none) {
      const stdlib::Function library = catalog_.library(callee);
      const bool is_atomic =
          (library.receiver == stdlib::Type::AtomicInteger || library.receiver == stdlib::Type::AtomicBool) &&
          function.values[as<ir::Call>(value).arguments[0]].op != Op::Load;
      return !catalog_.is_followed(callee) && catalog_.intrinsic(callee) == Intrinsic::None && !never_panics(library) &&
             !is_atomic;
    }
    if (dereferenced_by(value) != ir::none) {
      return nils_.may_be_nil(site);
    }
    return value.op == Op::Call || value.op == Op::Invoke || value.op == Op::Send ||
           is_builtin(value, ir::BuiltinName::Close);
  }

  // What one instruction adds, given the summaries of what it calls.
  Summary summary_at(Site site, bool panics_known = false) const {
    Summary summary{none_, none_};
    const ir::Value& value = catalog_.value(site);
    if (is_call(value, CallMode::Go)) {
      return summary;
    }
    if (catalog_.is_checked(site.function)) {
      const LockUse use = lock_use_at(catalog_, site);
      if (takes_lock(use.intrinsic)) {
        summary.takes.set(index_of(use));
      }
      summary.watches = watches_at(site);
      summary.unlocks = use.intrinsic != Intrinsic::None;
      summary.sleeps = catalog_.intrinsic(catalog_.function(site.function), value) == Intrinsic::CondWait;
    }
    summary.waits = waits_at(site);
    // Most functions are seen to panic early, and the test is not cheap.
    summary.panics = panics_known || panics_at(site);
    const CallGraph::Callees& callees = graph_.callees(site);
    if (callees.named != ir::none) {
      add(summary, summaries_[callees.named]);
    }
    for (const CallGraph::Node other : callees.others) {
      add(summary, summaries_[other]);
      summary.takes_unseen |= summaries_[other].takes;
    }
    return summary;
  }

  static void add(Summary& to, const Summary& from) {
    to.takes |= from.takes;
    to.takes_unseen |= from.takes_unseen;
    to.unlocks |= from.unlocks;
    to.waits |= from.waits;
    to.sleeps |= from.sleeps;
    to.watches |= from.watches;
    to.panics |= from.panics;
  }

  void summarise() {
    const std::size_t functions = catalog_.program().functions.size();
    for_each_component(
        graph_.size(), [&](CallGraph::Node node) -> const auto& { return graph_.successors(node); },
        [&](std::span<const CallGraph::Node> component) {
          Summary all{none_, none_, none_, none_};
          bool unnamed_call = false;  // Within the component.
          for (const CallGraph::Node node : component) {
            for (const CallGraph::Node next : graph_.successors(node)) {
              add(all, summaries_[next]);
            }
            const auto id = static_cast<ir::FunctionId>(node);
            for (ir::ValueId at = 0;
                 node < functions && catalog_.is_followed(id) && at < std::ssize(catalog_.function(id).values); ++at) {
              add(all, summary_at({id, at}, all.panics));
              unnamed_call =
                  unnamed_call || std::ranges::any_of(graph_.callees({id, at}).others, [&](CallGraph::Node other) {
                    return std::ranges::find(component, other) != component.end();
                  });
            }
          }
          all.takes_unseen |= unnamed_call ? all.takes : none_;
          // A Cond releases one lock only.
          all.waits |= all.sleeps && all.takes.any();
          for (const CallGraph::Node node : component) {
            summaries_[node] = all;
          }
        });
  }

  struct Sections {
    std::vector<std::optional<Locks>> at_start;  // By block: what may be held.
    Locks at_return;
    Locks deferred;  // Released by a deferred call.
    Locks releases;
  };

  void step(Site site, Locks& held, Sections& sections) const {
    const ir::Value& value = catalog_.value(site);
    if (value.op == Op::Return) {
      sections.at_return |= held;
    }
    if (!value.is_call()) {
      return;
    }
    Locks released = none_;
    Locks taken = none_;
    const LockUse use = catalog_.is_checked(site.function) ? lock_use_at(catalog_, site) : LockUse{};
    if (const ir::FunctionId callee = graph_.callees(site).named; callee != ir::none) {
      released = summaries_[callee].releases;
      taken = summaries_[callee].keeps;
    } else if (use.intrinsic != Intrinsic::None && use.intrinsic != Intrinsic::OnceDo) {
      (releases_lock(use.intrinsic) ? released : taken).set(index_of(use));
    }
    sections.releases |= released - held - (is_call(value, CallMode::Defer) ? summaries_[site.function].takes : none_);
    if (is_call(value, CallMode::Defer)) {
      sections.deferred |= released;
    } else {
      held = (held - released) | (is_call(value, CallMode::Go) ? none_ : taken);
    }
  }

  Sections find_sections(ir::FunctionId id, const Locks& at_entry) const {
    const ir::Function& function = catalog_.function(id);
    Sections sections{std::vector<std::optional<Locks>>(function.blocks.size()), none_, none_, none_};
    sections.at_start[0] = at_entry;
    for (std::vector<BlockId> open{0}; !open.empty();) {
      const ir::Block& block = function.blocks[open.back()];
      Locks held = *sections.at_start[open.back()];
      open.pop_back();
      for (ir::ValueId at = block.first; at < block.end; ++at) {
        step({id, at}, held, sections);
      }
      const ir::Value& ending = function.values[block.end - 1];
      const LockUse tried = ending.op == Op::If && catalog_.is_checked(id)
                                ? lock_use_at(catalog_, {id, as<ir::If>(ending).condition})
                                : LockUse{};
      for (const BlockId next : block.next) {
        std::optional<Locks>& known = sections.at_start[next];
        if (!known || !held.is_subset_of(*known)) {
          known = known.value_or(none_) | held;
          open.push_back(next);
        }
        if (tried.intrinsic == Intrinsic::TryLock || tried.intrinsic == Intrinsic::TryRLock) {
          held.reset(index_of(tried));  // The second way is its failure.
        }
      }
    }
    return sections;
  }

  // By instruction: the locks whose release is deferred on every path to it, or is about to be.
  std::vector<Locks> find_guarded(ir::FunctionId id) const {
    const ir::Function& function = catalog_.function(id);
    std::vector<Locks> guarded(function.values.size(), ~none_);
    guarded[function.blocks[0].first] = none_;
    for (bool shrunk = true; std::exchange(shrunk, false);) {
      for (const ir::Block& block : function.blocks) {
        Sections sections{{}, none_, guarded[block.first], none_};
        Locks held = none_;
        for (ir::ValueId at = block.first; at < block.end; ++at) {
          guarded[at] = sections.deferred;
          step({id, at}, held, sections);
        }
        for (const BlockId next : block.next) {
          Locks& known = guarded[function.blocks[next].first];
          shrunk |= !known.is_subset_of(sections.deferred);
          known &= sections.deferred;
        }
      }
    }
    // The way to the lock in `defer s.mu.Unlock()` has just been taken for the Lock.
    for (ir::ValueId at = function.blocks.back().end - 2; at >= function.blocks[0].first; --at) {
      const ir::Value& value = function.values[at];
      const bool leads_on = (value.op == Op::FieldAddr || value.op == Op::Load || value.op == Op::IndexAddr) &&
                            uses(function.values[at + 1], at);
      if (leads_on || (is_call(value, CallMode::Defer))) {
        guarded[at] = guarded[at + 1];
      }
    }
    return guarded;
  }

  // The locks that a panic must not leave held: all if it is recovered, or else those that a deferred call waits for.
  Locks needed_after_panic(ir::FunctionId id) const {
    Locks needed = catalog_.catches(id) || graph_.is_recovered(id) ? ~none_ : none_;
    for (Site site{id, 0}; site.value < std::ssize(catalog_.function(id).values); ++site.value) {
      if (const ir::Value& value = catalog_.value(site); is_call(value, CallMode::Defer)) {
        needed |= summary_at(site).takes;
      }
    }
    return needed;
  }

  void follow_sections(ir::FunctionId id) {
    const ir::Function& function = catalog_.function(id);
    const Locks lent = find_sections(id, none_).releases;
    Sections sections = find_sections(id, lent);
    const Locks kept = sections.at_return - sections.deferred;
    const std::vector<Locks> guarded = find_guarded(id);
    const Locks needed = needed_after_panic(id);
    const Flow& flow = catalog_.flow(id);
    Locks kept_for_ever = none_;  // Held where an endless loop starts, and nowhere in it free.
    Locks freed = none_;
    for (BlockId block = 0; block < std::ssize(function.blocks); ++block) {
      Locks held = sections.at_start[block].value_or(none_);
      kept_for_ever |= flow[block].spins ? held : none_;
      for (Site site{id, function.blocks[block].first}; site.value < function.blocks[block].end; ++site.value) {
        const ir::Value& value = function.values[site.value];
        const bool defers = is_call(value, CallMode::Defer);
        if (value.is_call() || held.any()) {
          judge(site, defers ? (held & sections.at_return) | kept : held,
                defers ? none_ : held - guarded[site.value] - lent, needed);
        }
        step(site, held, sections);
        freed |= flow[block].endless && flow[block].repeats ? ~held : none_;
      }
    }
    for_each_lock(kept_for_ever - freed,
                  [&](std::size_t lock) { doubt(lock, "the lock is held by code that may never go on", {id}); });
    summaries_[id].releases = lent;
    summaries_[id].keeps = kept;
  }

  Locks released_in_loop(Site header) const {
    const Flow& flow = catalog_.flow(header.function);
    const Loop& loop = *flow.loop_headed_at(header.value);
    const std::vector<ir::Block>& blocks = catalog_.function(header.function).blocks;
    Locks released = none_;
    for (Site site{header.function, blocks.front().first}; site.value < blocks.back().end; ++site.value) {
      const LockUse use = catalog_.is_checked(site.function) ? lock_use_at(catalog_, site) : LockUse{};
      if (flow.is_in(loop, site.value) && releases_lock(use.intrinsic) &&
          is_call(catalog_.value(site), CallMode::Call)) {
        released.set(index_of(use));
      }
    }
    return released;
  }

  // A panic here would leave the locks in `unguarded` held.
  void judge(Site site, Locks held, const Locks& unguarded, const Locks& needed) {
    Summary summary = summary_at(site);
    const LockUse use = catalog_.is_checked(site.function) ? lock_use_at(catalog_, site) : LockUse{};
    if (const ir::FunctionId named = graph_.callees(site).named; named != ir::none) {
      held -= summaries_[named].releases;  // The callee's own sections cover these.
    } else if (use.intrinsic == Intrinsic::OnceDo) {
      held.set(index_of(use));
    } else if (use.intrinsic != Intrinsic::None) {
      summary.panics = false;
    }
    if (polls_at(site)) {
      held -= released_in_loop(site);
    }
    const bool leaves = catalog_.intrinsic(catalog_.function(site.function), catalog_.value(site)) == Intrinsic::Goexit;
    const bool may_stop = graph_.may_not_return(site) || (leaves && unguarded.any());
    for_each_lock(held, [&](std::size_t lock) {
      if (may_stop) {
        doubt(lock, "the lock is held by code that may never go on", site);
      }
      for_each_lock(summary.takes, [&](std::size_t next) { after_[lock].try_emplace(next, site); });
      if (summary.takes_unseen[lock] && lock != unnamed) {
        doubt(lock, "a call that is not followed may take the lock while it is held", site);
      }
      if (summary.waits || (summary.sleeps && held.count() > 1)) {
        doubt(lock, "the lock is held while its goroutine waits for another", site);
      }
      if (unguarded[lock] && summary.panics && needed[lock]) {
        doubt(lock, "a panic that is recovered or delayed may leave the lock held", site);
      }
    });
  }

  // A pointer may point to a lock that also has another name.
  void find_aliases() {
    const auto is_shared = [&](std::size_t lock) {
      return lock == unnamed || is_pointer(lock) || catalog_.is_lent(fields_[lock]);
    };
    const auto is_indirect = [&](std::size_t lock) { return lock == unnamed || is_pointer(lock); };
    for (std::size_t lock = 0; lock < fields_.size(); ++lock) {
      for (const auto& [next, site] : after_[lock]) {
        if (next != lock && is_shared(lock) && is_shared(next) && (is_indirect(lock) || is_indirect(next))) {
          for (const std::size_t each : {lock, next}) {
            doubt(each, "two locks that are held at once may be the same", site);
          }
        }
      }
    }
  }

  void find_cycles() {
    std::vector<std::vector<std::uint32_t>> edges(fields_.size());
    for (std::size_t lock = 0; lock < fields_.size(); ++lock) {
      for (const auto& [next, site] : after_[lock]) {
        edges[lock].push_back(next);
      }
    }
    for_each_component(
        edges.size(), [&](std::uint32_t lock) -> const auto& { return edges[lock]; },
        [&](std::span<const std::uint32_t> cycle) {
          for (const std::uint32_t lock : cycle) {
            for (const auto& [next, site] : after_[lock]) {
              if (next != lock && std::ranges::count(cycle, next) != 0 && doubts_[lock].empty()) {
                doubts_[lock] = fmt::format("locks are taken in both orders: {} before {} at {}", name_of(lock),
                                            name_of(next), catalog_.place_of(site));
              }
            }
          }
        });
  }

  void doubt_locks_in(ir::TypeId type, const char* reason, Site site) {
    for (const Lane& lane : type == ir::none ? std::span<const Lane>() : catalog_.shapes().lanes(type)) {
      if (lane.kind != LaneKind::Part) {
        continue;
      }
      if (const auto found = indices_.find(lane.field); found != indices_.end()) {
        doubt(found->second, reason, site);
      } else if (catalog_.type(lane.type).kind == ir::TypeKind::Array) {
        doubt_locks_in(catalog_.type(lane.type).elem, reason, site);
      }
    }
  }

  // An iterator that is pulled from stands still between its values, with whatever it holds.
  void find_pulls(Site site) {
    if (catalog_.library(catalog_.callee(site)).is(Operation::PullIterator)) {
      for_each_lock(summary_at(site).takes,
                    [&](std::size_t lock) { doubt(lock, "the lock is held by code that may never go on", site); });
    }
  }

  void find_method_values(Site site) {
    if (const ir::ValueId lock = lock_bound_at(catalog_, site); lock != ir::none) {
      const auto named = indices_.find(catalog_.field_of(catalog_.function(site.function), lock));
      doubt(named == indices_.end() ? unnamed : named->second, "a method of the lock is used as a value", site);
    }
  }

  // Generic code of a dependency or of the standard library can copy a lock as well as the module's own can.
  void find_writes() {
    std::set<std::int32_t> setting;  // The packages that write by reflection.
    std::vector<Site> reflected;
    for (ir::FunctionId id = 0; id < std::ssize(catalog_.program().functions); ++id) {
      const ir::Function& function = catalog_.function(id);
      for (Site site{id, 0}; site.value < std::ssize(function.values); ++site.value) {
        find_copies(site);
        const ir::Value& value = function.values[site.value];
        const stdlib::Function callee = catalog_.library(catalog_.is_standard(id) ? ir::none : catalog_.callee(site));
        if (callee.is(Operation::ValueOf)) {
          reflected.push_back({id, as<ir::Call>(value).arguments[0]});
        } else if (callee.is(Operation::SortSlice, Operation::Swapper)) {
          doubt_locks_behind({id, as<ir::Call>(value).arguments[0]}, false);
        } else if (callee.is(Operation::Assign)) {
          setting.insert(function.package);
        } else if (value.op == Op::Convert && catalog_.is_checked(id) &&
                   catalog_.type(value.type).kind == ir::TypeKind::Unsafe) {
          doubt_locks_in(catalog_.type(function.values[as<ir::Conversion>(value).x].type).elem,
                         "the lock is given to unsafe code", site);
        }
      }
    }
    for (const Site value : reflected) {
      if (setting.contains(catalog_.function(value.function).package)) {
        doubt_locks_behind(value, catalog_.is_checked(value.function));
      }
    }
  }

  // In what the pointer or slice in an interface refers to. With `any_type`, one of unknown origin may be any.
  void doubt_locks_behind(Site interface, bool any_type) {
    const auto doubt_boxed = [&](Site site) {
      if (const ir::Value& value = catalog_.value(site); value.op == Op::MakeInterface) {
        doubt_locks_in(catalog_.type(boxed_in(catalog_.function(site.function), value)).elem,
                       "the lock may be overwritten by reflection", interface);
      }
    };
    for (const Site source : sources_of(catalog_, interface)) {
      if (catalog_.value(source).op == Op::MakeInterface || !any_type) {
        doubt_boxed(source);
      } else {
        for_each_site(doubt_boxed);
      }
    }
  }

  void find_copies(Site site) {
    const ir::Function& function = catalog_.function(site.function);
    const ir::Value& value = function.values[site.value];
    if (function.kind == ir::FunctionKind::Initializer ||
        (function.kind == ir::FunctionKind::Wrapper && !catalog_.is_invoked(site.function) &&
         catalog_.users(site.function).empty())) {
      return;
    }
    const char* reason = value.op == Op::Store ? "the lock is overwritten" : "the lock is copied";
    if (is_builtin(value, ir::BuiltinName::Append) || is_builtin(value, ir::BuiltinName::Copy) ||
        is_builtin(value, ir::BuiltinName::Clear)) {
      doubt_locks_in(catalog_.type(function.values[as<ir::Builtin>(value).arguments[0]].type).elem, reason, site);
    }
    if (value.op != Op::Load && value.op != Op::Store) {
      return;
    }
    const ir::Value& address = function.values[dereferenced_by(value)];
    const ir::TypeId type = catalog_.type(address.type).elem;
    const auto named = indices_.find(catalog_.field_of(function, dereferenced_by(value)));
    const bool is_lock = named != indices_.end() &&
                         (catalog_.shapes().is_part(type) || (value.op == Op::Store && address.op != Op::Load));
    if ((is_lock || catalog_.shapes().holds_primitive(type)) && !is_still_private(function, site.value)) {
      is_lock ? doubt(named->second, reason, site) : doubt_locks_in(type, reason, site);
    }
  }

  // Whoever waits for a doubtful lock may keep the one that it holds.
  void spread_doubts() {
    for (bool grown = true; std::exchange(grown, false);) {
      for (std::size_t lock = 0; lock < fields_.size(); ++lock) {
        for (const auto& [next, site] : after_[lock]) {
          if (doubts_[lock].empty() && !doubts_[next].empty()) {
            doubts_[lock] = fmt::format("the lock is held while an undecided one is taken: {} at {}", name_of(next),
                                        catalog_.place_of(site));
            grown = true;
          }
        }
      }
    }
  }

  const Catalog& catalog_;
  const CallGraph& graph_;
  const NilValues nils_;
  std::vector<FieldKey> fields_{FieldKey{}};
  std::map<FieldKey, std::size_t> indices_;
  Locks none_;
  std::vector<Summary> summaries_;                  // By node.
  std::vector<std::map<std::size_t, Site>> after_;  // By lock: those that are taken while it is held, and where.
  std::vector<std::string> doubts_;
};

}  // namespace

LockUse lock_use_at(const Catalog& catalog, Site site) {
  const ir::Function& function = catalog.function(site.function);
  const ir::Value& value = function.values[site.value];
  if (const auto invoke = as_if<ir::Invoke>(value)) {
    const ir::Selector& selector = catalog.program().selectors[invoke->selector];
    const ir::Type& signature = catalog.type(selector.signature);
    const bool may_lock = selector.name.ends_with("ock") && signature.fields.empty() && signature.results.empty();
    return {may_lock ? intrinsic_of(stdlib::method(stdlib::Type::RWMutex, selector.name)) : Intrinsic::None,
            invoke->callee};
  }
  const Intrinsic intrinsic = catalog.intrinsic(function, value);
  if (!acts_on_lock(intrinsic)) {
    return {};
  }
  const ir::ValueId lock = as<ir::Call>(value).arguments[0];
  return {intrinsic, lock, catalog.field_of(function, lock)};
}

ir::ValueId lock_bound_at(const Catalog& catalog, Site site) {
  const auto closure = as_if<ir::MakeClosure>(catalog.value(site));
  const ir::FunctionId method = closure ? function_of(catalog.function(site.function), site.value) : ir::none;
  return catalog.library(method).is(Operation::BindLock) ? closure->bindings[0] : ir::none;
}

std::map<FieldKey, std::string> find_lock_doubts(const Catalog& catalog) { return LockOrder(catalog).doubts(); }

}  // namespace chanwatch::fragments
