#pragma once

#include "collector/snapshot/object_graph.hpp"
#include "monitor/code_map.hpp"

namespace chanwatch::instances {

// One modelled frame of a stack, with what the frames around it that have no source hold for it.
struct SourceLevel {
  std::vector<slice::FunctionId> functions;  // Several share a position if they are generic.
  std::uint32_t line = 0;
  Pc pc;                    // Of its compiled frame.
  Pc wrapper;               // Of a wrapper that it has called, if that one is what is loose.
  bool is_inlined = false;  // Into the level before.
  bool is_loose = false;    // Its line does not say how far it has got.
  bool is_calling = false;  // The next level is its callee, with only wrappers between.
  bool is_in_runtime = false;
  ObjectGraph::Pointers held;
  ObjectGraph::Pointers ranged;  // The part that is held by the code with no source that it is in.
};

struct Levels {
  std::vector<SourceLevel> levels;  // Outermost first.
  // If the goroutine may not have got as far as the first level: its go statement, with what it has been given.
  std::optional<SourceLevel> start;
  bool is_known = true;
};

Levels read_levels(const CodeMap& code, const Snapshot& snapshot, const Goroutine& goroutine,
                   const ObjectGraph::Holding* holding);  // With no holding, they hold nothing.

Position position_of(const Model& model, slice::Step step);

// The steps of a function that belong to the statement on a line.
std::vector<slice::Step> statement_at(const slice::Slice& code, slice::FunctionId function, std::uint32_t line);

}  // namespace chanwatch::instances
