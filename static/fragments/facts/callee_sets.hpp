#pragma once

#include "static/fragments/facts/catalog.hpp"

namespace chanwatch::fragments {

// All that each call may run in its own goroutine, judged by types alone. The standard library is not entered: a call
// of it runs the functions and methods that it is given, or was given before and may have kept.
class CalleeSets {
 public:
  // A function's node is its id. The others stand for sets of functions, such as the methods behind an interface.
  using Node = std::uint32_t;

  struct Callees {
    ir::FunctionId named = ir::none;  // Unless it is the standard library's.
    std::vector<Node> others;
  };

  explicit CalleeSets(const Catalog& catalog);

  std::size_t size() const { return successors_.size(); }
  const std::vector<Node>& successors(Node node) const { return successors_[node]; }
  const Callees& callees(Site call) const;    // None for an instruction that is no call.
  Node users_node() const { return users_; }  // What a library's users can call.
  // What fmt, slog and the templates call. They recover from its panics.
  const std::vector<Node>& formatting_nodes() const { return formatting_; }
  // The calls whose arguments the standard library keeps, each with what those may run.
  const std::map<Site, Node>& kept() const { return kept_; }

 protected:
  const Catalog& catalog_;

 private:
  enum class Set : std::uint8_t {
    Users,
    Signature,
    Interface,
    Reflected,
    Hooks,
    Retained,
    Returned,
    Given,
    Registered
  };

  template <typename Fill>
  Node node_for(Set set, ir::TypeId type, std::int32_t detail, const Fill& fill);
  Node interface_node(ir::TypeId interface, ir::SelectorId only = ir::none);
  Node hooks_node(ir::TypeId type, stdlib::Hooks hooks);
  Node reflected_node(ir::TypeId interface, ir::SelectorId selector);
  Node retained_node(ir::TypeId type);
  Node returned_node(ir::TypeId type);
  Node given_node(Site call);
  Node registered_node(std::string_view package);
  void add_users(ir::TypeId type, std::vector<Node>& nodes);
  void add_function_value(Site value, std::vector<Node>& nodes);
  void add_signature(ir::TypeId type, std::vector<Node>& nodes);
  void add_methods(Site value, ir::SelectorId only, std::vector<Node>& nodes);
  void add_callbacks(Site argument, const stdlib::Function& callee, std::vector<Node>& nodes);
  void note_kept(Site call, ir::FunctionId callee);
  Callees resolve(Site call);

  std::set<ir::TypeId> boxed_;                       // The types that the program puts in interfaces.
  std::multimap<ir::TypeId, Node> function_values_;  // By signature.
  std::set<std::string_view> standard_packages_;
  std::set<std::int32_t> reflecting_;                  // The packages that turn a reflect.Value into an interface.
  std::vector<std::pair<ir::TypeId, Site>> wrappers_;  // Calls that return an interface or a function, with its type.
  std::map<std::string_view, std::vector<Site>> registrations_;  // By package: calls whose arguments it may keep.
  Node users_ = 0;
  std::vector<std::vector<Node>> successors_;
  std::map<std::tuple<Set, ir::TypeId, std::int32_t>, Node> sets_;
  absl::flat_hash_map<std::pair<ir::FunctionId, ir::ValueId>, Callees> calls_;
  std::vector<Node> formatting_;
  std::map<Site, Node> kept_;
};

}  // namespace chanwatch::fragments
