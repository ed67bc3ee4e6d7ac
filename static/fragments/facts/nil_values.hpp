#pragma once

#include "static/fragments/facts/catalog.hpp"

namespace chanwatch::fragments {

// Which pointers and maps are sure not to be nil, so that using them cannot panic.
class NilValues {
 public:
  explicit NilValues(const Catalog& catalog);

  bool may_be_nil(Site user) const;  // What it dereferences.

 private:
  void note_zero_fields(Site variable);
  bool is_made(Site value, Site user, int depth) const;
  bool is_always_set(FieldKey field) const;

  const Catalog& catalog_;
  std::map<FieldKey, std::vector<Site>> stored_;
  std::set<FieldKey> starts_as_zero_;
  std::set<FieldKey> initialised_;   // Package-level variables.
  std::set<ir::TypeId> zero_types_;  // Structs that can come about with no field set.
};

}  // namespace chanwatch::fragments
