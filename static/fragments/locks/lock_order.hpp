#pragma once

#include "static/fragments/facts/catalog.hpp"

// A lock's fragment takes it that whoever holds the lock runs on to its release, and that nothing else changes the
// lock. This checks those premises for all of a module's locks together, by their fields and over the call graph.
namespace chanwatch::fragments {

// For each field, why the premises may not be true of it.
std::map<FieldKey, std::string> find_lock_doubts(const Catalog& catalog);

}  // namespace chanwatch::fragments
