#include "static/extract/lock_order.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/dynamic_bitset.hpp>

#include "static/components.hpp"
#include "static/extract/call_graph.hpp"
#include "static/extract/sources.hpp"

namespace chanwatch::extract {
namespace {

using ir::CallMode;
using ir::Op;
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
  explicit LockOrder(const Catalog& catalog) : catalog_(catalog), graph_(catalog.call_graph()) {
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
      if (graph_.is_followed(id) && (summaries_[id].takes.any() || summaries_[id].unlocks)) {
        follow_sections(id);
      }
    }
    find_aliases();
    find_cycles();
    for_each_site([&](Site site) { find_copies(site); });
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
    bool sleeps = false;               // On a Cond, whose lock its caller holds.
    Recovery panics = Recovery::None;  // None, a panic statement, or a run-time error.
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

  // A wait that time does not end.
  bool waits_at(Site site) const {
    const ir::Value& value = catalog_.value(site);
    const auto is_timer = [&](std::size_t operand) {
      const ir::TypeId channel = catalog_.value({site.function, value.operands[operand]}).type;
      return catalog_.type(catalog_.type(channel).elem).name == "time.Time";
    };
    if (value.op == Op::Select) {
      bool timed = false;
      for (std::size_t index = 0; index < value.case_count(); ++index) {
        timed = timed || (!value.case_sends(index) && is_timer(2 * index));
      }
      return value.numbers[0] != 0 && !timed;
    }
    const ir::FunctionId callee = static_callee(catalog_.function(site.function), value);
    return value.op == Op::Send || (value.op == Op::Receive && !is_timer(0)) ||
           (callee != ir::none && value.mode() != CallMode::Go &&
            (catalog_.intrinsic(callee) == Intrinsic::GroupWait ||
             catalog_.function(callee).name.starts_with("io.(*Pipe")));
  }

  // Apart from what the named callee does.
  Recovery panics_at(Site site) const {
    const ir::Function& function = catalog_.function(site.function);
    const ir::Value& value = function.values[site.value];
    const ir::FunctionId callee = static_callee(function, value);
    if (catalog_.is_panic(function, value)) {
      return Recovery::Written;
    }
    const auto is_fetched = [&](Op op) {
      return op == Op::Call || op == Op::Lookup || op == Op::Load || op == Op::Phi;
    };
    const bool fails =
        callee != ir::none ? !graph_.is_followed(callee) && catalog_.intrinsic(callee) == Intrinsic::None &&
                                 !never_panics(catalog_.function(callee).name)
        : value.op == Op::FieldAddr || value.op == Op::Load
            ? is_fetched(function.values[value.operands[0]].op) && !is_captured({site.function, value.operands[0]})
            : value.op == Op::Call || value.op == Op::Invoke || value.op == Op::MapUpdate || value.op == Op::Send ||
                  is_builtin(value, "close") || checks_its_operands(catalog_, site);
    return fails ? Recovery::Any : Recovery::None;
  }

  bool is_captured(Site pointer) const {
    const ir::Value& value = catalog_.value(pointer);
    return value.op == Op::Load && catalog_.is_assigned_once({pointer.function, value.operands[0]});
  }

  // Written is the surer of the two, so it prevails.
  static Recovery either(Recovery one, Recovery other) {
    return one == Recovery::None || other == Recovery::Written ? other : one;
  }

