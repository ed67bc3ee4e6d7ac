#pragma once

#include "static/fragments/cache.hpp"
#include "static/fragments/facts/catalog.hpp"

// Most locks lie in long-lived structs that no scope owns. Those of one field are checked together: each function that
// takes one is run with all that it calls while it holds it, and must neither wait for itself nor return still holding
// it on only some paths. lock_order.hpp checks that whoever else holds the lock gets to release it.
namespace chanwatch::fragments {

struct LockUsers {
  std::set<ir::FunctionId> takers;
  std::set<ir::FunctionId> releasers;
  std::string doubt;  // Why it cannot hold, whatever these do.
  std::vector<ir::FunctionId> overwriters;
};

std::map<FieldKey, LockUsers> find_lock_users(const Catalog& catalog);

void examine_lock(const Catalog& catalog, FieldKey field, const LockUsers& users, const Settings& settings,
                  Searches& searches, Fragment& fragment);

}  // namespace chanwatch::fragments
