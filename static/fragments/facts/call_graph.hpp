#pragma once

#include "static/fragments/facts/callee_sets.hpp"

namespace chanwatch::fragments {

// Whether a function has no way to return, or has a `select {}` or a Goexit of its own.
bool stops_by_itself(const Catalog& catalog, ir::FunctionId id);

// What follows from who may call whom: which panics are recovered, and which calls may never return.
class CallGraph : public CalleeSets {
 public:
  explicit CallGraph(const Catalog& catalog);

  bool is_recovered(ir::FunctionId id) const { return recovered_[id]; }  // Some caller recovers from its panics.
  bool may_not_return(Site call) const;
  // The calls that give the standard library a function to run under its own lock, which that may then ask for again.
  std::vector<Site> reentries() const;

 private:
  std::vector<bool> reached_from(std::vector<Node> open, bool through_dependencies) const;
  bool is_in_dependency(Node node) const;
  bool is_handler(Node node) const;
  void find_recovered();
  void find_stopping();

  std::vector<bool> recovered_;
  std::vector<bool> stopping_;
};

}  // namespace chanwatch::fragments