  // What one instruction adds, given the summaries of what it calls.
  Summary summary_at(Site site) const {
    Summary summary{none_, none_};
    const ir::Value& value = catalog_.value(site);
    if (value.is_call() && value.mode() == CallMode::Go) {
      return summary;
    }
    if (catalog_.is_checked(site.function)) {
      const LockUse use = lock_use_at(catalog_, site);
      if (use.intrinsic == Intrinsic::Lock || use.intrinsic == Intrinsic::RLock || use.intrinsic == Intrinsic::OnceDo) {
        summary.takes.set(index_of(use));
      }
      summary.unlocks = use.intrinsic != Intrinsic::None;
      summary.waits = waits_at(site);
      summary.sleeps = catalog_.intrinsic(catalog_.function(site.function), value) == Intrinsic::CondWait;
    }
    summary.panics = panics_at(site);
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
    to.panics = either(to.panics, from.panics);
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
                 node < functions && graph_.is_followed(id) && at < std::ssize(catalog_.function(id).values); ++at) {
              add(all, summary_at({id, at}));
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
    sections.releases |= released - held - (value.mode() == CallMode::Defer ? summaries_[site.function].takes : none_);
    if (value.mode() == CallMode::Defer) {
      sections.deferred |= released;
    } else {
      held = (held - released) | (value.mode() == CallMode::Go ? none_ : taken);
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
      const LockUse tried =
          ending.op == Op::If && catalog_.is_checked(id) ? lock_use_at(catalog_, {id, ending.operands[0]}) : LockUse{};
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

  void follow_sections(ir::FunctionId id) {
    const ir::Function& function = catalog_.function(id);
    const Locks lent = find_sections(id, none_).releases;
    Sections sections = find_sections(id, lent);
    const Locks kept = sections.at_return - sections.deferred;
    const Recovery recovery = catalog_.catches(id) ? Recovery::Any : graph_.recovery(id);
    const Flow& flow = catalog_.flow(id);
    Locks kept_for_ever = none_;  // Held where an endless loop starts, and nowhere in it free.
    Locks freed = none_;
    for (BlockId block = 0; block < std::ssize(function.blocks); ++block) {
      Locks held = sections.at_start[block].value_or(none_);
      kept_for_ever |= flow[block].spins ? held : none_;
      for (Site site{id, function.blocks[block].first}; site.value < function.blocks[block].end; ++site.value) {
        const ir::Value& value = function.values[site.value];
        const bool defers = value.is_call() && value.mode() == CallMode::Defer;
        if (value.is_call() || held.any()) {
          judge(site, defers ? (held & sections.at_return) | kept : held,
                defers ? none_ : held - sections.deferred - lent, recovery);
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

  // A panic here would leave the locks in `unguarded` held.
  void judge(Site site, Locks held, const Locks& unguarded, Recovery recovery) {
    Summary summary = summary_at(site);
    const LockUse use = catalog_.is_checked(site.function) ? lock_use_at(catalog_, site) : LockUse{};
    if (const ir::FunctionId named = graph_.callees(site).named; named != ir::none) {
      held -= summaries_[named].releases;  // The callee's own sections cover these.
    } else if (use.intrinsic == Intrinsic::OnceDo) {
      held.set(index_of(use));
    } else if (use.intrinsic != Intrinsic::None) {
      summary.panics = Recovery::None;
    }
    const ir::FunctionId callee = static_callee(catalog_.function(site.function), catalog_.value(site));
    const bool may_stop =
        callee != ir::none && catalog_.value(site).mode() != CallMode::Go &&
        (catalog_.may_not_return(callee) || (catalog_.intrinsic(callee) == Intrinsic::Goexit && unguarded.any()));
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
      if (unguarded[lock] && summary.panics != Recovery::None && recovery >= summary.panics) {
        doubt(lock, "a panic that is recovered may leave the lock held", site);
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
    for (const Lane& lane : catalog_.shapes().lanes(type)) {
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

  void find_copies(Site site) {
    const ir::Function& function = catalog_.function(site.function);
    const ir::Value& value = function.values[site.value];
    if (function.kind == ir::FunctionKind::Initializer ||
        (function.kind == ir::FunctionKind::Wrapper && !catalog_.is_invoked(site.function) &&
         catalog_.users(site.function).empty())) {
      return;
    }
    const char* reason = value.op == Op::Store ? "the lock is overwritten" : "the lock is copied";
    if (is_builtin(value, "append") || is_builtin(value, "copy") || is_builtin(value, "clear")) {
      doubt_locks_in(catalog_.type(function.values[value.operands[1]].type).elem, reason, site);
    }
    if (value.op != Op::Load && value.op != Op::Store) {
      return;
    }
    const ir::Value& address = function.values[value.operands[0]];
    const ir::TypeId type = catalog_.type(address.type).elem;
    const auto named = indices_.find(catalog_.field_of(function, value.operands[0]));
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
  if (value.op == Op::Invoke) {
    const ir::Selector& selector = catalog.program().selectors[value.numbers[1]];
    const ir::Type& signature = catalog.type(selector.signature);
    const bool may_lock = selector.name.ends_with("ock") && signature.fields.empty() && signature.results.empty();
    return {may_lock ? intrinsic_named("sync.(*RWMutex)." + selector.name) : Intrinsic::None};
  }
  const Intrinsic intrinsic = catalog.intrinsic(function, value);
  return acts_on_lock(intrinsic) ? LockUse{intrinsic, catalog.field_of(function, value.operands[1])} : LockUse{};
}

std::map<FieldKey, std::string> find_lock_doubts(const Catalog& catalog) { return LockOrder(catalog).doubts(); }

}  // namespace chanwatch::extract
