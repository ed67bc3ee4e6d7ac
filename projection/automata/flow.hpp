#pragma once

#include "report/page.hpp"

namespace chanwatch {

// A point of one function's control graph.
struct FlowNode {
  std::string label;  // Empty if it is silent.
  std::uint32_t line = 0;
  std::vector<std::uint32_t> next;
  bool ends = false;
  bool awaited = false;
};

// The automaton whose states are the sets of actions that can come next. It keeps those nearest to an awaited one.
std::optional<Chart> chart_of(const std::vector<FlowNode>& nodes, std::uint32_t entry, Position position);

}  // namespace chanwatch
