#pragma once

#include <boost/dynamic_bitset.hpp>

#include "static/fragments/facts/lock_uses.hpp"

namespace chanwatch::fragments {

using Locks = boost::dynamic_bitset<>;  // By index in the table.

template <typename Visit>
void for_each_lock(const Locks& locks, Visit visit) {
  for (std::size_t lock = locks.find_first(); lock != Locks::npos; lock = locks.find_next(lock)) {
    visit(lock);
  }
}

// A module's locks, one for each field or variable: the orders in which they are taken, and the first doubt about each.
class LockTable {
 public:
  static constexpr std::size_t unnamed = 0;  // For all that no field names.

  explicit LockTable(const Catalog& catalog);

  std::size_t size() const { return locks_.size(); }
  std::size_t index_of(FieldKey field) const;
  FieldKey field(std::size_t lock) const { return locks_[lock].field; }
  std::string name_of(std::size_t lock) const {
    return lock == unnamed ? "another lock" : catalog_.name_of(field(lock));
  }

  void note_order(std::size_t held, std::size_t taken, Site site) { locks_[held].after.try_emplace(taken, site); }
  const std::map<std::size_t, Site>& taken_under(std::size_t held) const { return locks_[held].after; }

  void note_overwrite(std::size_t lock, ir::FunctionId by) { locks_[lock].overwriters.push_back(by); }
  const std::vector<ir::FunctionId>& overwriters(std::size_t lock) const { return locks_[lock].overwriters; }

  void doubt(std::size_t lock, const std::string& reason, Site site, const char* separator = ": ");
  const std::string& doubt_of(std::size_t lock) const { return locks_[lock].doubt; }

 private:
  struct Entry {
    FieldKey field;
    std::map<std::size_t, Site> after;
    std::string doubt;
    std::vector<ir::FunctionId> overwriters;
  };

  const Catalog& catalog_;
  std::vector<Entry> locks_;
  std::map<FieldKey, std::size_t> indices_;
};

// Doubts each lock that may be copied or overwritten. Generic code of a dependency or of the standard library can do
// that as well as the module's own can.
void doubt_written_locks(const Catalog& catalog, LockTable& table);

}  // namespace chanwatch::fragments
