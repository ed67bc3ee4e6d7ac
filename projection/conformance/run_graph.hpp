#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace chanwatch::protocol {

// The runs of a role's code beside its automaton. Some of them are not real, since data that is not followed decides
// some branches. So a fault counts only if it comes however those go: a game, in which such data is on the code's side.
class RunGraph {
 public:
  static constexpr std::size_t end = SIZE_MAX;  // The role ends well, or cannot be followed.
  static constexpr std::size_t crash = SIZE_MAX - 1;

  struct Edge {
    std::size_t from = 0;
    std::size_t to = 0;
    bool is_sure = true;
    bool is_message = false;
    bool leaves_loop = false;  // One that does not go on for ever.
  };
  struct Fault {
    std::size_t at = 0;
    bool is_sure = true;
  };
  struct Run {
    std::size_t fault = 0;
    std::vector<std::size_t> edges;  // From node 0.
  };

  void add_node(bool may_end) { may_end_.push_back(may_end); }
  void add_edge(Edge edge) { edges_.push_back(edge); }

  // A run to each fault that sure edges lead to, or else to one of those of which some must come. None if none must.
  std::vector<Run> runs_to(const std::vector<Fault>& faults) const;

 private:
  class Game;

  std::vector<bool> may_end_;
  std::vector<Edge> edges_;
};

}  // namespace chanwatch::protocol
