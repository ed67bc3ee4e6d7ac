#pragma once

#include "static/fragments/facts/catalog.hpp"

// A lock's fragment takes it that whoever holds the lock runs on to its release, and that nothing else changes the
// lock. This checks those premises for all of a module's locks together, by their fields and over the call graph.
namespace chanwatch::fragments {

struct LockDoubt {
  std::string reason;                       // Why the premises may not be true of it. Empty if they are.
  std::vector<ir::FunctionId> overwriters;  // They store a whole struct that holds it.
};

std::map<FieldKey, LockDoubt> find_lock_doubts(const Catalog& catalog);

}  // namespace chanwatch::fragments
