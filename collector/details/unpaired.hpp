#pragma once

#include "collector/details/lock_kind.hpp"

// Searches of the packages that use a lock, for code that does not pair its Lock with its Unlock.
namespace chanwatch::details {

// The few functions that are likeliest to have returned or panicked with such a lock held.
std::vector<WaitDetails::Holder> find_leaks(Code& code, const LockKind& kind);

// Whether a function may unlock what another goroutine has locked.
bool may_be_unlocked_by_others(Code& code, const LockKind& kind);

// Whether method tables have both a method that only unlocks such a lock and one that only locks it.
bool has_indirect_unlock_and_lock(Code& code, const LockKind& kind);

}  // namespace chanwatch::details
