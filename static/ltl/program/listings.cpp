#include "static/ltl/program/listings.hpp"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <ostream>
#include <set>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "static/ltl/program/searching/space.hpp"
#include "static/ltl/program/wording.hpp"

namespace chanwatch::data {
namespace {

constexpr std::size_t most_drawn_states = 500;

std::string label_line(const std::string& text) {
  return absl::StrReplaceAll(printable(text), {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}}) + "\\l";
}

}  // namespace

void list_variables(std::ostream& out, const Model& model) {
  const ir::Program& program = model.program;
  std::vector<std::array<std::string, 3>> rows;
  std::array<std::size_t, 2> widths{};
  for (const Variable& each : model.variables.all()) {
    const ir::Origin origin = each.constant             ? ir::Origin::Main
                              : each.global != ir::none ? program.packages[program.globals[each.global].package].origin
                                                        : program.origin_of(program.functions[each.allocs[0].first]);
    if (origin != ir::Origin::Main || (each.constant && !each.path.starts_with("main."))) {
      continue;
    }
    const std::string sort =
        each.constant ? "constant"
                      : fmt::format("{} at {}{}", each.global != ir::none ? "package variable" : "local",
                                    brief({program.files[each.file], each.line}), each.input ? ", an input" : "");
    const auto& row = rows.emplace_back(
        std::array{each.global != ir::none ? each.path : each.name, model.types.name(each.type), sort});
    widths = {std::max(widths[0], row[0].size()), std::max(widths[1], row[1].size())};
  }
  for (const auto& [name, type, sort] : rows) {
    out << printable(fmt::format("{:{}}  {:{}}  {}", name, widths[0], type, widths[1], sort)) << '\n';
  }
  std::set<std::string> boxes;
  for (const Routine& routine : model.code.routines) {
    if (routine.is_black_box && routine.is_users && routine.line != 0) {
      boxes.insert(routine.name);
    }
  }
  if (!model.atoms.roots.empty()) {
    out << printable(boxes.empty() ? "black boxes: none" : fmt::format("black boxes: {}", fmt::join(boxes, ", ")))
        << '\n';
  }
}

void write_dot(std::ostream& out, const Model& model, Reduction reduction, checker::Options options) {
  options.state_limit = options.state_limit != 0 ? options.state_limit : most_drawn_states;
  Space space(model, reduction, options);
  space.explore(no_state);
  if (space.initial_loss) {
    const Position place = model.position_of(space.initial_loss->site);
    throw Error(fmt::format("at {}, {}", brief(place), space.initial_loss->reason));
  }
  if (!space.is_complete() || space.graph.size() > options.state_limit) {
    throw Error("the model is too large to draw: " + checker::describe(space.limit, options),
                "make it smaller, or raise --max-states");
  }
  out << "digraph states {\n  node [shape=box, style=rounded, fontname=monospace];\n  edge [fontname=monospace];\n";
  for (StateId id = 0; id < space.graph.size(); ++id) {
    const Stepper& stepper = space.open(id);
    std::string label;
    for (const auto& [name, value] : values_in(model, stepper.state)) {
      label += label_line(fmt::format("{} = {}", name, value));
    }
    const auto loss = space.losses.find(id);
    const bool is_lost = loss != space.losses.end();
    label += is_lost                  ? label_line("unknown: " + loss->second.reason)
             : !stepper.moves.empty() ? ""
                                      : label_line(stepper.state.slots() == 0 ? "ended" : "deadlock");
    out << fmt::format("  s{} [label=\"{}\"{}{}];\n", id, label, id < space.initial ? ", penwidth=3" : "",
                       is_lost ? ", style=dashed" : "");
    const auto successors = space.graph.successors(id);
    for (std::size_t i = 0; i < successors.size(); ++i) {
      label.clear();
      for (const TraceStep& step :
           stepper.moves.empty() ? std::vector<TraceStep>() : steps_of(model, stepper.state, stepper.moves[i])) {
        label += label_line(fmt::format("g{} {} {}", step.goroutine + 1, brief(step.position), step.action));
      }
      out << fmt::format("  s{} -> s{} [label=\"{}\"];\n", id, successors[i], label);
    }
  }
  out << "}\n";
}

}  // namespace chanwatch::data
