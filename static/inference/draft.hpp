#pragma once

#include <map>

#include "static/inference/tables.hpp"

namespace chanwatch::inference {

// A routine under construction. Its Choice nodes are silent steps, and most of them vanish when it is finished.
class Draft {
 public:
  using Node = std::uint32_t;
  using Lines = std::pair<std::uint32_t, std::uint32_t>;
  static constexpr Lines every_line{0, 0};

  Node add(Point point = {});
  void link(Node from, Node to) { next_[from].push_back(to); }
  Node size() const { return static_cast<Node>(points_.size()); }
  const Point& point(Node node) const { return points_[node]; }

  // The nodes that can follow `from`, on paths that stop at `avoided`.
  std::vector<bool> reachable(Node from, Node avoided = no_id) const;

  // Records that the statement on these lines starts at `start`, and consists of the nodes [start, end).
  void add_statement(Lines lines, Node start, Node end, Node resume = no_id);

  // Appends the routine's points to the model. Node 0 is its entry.
  void finish(RoutineId id, Model& model, Tables& tables);

 private:
  struct Statement {
    Node start;
    Node end;
    Node resume;
  };

  void contract();
  std::vector<PointId> number(PointId first) const;
  std::vector<Site> sites(const std::vector<PointId>& ids, Tables& tables) const;

  std::vector<Point> points_;
  std::vector<std::vector<Node>> next_;
  std::vector<Node> substitute_;  // For each node, the one that takes its place.
  std::vector<std::pair<Node, std::vector<bool>>> after_defers_;
  std::map<Lines, std::vector<Statement>> statements_;
};

}  // namespace chanwatch::inference
