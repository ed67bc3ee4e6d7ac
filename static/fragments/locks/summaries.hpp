#pragma once

#include "static/fragments/facts/call_graph.hpp"
#include "static/fragments/facts/nil_values.hpp"
#include "static/fragments/locks/lock_table.hpp"

namespace chanwatch::fragments {

// Of a function, with all that it calls.
struct Summary {
  Locks takes;
  Locks takes_unseen;  // In a call that does not name its callee, which a lock's fragment may not enter.
  bool unlocks = false;
  bool waits = false;
  bool sleeps = false;  // On a Cond, whose lock its caller holds.
  bool panics = false;
  bool watches = false;  // It takes a lock or reads an atomic, and so may see what another goroutine has changed.
};

// What each function and instruction may do that matters to the holder of a lock.
class Summaries {
 public:
  Summaries(const Catalog& catalog, const LockTable& table);

  const Summary& of(ir::FunctionId id) const { return summaries_[id]; }
  Summary summary_at(Site site, bool panics_known = false) const;
  // Whether this ends the header of a loop that counts nothing, and that sleeps or watches what others change.
  bool polls_at(Site site) const;

 private:
  bool waits_at(Site site) const;
  bool panics_at(Site site) const;

  const Catalog& catalog_;
  const CallGraph& graph_ = catalog_.call_graph();
  const LockTable& table_;
  const NilValues nils_{catalog_};
  const Locks none_ = Locks(table_.size());
  std::vector<Summary> summaries_;  // By node.
};

// Notes in the table what is taken while each lock is held, and doubts one whose holder may never get to release it.
void follow_critical_sections(const Catalog& catalog, const Summaries& summaries, LockTable& table);

}  // namespace chanwatch::fragments
