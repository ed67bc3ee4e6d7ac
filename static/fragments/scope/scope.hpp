#pragma once

#include "static/fragments/scope/calls.hpp"

namespace chanwatch::fragments {

// A scope is one call of a function, with the calls below it that matter. Each of those is analysed on its own, so what
// a lane may hold is known per call path. What the scope does not make itself is a symbol. What it makes is an object,
// which is followed exactly until it escapes to code that the scope does not enter.
class Scope {
 public:
  using Filter = std::function<bool(const Object&)>;

  Scope(const Catalog& catalog, ScopeRequest request);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  const Catalog& catalog() const { return tree_.catalog(); }
  const ScopeRequest& request() const { return request_; }
  const Sets& sets() const { return sets_; }
  const CallTree& tree() const { return tree_; }
  const Heap& heap() const { return heap_; }
  const CallResolver& resolver() const { return resolver_; }

  const std::deque<Instance>& instances() const { return tree_.instances(); }
  const std::deque<Object>& objects() const { return heap_.objects(); }
  const std::deque<Call>& calls() const { return resolver_.calls(); }
  const Call* call_at(Spot spot) const { return resolver_.call_at(spot); }
  Site site(Spot spot) const { return tree_.site(spot); }
  NodeId node(Spot spot) const { return tree_.node(spot); }
  const Flow& flow(InstanceId id) const { return catalog().flow(tree_[id].function, tree_[id].unwinds); }
  const Object* inside(Atom atom) const { return heap_.inside(atom); }

  // Of the objects that a pointer may refer to, and that have not escaped.
  std::vector<NodeId> cells_at(NodeId pointer, std::uint32_t offset, const Filter& filter = nullptr) const;
  bool is_whole_process() const;  // It starts at main, and every goroutine that the program starts is in it.

 private:
  void add_roots();

  ScopeRequest request_;
  Sets sets_;
  CallTree tree_;
  Heap heap_;
  CallResolver resolver_;
};

// Whether a symbol may change between two of the scope's readings of it, and likewise by the scope's own doing.
bool may_differ(const Scope& scope, ObjectId symbol);
bool is_rewritten(const Scope& scope, ObjectId symbol);

}  // namespace chanwatch::fragments
