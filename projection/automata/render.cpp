#include "projection/automata/render.hpp"

#include <fmt/format.h>

#include <iomanip>
#include <map>
#include <set>

#include "base/printable.hpp"
#include "static/model/blocks.hpp"

namespace chanwatch {
namespace {

std::string type_text(const Model& model, RoutineId routine) {
  const std::vector<std::vector<PointId>> blocks = blocks_of(model, routine);
  std::map<PointId, std::size_t> labels;
  for (const std::vector<PointId>& block : blocks) {
    labels.emplace(block.front(), labels.size());
  }
  const auto ways_on = [&](PointId from) {
    std::vector<std::string> ways;
    for (const PointId next : model.list(model.points[from].next)) {
      if (labels.contains(next)) {
        ways.push_back(fmt::format("L{}", labels[next]));
      }
    }
    return ways.empty() ? "stop" : fmt::format("goto {}", fmt::join(ways, " or "));
  };
  std::string text = fmt::format("  type {}\n", printable(model.function_of(routine).name));
  for (const std::vector<PointId>& block : blocks) {
    std::string label = fmt::format("L{}:", labels[block.front()]);
    const auto line = [&](const std::string& statement, PointId at = no_id) {
      text += fmt::format(
          "    {:<5}{}\n", std::exchange(label, ""),
          printable(at == no_id ? statement : fmt::format("{:<48} {}", statement, position_text(model, at))));
    };
    for (const PointId id : block) {
      const Point& point = model.points[id];
      if (point.action == Action::Return) {
        line("return");
      } else if (point.action != Action::Choice) {
        const bool optional = point.action == Action::Call && point.optional;
        line(point.action == Action::Select ? "select" : (optional ? "maybe " : "") + describe(model, id), id);
      }
    }
    const Point& last = model.points[block.back()];
    for (const PointId option : model.list(last.next)) {
      if (model.points[option].is_case) {
        line(fmt::format("  case {}: {}", describe(model, option), ways_on(option)), option);
      }
    }
    if (last.action == Action::Select ? last.has_default : last.action != Action::Return) {
      line((last.has_default ? "  default: " : "") + ways_on(block.back()));
    }
  }
  return text;
}

}  // namespace

void write_text(std::ostream& out, const Model& model, const std::vector<Entry>& entries, std::size_t most_states) {
  const CallIndex index(model);
  Automata automata(model, index);
  std::set<std::string> written;
  for (const Entry& entry : entries) {
    const Endpoint endpoint = project_endpoint(model, automata, entry, most_states);
    out << fmt::format("goroutine {}\n  automaton of {}{}, from 0; * may end\n", printable(entry.name),
                       endpoint.truncated ? "more than " : "",
                       counted(std::min(endpoint.may_end.size(), most_states), "state"));
    const auto state = [&](std::uint32_t id) { return fmt::format("{}{}", id, endpoint.may_end[id] ? "*" : ""); };
    for (const Endpoint::Transition& transition : endpoint.transitions) {
      out << fmt::format("    {:>4} -> {:<4} {}\n", state(transition.from), state(transition.to),
                         printable(transition.label));
    }
    for (const RoutineId routine : routines_from(model, entry.routines, false)) {
      if (!model.routines[routine].frameless && model.function_of(routine).origin <= entry.origin) {
        const auto [text, added] = written.insert(type_text(model, routine));
        out << (added ? *text : "");
      }
    }
    out << '\n';
    automata.forget_states();
  }
}

void write_dot(std::ostream& out, const std::vector<NamedEndpoint>& endpoints, std::size_t most_states) {
  out << "digraph goroutines {\n  node [shape=circle];\n";
  for (std::size_t number = 0; number < endpoints.size(); ++number) {
    const auto& [name, endpoint] = endpoints[number];
    out << "  subgraph cluster_" << number << " {\n    label=" << std::quoted(printable(name)) << ";\n";
    for (std::size_t state = 0; state < endpoint.may_end.size(); ++state) {
      out << fmt::format("    g{0}_{1} [label=\"{1}\"{2}{3}];\n", number, state,
                         endpoint.may_end[state] ? ", shape=doublecircle" : "",
                         state >= most_states ? ", style=dashed" : "");
    }
    for (const Endpoint::Transition& transition : endpoint.transitions) {
      out << fmt::format("    g{0}_{1} -> g{0}_{2} [label=", number, transition.from, transition.to)
          << std::quoted(printable(transition.label)) << "];\n";
    }
    out << "  }\n";
  }
  out << "}\n";
}

void write_dot(std::ostream& out, const Model& model, const std::vector<Entry>& entries, std::size_t most_states) {
  const CallIndex index(model);
  Automata automata(model, index);
  std::vector<NamedEndpoint> endpoints;
  for (const Entry& entry : entries) {
    endpoints.emplace_back(entry.name, project_endpoint(model, automata, entry, most_states));
    automata.forget_states();
  }
  write_dot(out, endpoints, most_states);
}

}  // namespace chanwatch
