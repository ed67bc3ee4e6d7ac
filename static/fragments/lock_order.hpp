#pragma once

#include "static/fragments/catalog.hpp"

// A lock's fragment takes it that whoever holds the lock runs on to its release, and that nothing else changes the
// lock. This checks those premises for all of a module's locks together, by their fields and over the call graph.
namespace chanwatch::fragments {

// For each field, why the premises may not be true of it.
std::map<FieldKey, std::string> find_lock_doubts(const Catalog& catalog);

// What an instruction does to a lock, also through an interface such as sync.Locker.
struct LockUse {
  Intrinsic intrinsic = Intrinsic::None;
  ir::ValueId lock = ir::none;  // A pointer, or an interface.
  FieldKey field;               // None if the lock is not named by a field or a package-level variable.
};

LockUse lock_use_at(const Catalog& catalog, Site site);

// The lock of which it makes a method value, such as `mu.Unlock`, or none.
ir::ValueId lock_bound_at(const Catalog& catalog, Site site);

}  // namespace chanwatch::fragments
