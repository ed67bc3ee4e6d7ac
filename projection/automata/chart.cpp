#include "projection/automata/chart.hpp"

#include <algorithm>

#include "projection/automata/endpoint.hpp"
#include "projection/automata/flow.hpp"
#include "static/checker/system.hpp"

namespace chanwatch {
namespace {

std::vector<FlowNode> flow_of(const Model& model, const Routine& routine, const Site& site) {
  std::vector<FlowNode> nodes;
  for (PointId id = routine.first; id < routine.end; ++id) {
    const Point& point = model.points[id];
    const bool silent = point.action >= Action::Select || (point.action == Action::Call && point.targets == 0);
    FlowNode& node = nodes.emplace_back(FlowNode{silent ? "" : describe(model, id), point.line});
    node.ends = point.action == Action::Return;
    for (const PointId next : model.list(point.next)) {
      node.next.push_back(next - routine.first);
    }
  }
  const auto await = [&](PointId id) {
    if (id - routine.first < nodes.size()) {
      nodes[id - routine.first].awaited = true;
    }
  };
  for (const PointId id : model.list(site.points)) {
    await(id);
    for (const PointId option : model.list(model.points[id].action == Action::Select ? model.points[id].next : 0)) {
      if (model.points[option].is_case) {
        await(option);
      }
    }
  }
  return nodes;
}

// The cases of each select follow the procedure's end.
std::vector<FlowNode> flow_of(const checker::System& system, const checker::Procedure& procedure, std::uint32_t line) {
  using checker::Op;
  std::vector<FlowNode> nodes(procedure.steps.size() + 1);
  nodes.back().ends = true;
  for (std::uint32_t id = 0; id < procedure.steps.size(); ++id) {
    const checker::Step& step = procedure.steps[id];
    FlowNode node{.line = step.position.line, .ends = step.op == Op::Return, .awaited = step.position.line == line};
    if (step.op == Op::Call || step.op == Op::Spawn || step.op == Op::Defer) {
      node.label = std::string(name_of(step.op)) + " " + system.procedures[step.callee].name;
    } else if (step.op >= Op::NewChannel && (step.op != Op::Select || step.cases.empty())) {
      node.label = name_of(step.op) + (step.note.empty() ? "" : " " + step.note);
    }
    if (step.op != Op::Select && !node.ends) {
      node.next = step.next.empty() ? std::vector{id + 1} : step.next;
    }
    for (const checker::Case& option : step.cases) {
      constexpr std::array labels{"send", "receive", "tau", "default"};
      node.next.push_back(nodes.size());
      nodes.push_back(
          {labels.at(static_cast<std::size_t>(option.kind)), option.position.line, {option.next}, false, node.awaited});
    }
    nodes[id] = std::move(node);
  }
  return nodes;
}

}  // namespace

ModelCharts::ModelCharts(const Model& model) : model_(model) {
  for (RoutineId id = 0; id < model.routines.size(); ++id) {
    if (const std::uint32_t file = model.function_of(id).file; file != no_id && !model.routines[id].frameless) {
      routines_by_file_[model.files[file]].push_back(id);
    }
  }
}

std::optional<Chart> ModelCharts::at(const Position& position) const {
  const auto routines = routines_by_file_.find(position.file);
  if (routines == routines_by_file_.end()) {
    return std::nullopt;
  }
  // A statement that holds a closure has that closure's lines too.
  RoutineId best = no_id;
  const auto fit = [&](RoutineId id) {
    return std::pair(model_.function_of(id).name == position.function, model_.function_of(id).line);
  };
  for (const RoutineId id : routines->second) {
    const Site* site = model_.site_at(id, position.line);
    if (site != nullptr && site->points != 0 && (best == no_id || fit(id) > fit(best))) {
      best = id;
    }
  }
  if (best == no_id) {
    return std::nullopt;
  }
  const Routine& routine = model_.routines[best];
  return chart_of(flow_of(model_, routine, *model_.site_at(best, position.line)), routine.entry - routine.first,
                  {position.file, position.line, model_.function_of(best).name});
}

std::optional<Chart> chart_at(const checker::System& system, const Position& position) {
  for (const checker::Procedure& procedure : system.procedures) {
    if (std::ranges::any_of(procedure.steps,
                            [&](const checker::Step& step) { return step.position.line == position.line; })) {
      return chart_of(flow_of(system, procedure, position.line), 0, {position.file, position.line, procedure.name});
    }
  }
  return std::nullopt;
}

}  // namespace chanwatch
