#include "static/fragments/locks/lock_table.hpp"

namespace chanwatch::fragments {

LockTable::LockTable(const Catalog& catalog) : catalog_(catalog), locks_(1) {
  catalog.for_each_checked_site([&](Site site) {
    if (const FieldKey named = lock_use_at(catalog, site).field; named && indices_.try_emplace(named, size()).second) {
      locks_.push_back({named});
    }
  });
}

std::size_t LockTable::index_of(FieldKey field) const {
  const auto found = indices_.find(field);
  return found == indices_.end() ? unnamed : found->second;
}

void LockTable::doubt(std::size_t lock, const std::string& reason, Site site, const char* separator) {
  if (locks_[lock].doubt.empty()) {
    locks_[lock].doubt = reason + separator + catalog_.place_of(site);
  }
}

}  // namespace chanwatch::fragments
