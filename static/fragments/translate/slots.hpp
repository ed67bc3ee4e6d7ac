#pragma once

#include "static/fragments/translate/demand.hpp"

namespace chanwatch::fragments {

// Which field of its record each wanted cell is. A pointer is only a record, and which field a step accesses is settled
// here, so interior pointers cost nothing.
class Slots {
 public:
  void assign(const Scope& scope, const Demand& demand);  // Before each pass.

  // Cells that one step may access have the same slot. Negative where one record needs that twice.
  std::int32_t slot_of(const std::vector<NodeId>& cells, Demand& demand);
  std::int32_t shared_slot(const std::string& purpose, Demand& demand);  // Among the system's shared variables.
  std::int32_t shared_count() const { return std::ssize(shared_slots_); }

 private:
  NodeId class_of(NodeId cell) const;

  absl::flat_hash_map<NodeId, NodeId> classes_;
  absl::flat_hash_map<NodeId, std::int32_t> slots_;  // By class.
  std::map<std::string, std::int32_t> shared_slots_;
};

}  // namespace chanwatch::fragments
