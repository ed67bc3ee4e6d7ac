#pragma once

#include "static/fragments/locks/summaries.hpp"

namespace chanwatch::fragments {

// Notes in the table what is taken while each lock is held, and doubts one whose holder may never get to release it.
void follow_critical_sections(const Catalog& catalog, const Summaries& summaries, LockTable& table);

}  // namespace chanwatch::fragments
