#include "static/fragments/facts/call_graph.hpp"

#include <algorithm>

#include "base/components.hpp"
#include "static/fragments/facts/patterns.hpp"

namespace chanwatch::fragments {

bool stops_by_itself(const Catalog& catalog, ir::FunctionId id) {
  const ir::Function& function = catalog.function(id);
  const auto stops = [&](const ir::Value& value) {
    return is_blocking_select(value)
               ? as<ir::Select>(value).cases.empty()
               : catalog.intrinsic(function, value) == Intrinsic::Goexit && !is_call(value, ir::CallMode::Go);
  };
  const auto leaves = [](const ir::Value& value) {
    return value.op == ir::Op::Return || (value.op == ir::Op::Panic && value.line != 0);
  };
  return std::ranges::any_of(function.values, stops) || std::ranges::none_of(function.values, leaves);
}

CallGraph::CallGraph(const Catalog& catalog) : CalleeSets(catalog) {
  find_recovered();
  find_stopping();
}

bool CallGraph::is_in_dependency(Node node) const {
  const auto id = static_cast<ir::FunctionId>(node);
  return node < catalog_.program().functions.size() && !catalog_.is_checked(id) && !catalog_.is_standard(id);
}

// Not by way of a library's users.
std::vector<bool> CallGraph::reached_from(std::vector<Node> open, bool through_dependencies) const {
  std::vector<bool> reached(size());
  while (!open.empty()) {
    const Node node = open.back();
    open.pop_back();
    if (!reached[node] && node != users_node() && (through_dependencies || !is_in_dependency(node))) {
      reached[node] = true;
      open.insert(open.end(), successors(node).begin(), successors(node).end());
    }
  }
  return reached;
}

bool CallGraph::is_handler(Node node) const {
  const auto id = static_cast<ir::FunctionId>(node);
  if (node >= catalog_.program().functions.size() || !catalog_.is_followed(id)) {
    return false;
  }
  const std::vector<ir::Field>& parameters = catalog_.type(catalog_.function(id).signature).fields;
  return parameters.size() == 2 &&
         stdlib::type_of(catalog_.program(), parameters[0].type) == stdlib::Type::ResponseWriter &&
         catalog_.has_unseen_callers(id);
}

// net/http recovers from its handlers' panics.
void CallGraph::find_recovered() {
  std::vector<Node> recovered = formatting_nodes();
  for (ir::FunctionId id = 0; id < std::ssize(catalog_.program().functions); ++id) {
    if (is_handler(id)) {
      recovered.push_back(id);
    }
    if (catalog_.is_followed(id) && catalog_.catches(id)) {
      recovered.insert(recovered.end(), successors(id).begin(), successors(id).end());
    }
  }
  recovered_ = reached_from(std::move(recovered), true);
}

// A handler has a goroutine of its own, and a dependency is taken to return.
void CallGraph::find_stopping() {
  stopping_.resize(size());
  for_each_component(
      size(), [&](Node node) -> const auto& { return successors(node); },
      [&](std::span<const Node> component) {
        const auto passes_on = [&](Node node) {
          return node != users_node() && !is_handler(node) && !is_in_dependency(node);
        };
        for (bool grown = true; std::exchange(grown, false);) {
          for (const Node node : component) {
            if (!stopping_[node] && passes_on(node) &&
                ((node < catalog_.program().functions.size() && catalog_.may_not_return(node) &&
                  stops_by_itself(catalog_, node)) ||
                 std::ranges::any_of(successors(node), [&](Node next) { return stopping_[next]; }))) {
              stopping_[node] = grown = true;
            }
          }
        }
      });
}

bool CallGraph::may_not_return(Site call) const {
  const Callees& called = callees(call);
  return ((called.named != ir::none && (stopping_[called.named] || catalog_.may_not_return(called.named))) ||
          std::ranges::any_of(called.others, [&](Node node) { return stopping_[node]; })) &&
         !is_call(catalog_.value(call), ir::CallMode::Go);
}

std::vector<Site> CallGraph::reentries() const {
  std::vector<Site> found;
  for (const auto& [call, node] : kept()) {
    if (!catalog_.is_checked(call.function)) {
      continue;
    }
    const ir::FunctionId callee = catalog_.callee(call);
    const std::vector<ir::Field>& parameters = catalog_.type(catalog_.function(callee).signature).fields;
    const bool sets_output = catalog_.library(callee).has(stdlib::Logs) && !parameters.empty() &&
                             stdlib::type_of(catalog_.program(), parameters[0].type) == stdlib::Type::Writer;
    if (!sets_output && !catalog_.library(callee).is(stdlib::Operation::OnceFunc)) {
      continue;
    }
    const std::vector<bool> run = reached_from({node}, false);
    std::vector<Node> functions;
    for (ir::FunctionId id = 0; id < std::ssize(catalog_.program().functions); ++id) {
      if (run[id] && catalog_.is_checked(id)) {
        functions.push_back(id);
      }
    }
    if (reached_from(std::move(functions), false)[node]) {
      found.push_back(call);
    }
  }
  return found;
}

}  // namespace chanwatch::fragments
