#include "static/inference/draft.hpp"

#include <algorithm>

#include "base/components.hpp"

namespace chanwatch::inference {

Draft::Node Draft::add(Point point) {
  points_.push_back(point);
  next_.emplace_back();
  return size() - 1;
}

std::vector<bool> Draft::reachable(Node from, Node avoided) const {
  std::vector<bool> seen(size());
  for (std::vector<Node> open{from}; !open.empty();) {
    const Node node = open.back();
    open.pop_back();
    for (const Node next : next_[node]) {
      if (next != avoided && !seen[next]) {
        seen[next] = true;
        open.push_back(next);
      }
    }
  }
  return seen;
}

void Draft::add_statement(Lines lines, Node start, Node end, Node resume) {
  statements_[lines].push_back({start, end, resume});
}

// A cycle of silent nodes becomes one, and a silent node with one way on gives way to it. Dead ends, such as a panic,
// become no_id.
void Draft::contract() {
  static const std::vector<Node> nothing;
  const auto silent = [&](Node node) { return points_[node].action == Action::Choice; };
  substitute_.assign(size(), no_id);
  for_each_component(
      size(), [&](Node node) -> const auto& { return silent(node) ? next_[node] : nothing; },
      [&](std::span<const Node> component) {
        Node substitute = component.front();
        if (silent(substitute)) {
          std::vector<Node> ways;
          for (const Node node : component) {
            for (const Node next : next_[node]) {
              if (substitute_[next] != no_id && std::ranges::count(ways, substitute_[next]) == 0) {
                ways.push_back(substitute_[next]);
              }
            }
          }
          next_[substitute] = ways;
          substitute = ways.empty() ? no_id : ways.size() == 1 ? ways.front() : substitute;
        }
        for (const Node node : component) {
          substitute_[node] = substitute;
        }
      });
  for (std::vector<Node>& ways : next_) {
    std::ranges::transform(ways, ways.begin(), [&](Node next) { return substitute_[next]; });
    std::erase(ways, no_id);
  }
}

std::vector<PointId> Draft::number(PointId first) const {
  const Node entry = substitute_[0] == no_id ? 0 : substitute_[0];
  std::vector<bool> kept = reachable(entry);
  kept[entry] = true;
  std::vector<PointId> ids(size(), no_id);
  for (Node node = 0; node < size(); ++node) {
    ids[node] = kept[node] ? first++ : no_id;
  }
  return ids;
}

std::vector<Site> Draft::sites(const std::vector<PointId>& ids, Tables& tables) const {
  static const std::vector<Statement> nothing;
  const auto unplaced = statements_.find(every_line);
  std::vector<Site> found;
  for (const auto& [lines, placed] : statements_) {
    if (lines == every_line) {
      continue;
    }
    std::vector<PointId> points;
    std::vector<PointId> resume;
    std::vector<PointId> defers;
    for (const auto* statements : {&placed, unplaced == statements_.end() ? &nothing : &unplaced->second}) {
      for (const Statement& statement : *statements) {
        for (Node node = statement.start; node < statement.end; ++node) {
          if (points_[node].action != Action::Choice && !points_[node].is_case) {
            points.push_back(ids[node]);
          }
        }
        if (statement.resume != no_id && substitute_[statement.resume] != no_id) {
          resume.push_back(ids[substitute_[statement.resume]]);
        }
        for (const auto& [defer, after] : after_defers_) {
          if (after[statement.start]) {
            defers.push_back(ids[defer]);
          }
        }
      }
    }
    for (std::vector<PointId>* list : {&points, &resume, &defers}) {
      std::erase(*list, no_id);
    }
    found.push_back({lines.first, lines.second, tables.add_list(std::move(points)), tables.add_list(std::move(resume)),
                     tables.shared_list(std::move(defers))});
  }
  return found;
}

void Draft::finish(RoutineId id, Model& model, Tables& tables) {
  for (Node node = 0; node < size(); ++node) {
    if (points_[node].action == Action::Defer) {
      after_defers_.emplace_back(node, reachable(node));
    }
  }
  contract();
  Routine& routine = model.routines[id];
  routine.first = static_cast<PointId>(model.points.size());
  const std::vector<PointId> ids = number(routine.first);
  for (Node node = 0; node < size(); ++node) {
    if (ids[node] != no_id) {
      std::ranges::transform(next_[node], next_[node].begin(), [&](Node next) { return ids[next]; });
      model.points.push_back(points_[node]);
      model.points.back().routine = id;
      model.points.back().next = tables.add_list(std::move(next_[node]));
    }
  }
  routine.end = static_cast<PointId>(model.points.size());
  routine.entry = ids[substitute_[0] == no_id ? 0 : substitute_[0]];
  routine.sites = sites(ids, tables);
}

}  // namespace chanwatch::inference
