#pragma once

#include "static/fragments/facts/catalog.hpp"

namespace chanwatch::fragments {

// What an instruction does to a lock, also through an interface such as sync.Locker.
struct LockUse {
  Intrinsic intrinsic = Intrinsic::None;
  ir::ValueId lock = ir::none;  // A pointer, or an interface.
  FieldKey field;               // None if the lock is not named by a field or a package-level variable.
};

LockUse lock_use_at(const Catalog& catalog, Site site);
LockUse checked_lock_use_at(const Catalog& catalog, Site site);  // Nothing in code that is not checked.

// The lock of which it makes a method value, such as `mu.Unlock`, or none.
ir::ValueId lock_bound_at(const Catalog& catalog, Site site);

}  // namespace chanwatch::fragments
