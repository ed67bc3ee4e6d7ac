#pragma once

#include "static/slicing/type_table.hpp"

namespace chanwatch::slicing {

// What the alias analysis says of a function's instructions, in all of its contexts together.
class Sites {
 public:
  Sites(Model& model, alias::Analysis& analysis, inference::Tables& tables);

  bool is_reached(ir::FunctionId function) const { return !instances_[function].empty(); }
  slice::Site site(ir::FunctionId function, ir::ValueId call);
  slice::Site root(alias::InstanceId id);
  slice::FunctionId function_of(alias::InstanceId id) const;

  ListId objects(ir::FunctionId function, ir::ValueId value);       // The channels or primitives that it may be.
  bool is_shared(ir::FunctionId function, ir::ValueId address);     // Of a pointer, a slice, a map or a channel.
  slice::Run makers(ir::FunctionId function, ir::ValueId address);  // Likewise. As slice::Cell::makers.
  std::vector<std::uint32_t> functions(ir::FunctionId function, ir::ValueId value);  // That it may be.
  bool is_called_by_reflection(ir::FunctionId function) const { return called_by_reflection_.contains(function); }
  bool may_recover(ir::FunctionId function, ir::ValueId defer);

 private:
  using Filter = std::array<std::uint32_t, slice::filter_words>;

  std::optional<Filter> filter_of(alias::NodeId node);
  slice::Site merge(std::span<const alias::Targets* const> all);
  ListId unite(std::vector<ListId> lists);
  bool recovers(alias::InstanceId id, int depth);

  Model& model_;
  alias::Analysis& analysis_;
  const ir::Program& program_;
  inference::Tables& tables_;
  std::vector<std::vector<alias::InstanceId>> instances_;  // By function.
  absl::flat_hash_set<ir::FunctionId> called_by_reflection_;
  alias::SparseSet shared_cells_;
  alias::SparseSet escaped_objects_;
  absl::flat_hash_map<alias::NodeId, std::optional<Filter>> filters_;
  absl::flat_hash_map<Filter, slice::Run> filter_runs_;
  absl::flat_hash_map<std::pair<alias::NodeId, std::uint32_t>, bool> shared_;
  absl::flat_hash_map<std::vector<ListId>, ListId> unions_;
  absl::flat_hash_map<alias::InstanceId, bool> recovers_;
};

}  // namespace chanwatch::slicing
