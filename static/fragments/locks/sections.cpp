#include "static/fragments/facts/patterns.hpp"
#include "static/fragments/locks/summaries.hpp"

namespace chanwatch::fragments {
namespace {

using ir::CallMode;

struct Sections {
  std::vector<std::optional<Locks>> at_start;  // By block: what may be held.
  Locks at_return;
  Locks deferred;  // Released by a deferred call.
  Locks releases;
};

class SectionFinder {
 public:
  SectionFinder(const Catalog& catalog, const Summaries& summaries, LockTable& table)
      : catalog_(catalog), summaries_(summaries), table_(table), releases_(catalog.program().functions.size(), none_) {}

  void follow(ir::FunctionId id) {
    const ir::Function& function = catalog_.function(id);
    const Locks held_by_caller = find_sections(id, none_).releases;
    Sections sections = find_sections(id, held_by_caller);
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
                defers ? none_ : held - guarded[site.value] - held_by_caller, needed);
        }
        step(site, held, sections);
        freed |= flow[block].endless && flow[block].repeats ? ~held : none_;
      }
    }
    for_each_lock(kept_for_ever - freed,
                  [&](std::size_t lock) { table_.doubt(lock, "the lock is held by code that may never go on", {id}); });
    releases_[id] = held_by_caller;
    keeps_[id] = kept;
  }

 private:
  void step(Site site, Locks& held, Sections& sections) const {
    const ir::Value& value = catalog_.value(site);
    if (value.op == ir::Op::Return) {
      sections.at_return |= held;
    }
    if (!value.is_call()) {
      return;
    }
    Locks released = none_;
    Locks taken = none_;
    const LockUse use = checked_lock_use_at(catalog_, site);
    if (const ir::FunctionId callee = graph_.callees(site).named; callee != ir::none) {
      released = releases_[callee];
      taken = keeps_[callee];
    } else if (use.intrinsic != Intrinsic::None && use.intrinsic != Intrinsic::OnceDo) {
      (releases_lock(use.intrinsic) ? released : taken).set(table_.index_of(use.field));
    }
    sections.releases |=
        released - held - (is_call(value, CallMode::Defer) ? summaries_.of(site.function).takes : none_);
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
      const auto branch = as_if<ir::If>(function.values[block.end - 1]);
      const LockUse tried = branch ? checked_lock_use_at(catalog_, {id, branch->condition}) : LockUse{};
      for (const BlockId next : block.next) {
        std::optional<Locks>& known = sections.at_start[next];
        if (!known || !held.is_subset_of(*known)) {
          known = known.value_or(none_) | held;
          open.push_back(next);
        }
        if (tried.intrinsic == Intrinsic::TryLock || tried.intrinsic == Intrinsic::TryRLock) {
          held.reset(table_.index_of(tried.field));  // The second way is its failure.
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
      const bool leads_on =
          (value.op == ir::Op::FieldAddr || value.op == ir::Op::Load || value.op == ir::Op::IndexAddr) &&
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
        needed |= summaries_.summary_at(site).takes;
      }
    }
    return needed;
  }

  Locks released_in_loop(Site header) const {
    const Flow& flow = catalog_.flow(header.function);
    const Loop& loop = *flow.loop_headed_at(header.value);
    const std::vector<ir::Block>& blocks = catalog_.function(header.function).blocks;
    Locks released = none_;
    for (Site site{header.function, blocks.front().first}; site.value < blocks.back().end; ++site.value) {
      const LockUse use = checked_lock_use_at(catalog_, site);
      if (flow.is_in(loop, site.value) && releases_lock(use.intrinsic) &&
          is_call(catalog_.value(site), CallMode::Call)) {
        released.set(table_.index_of(use.field));
      }
    }
    return released;
  }

  // A panic here would leave the locks in `unguarded` held.
  void judge(Site site, Locks held, const Locks& unguarded, const Locks& needed) {
    Summary summary = summaries_.summary_at(site);
    const LockUse use = checked_lock_use_at(catalog_, site);
    if (const ir::FunctionId named = graph_.callees(site).named; named != ir::none) {
      held -= releases_[named];  // The callee's own sections cover these.
    } else if (use.intrinsic == Intrinsic::OnceDo) {
      held.set(table_.index_of(use.field));
    } else if (use.intrinsic != Intrinsic::None) {
      summary.panics = false;
    }
    if (summaries_.polls_at(site)) {
      held -= released_in_loop(site);
    }
    const bool leaves = catalog_.intrinsic(catalog_.function(site.function), catalog_.value(site)) == Intrinsic::Goexit;
    const bool may_stop = graph_.may_not_return(site) || (leaves && unguarded.any());
    for_each_lock(held, [&](std::size_t lock) {
      if (may_stop) {
        table_.doubt(lock, "the lock is held by code that may never go on", site);
      }
      for_each_lock(summary.takes, [&](std::size_t next) { table_.note_order(lock, next, site); });
      if (summary.takes_unseen[lock] && lock != LockTable::unnamed) {
        table_.doubt(lock, "a call that is not followed may take the lock while it is held", site);
      }
      if (summary.waits || (summary.sleeps && held.count() > 1)) {
        table_.doubt(lock, "the lock is held while its goroutine waits for another", site);
      }
      if (unguarded[lock] && summary.panics && needed[lock]) {
        table_.doubt(lock, "a panic that is recovered or delayed may leave the lock held", site);
      }
    });
  }

  const Catalog& catalog_;
  const CallGraph& graph_ = catalog_.call_graph();
  const Summaries& summaries_;
  LockTable& table_;
  const Locks none_ = Locks(table_.size());
  std::vector<Locks> releases_;           // By function: its caller holds these.
  std::vector<Locks> keeps_ = releases_;  // Likewise: it may return with these.
};

}  // namespace

void follow_critical_sections(const Catalog& catalog, const Summaries& summaries, LockTable& table) {
  SectionFinder finder(catalog, summaries, table);
  for (const ir::FunctionId id : catalog.callees_first()) {
    if (catalog.is_followed(id) && (summaries.of(id).takes.any() || summaries.of(id).unlocks)) {
      finder.follow(id);
    }
  }
}

}  // namespace chanwatch::fragments
