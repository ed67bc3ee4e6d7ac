#pragma once

#include "static/fragments/owners/unowned.hpp"

namespace chanwatch::fragments {

// Finds the functions that own primitives. One that hands a primitive to its caller passes the ownership up, until some
// call holds all of its uses or it escapes.
class Owners {
 public:
  explicit Owners(const Catalog& catalog)
      : catalog_(catalog), unowned_(catalog), skipped_(catalog.program().functions.size()) {}

  // Looks at every function that makes a primitive, but for those that `skips`.
  void search(const std::function<bool(ir::FunctionId)>& skips);
  void note_escapes(const Scope& program);

  std::vector<ir::FunctionId> roots() const;
  ScopeRequest request_for(ir::FunctionId root) const;
  // Whether a primitive is this scope's to answer for, and not that of a function that it merely calls.
  bool owns(const Scope& scope, const Object& primitive) const;
  std::vector<Escape> escapes() const;  // The first of each function that makes one, however often it is instantiated.
  std::vector<Use> borrowed_by(const Scope& scope) const { return unowned_.borrowed_by(scope); }
  std::set<Use> unanswered(const std::vector<Use>& uses) const;  // Those on a primitive that has escaped.

 private:
  struct Ownership {
    bool keeps = false;
    std::set<Site> handed_up;
    int depth = 0;  // Of the longest chain of calls that hands it a primitive.
    std::vector<Escape> escapes;
    std::vector<Escape> if_lost;  // Likewise, if the function gets to code that is not followed.
  };

  std::vector<Escape> all_escapes() const;
  void visit(ir::FunctionId root, int depth);
  std::vector<ir::FunctionId> callers_of(ir::FunctionId function) const;

  const Catalog& catalog_;
  std::map<ir::FunctionId, Ownership> ownerships_;
  std::vector<Escape> program_escapes_;
  std::vector<ir::FunctionId> lost_by_programs_;
  UnownedUses unowned_;
  std::vector<bool> skipped_;  // By function.
};

}  // namespace chanwatch::fragments
