#pragma once

#include "static/inference/call_graph.hpp"

namespace chanwatch::inference {

// Fills the tables of a model that its routines share.
class Tables {
 public:
  Tables(Model& model, alias::Analysis& analysis, CallGraph& calls)
      : model_(model), analysis_(analysis), calls_(calls), hidden_(analysis.find_hidden()) {}

  ListId add_list(std::vector<std::uint32_t> items);
  ListId shared_list(std::vector<std::uint32_t> items);
  std::uint32_t text(std::string_view text);
  ListId objects(alias::NodeId node);
  ListId objects_among(const alias::SparseSet& locations);  // Of those that some list has named.
  bool may_be_overwritten(alias::NodeId node) const;

 private:
  ObjectId object(alias::Location location);

  Model& model_;
  alias::Analysis& analysis_;
  CallGraph& calls_;
  alias::SparseSet hidden_;
  absl::flat_hash_map<std::vector<std::uint32_t>, ListId> lists_;
  absl::flat_hash_map<std::string, std::uint32_t> texts_{{"", 0}};
  absl::flat_hash_map<alias::NodeId, ListId> object_lists_;
  absl::flat_hash_map<alias::Location, ObjectId> objects_;
};

}  // namespace chanwatch::inference
