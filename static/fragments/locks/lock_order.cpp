#include "static/fragments/locks/lock_order.hpp"

#include <fmt/core.h>

#include "base/components.hpp"
#include "static/fragments/locks/lock_table.hpp"
#include "static/fragments/locks/summaries.hpp"

namespace chanwatch::fragments {
namespace {

// A pointer may point to a lock that also has another name.
void doubt_aliases(const Catalog& catalog, LockTable& table) {
  const auto is_indirect = [&](std::size_t lock) {
    const FieldKey field = table.field(lock);
    return !field || catalog.type(field.owner == ir::none ? catalog.program().globals[field.index].type
                                                          : catalog.type(field.owner).fields[field.index].type)
                             .kind == ir::TypeKind::Pointer;
  };
  const auto is_shared = [&](std::size_t lock) {
    return is_indirect(lock) || catalog.is_address_taken(table.field(lock));
  };
  for (std::size_t lock = 0; lock < table.size(); ++lock) {
    for (const auto& [next, site] : table.taken_under(lock)) {
      if (next != lock && is_shared(lock) && is_shared(next) && (is_indirect(lock) || is_indirect(next))) {
        for (const std::size_t each : {lock, next}) {
          table.doubt(each, "two locks that are held at once may be the same", site);
        }
      }
    }
  }
}

void doubt_cycles(LockTable& table) {
  std::vector<std::vector<std::uint32_t>> edges(table.size());
  for (std::size_t lock = 0; lock < table.size(); ++lock) {
    for (const auto& [next, site] : table.taken_under(lock)) {
      edges[lock].push_back(next);
    }
  }
  const std::vector<std::uint32_t> cycle = number_cycles(edges);
  for (std::size_t lock = 0; lock < table.size(); ++lock) {
    for (const auto& [next, site] : table.taken_under(lock)) {
      if (next != lock && cycle[lock] != 0 && cycle[next] == cycle[lock]) {
        table.doubt(
            lock, fmt::format("locks are taken in both orders: {} before {}", table.name_of(lock), table.name_of(next)),
            site, " at ");
      }
    }
  }
}

// Whoever waits for a doubtful lock may keep the one that it holds.
void spread_doubts(LockTable& table) {
  for (bool grown = true; std::exchange(grown, false);) {
    for (std::size_t lock = 0; lock < table.size(); ++lock) {
      for (const auto& [next, site] : table.taken_under(lock)) {
        if (table.doubt_of(lock).empty() && !table.doubt_of(next).empty()) {
          table.doubt(lock, "the lock is held while an undecided one is taken: " + table.name_of(next), site, " at ");
          grown = true;
        }
      }
    }
  }
}

}  // namespace

std::map<FieldKey, LockDoubt> find_lock_doubts(const Catalog& catalog) {
  LockTable table(catalog);
  const Summaries summaries(catalog, table);
  follow_critical_sections(catalog, summaries, table);
  doubt_aliases(catalog, table);
  doubt_cycles(table);
  catalog.for_each_checked_site([&](Site site) {
    // An iterator that is pulled from stands still between its values, with whatever it holds.
    if (catalog.library(catalog.callee(site)).is(stdlib::Operation::PullIterator)) {
      for_each_lock(summaries.summary_at(site).takes, [&](std::size_t lock) {
        table.doubt(lock, "the lock is held by code that may never go on", site);
      });
    }
    if (const ir::ValueId lock = lock_bound_at(catalog, site); lock != ir::none) {
      table.doubt(table.index_of(catalog.field_of(catalog.function(site.function), lock)),
                  "a method of the lock is used as a value", site);
    }
  });
  doubt_written_locks(catalog, table);
  spread_doubts(table);
  std::map<FieldKey, LockDoubt> doubts;
  for (std::size_t lock = LockTable::unnamed + 1; lock < table.size(); ++lock) {
    doubts[table.field(lock)] = {table.doubt_of(lock), table.overwriters(lock)};
  }
  return doubts;
}

}  // namespace chanwatch::fragments
