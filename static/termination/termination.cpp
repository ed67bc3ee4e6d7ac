#include "static/termination/termination.hpp"

#include <algorithm>

#include "static/termination/subject.hpp"

namespace chanwatch::termination {
namespace {

constexpr std::size_t largest_function = 4000;  // In SSA values. Formulas are built by recursion over them.

// The first that has an operation of the loop. A branch has no line of its own, and a phi has its variable's.
std::uint32_t line_of(const ir::Function& function, const Loop& loop) {
  std::uint32_t first = 0;
  for (const BlockId block : loop.blocks) {
    for (ir::ValueId id = function.blocks[block].first; id < function.blocks[block].end; ++id) {
      const ir::Value& value = function.values[id];
      const bool counts_range = value.op == ir::Op::Phi && as<ir::Phi>(value).name.starts_with("range");
      const std::uint32_t line = value.op == ir::Op::Next ? function.values[as<ir::Next>(value).range].line
                                 : value.op != ir::Op::Phi || counts_range ? value.line
                                                                           : 0;
      if (line != 0 && (first == 0 || line < first)) {
        first = line;
      }
    }
  }
  return first != 0 ? first : function.line;
}

Judgement verdict_on(const ir::Program& program, ir::FunctionId function, const ir::ControlFlow& flow, const Loop& loop,
                     const Options& options) {
  if (!std::ranges::all_of(flow.loops(), &Loop::natural)) {
    return {.reason = "a goto in its function jumps into a loop"};
  }
  if (program.functions[function].values.size() > largest_function) {
    return {.reason = "its function is too large"};
  }
  const Subject subject(program, function, flow, loop, options);
  if (std::optional<Judgement> plain = judge_plain_loop(subject)) {
    return *plain;
  }
  Judgement judgement = prove(subject);
  judgement.used_solver = true;
  if (judgement.reason.empty()) {
    judgement.reason = obstacle_in(subject);
  }
  if (judgement.reason.empty()) {
    judgement.reason = "no linear ranking function was found, and no endless run";
  }
  return judgement;
}

}  // namespace

Judgement judge_loop(const ir::Program& program, ir::FunctionId function, std::int32_t header, const Options& options) {
  const ir::ControlFlow flow(program.functions[function]);
  const Loop* loop = flow.headed_by(header);
  if (loop == nullptr) {
    return {header, program.functions[function].line, Verdict::Unknown, "it is no loop"};
  }
  Judgement judgement = verdict_on(program, function, flow, *loop, options);
  judgement.header = header;
  judgement.line = line_of(program.functions[function], *loop);
  return judgement;
}

}  // namespace chanwatch::termination
