#pragma once

#include "static/extract/catalog.hpp"

namespace chanwatch::extract {

// Which panics the callers of a function may recover from.
enum class Recovery : std::uint8_t {
  None,
  Written,  // Only net/http does, so only panic statements are expected.
  Any,
};

// All that each call may run in its own goroutine, judged by types alone. The standard library is not entered: a call
// of it runs the functions and methods that it is given.
class CallGraph {
 public:
  // A function's node is its id. The others stand for sets of functions, such as the methods behind an interface.
  using Node = std::uint32_t;

  struct Callees {
    ir::FunctionId named = ir::none;  // Unless it is the standard library's.
    std::vector<Node> others;
  };

  explicit CallGraph(const Catalog& catalog);

  std::size_t size() const { return successors_.size(); }
  const std::vector<Node>& successors(Node node) const { return successors_[node]; }
  const Callees& callees(Site call) const;  // None for an instruction that is no call.
  bool is_followed(ir::FunctionId id) const;
  Recovery recovery(ir::FunctionId id) const { return recovery_[id]; }

 private:
  // The methods that a package looks for on a value of any type.
  enum class Hooks : std::uint8_t { None, Printing, Logging, Encoding, Streams, All };
  enum class Set : std::uint8_t { Users, Signature, Interface, Hooks, Retained };

  static Hooks hooks_of(std::string_view function);
  static bool is_hook(Hooks hooks, std::string_view method);

  template <typename Fill>
  Node node_for(Set set, ir::TypeId type, std::int32_t detail, const Fill& fill);
  Node interface_node(ir::TypeId interface, ir::SelectorId only = ir::none);
  Node hooks_node(ir::TypeId type, Hooks hooks);
  Node retained_node(ir::TypeId type, std::int32_t depth);
  void add_users(ir::TypeId type, std::vector<Node>& nodes);
  void add_function_value(Site value, std::vector<Node>& nodes);
  void add_signature(ir::TypeId type, std::vector<Node>& nodes);
  void add_methods(Site value, ir::SelectorId only, std::vector<Node>& nodes);
  void add_callbacks(Site argument, Hooks hooks, std::vector<Node>& nodes);
  Callees resolve(Site call);
  void find_recovery();

  const Catalog& catalog_;
  std::set<ir::TypeId> boxed_;                       // The types that the program puts in interfaces.
  std::multimap<ir::TypeId, Node> function_values_;  // By signature.
  std::vector<Site> log_targets_;                    // What the default loggers are set to.
  std::vector<std::vector<Node>> successors_;
  std::map<std::tuple<Set, ir::TypeId, std::int32_t>, Node> sets_;
  absl::flat_hash_map<std::pair<ir::FunctionId, ir::ValueId>, Callees> calls_;
  std::vector<Recovery> recovery_;
};

}  // namespace chanwatch::extract
