#pragma once

#include "static/fragments/locks/lock_table.hpp"

namespace chanwatch::fragments {

// Doubts each lock that may be copied or overwritten. Generic code of a dependency or of the standard library can do
// that as well as the module's own can.
void doubt_written_locks(const Catalog& catalog, LockTable& table);

}  // namespace chanwatch::fragments
