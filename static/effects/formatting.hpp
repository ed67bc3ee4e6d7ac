#pragma once

#include "base/graph_search.hpp"
#include "static/effects/effects.hpp"

namespace chanwatch::effects {

// Whether it formats its last argument, as fmt.Printf and log.Fatal do.
bool formats(const ir::Program& program, const ir::Function& function);

// Whether printing can be left out: the methods that it calls all return, and change nothing. A panic in one does no
// harm, since fmt recovers it. Only one thread may use it.
class Formatting {
 public:
  Formatting(const ir::Program& program, Effects& effects) : program_(program), effects_(effects) {}

  bool is_harmless(const ir::Function& function, const ir::Value& call);
  bool is_harmless_for_any_value();
  bool is_harmless_as_panic(ir::TypeId type);  // The runtime prints one that nothing recovers.

  // Whether the call lists its arguments, and does not pass on a slice of them.
  static bool lists_arguments(const ir::Function& function, const ir::Value& call);

 private:
  // The printing of a type in some way, or with no way the running of a function.
  using Task = std::pair<std::int32_t, std::uint8_t>;
  struct Edge {
    std::uint32_t to;
    bool may_repeat;  // A cycle ends if none of its edges may, as each then goes deeper into a finite value.
  };
  struct Node {
    bool is_harmful = false;
    std::vector<Edge> edges;
  };

  bool reaches_only_harmless(const Node& first);
  void add_type(ir::TypeId type, std::uint8_t way, Node& node);
  void add_boxed_types(ir::TypeId interface, std::uint8_t way, Node& node);
  void add_function(ir::FunctionId id, Node& node);
  void add_call(const ir::Function& function, const ir::Value& call, Node& node);
  void add_arguments(const ir::Function& function, const ir::Value& call, Node& node);
  bool is_within_receiver(const ir::Function& function, ir::ValueId id);
  const std::set<ir::TypeId>& boxed_types();

  const ir::Program& program_;
  Effects& effects_;
  Numbering<Task> tasks_;
  std::map<std::uint32_t, Node> nodes_;
  std::optional<std::set<ir::TypeId>> boxed_;
};

}  // namespace chanwatch::effects
