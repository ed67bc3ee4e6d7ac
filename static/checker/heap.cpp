#include "static/checker/heap.hpp"

#include <algorithm>

#include "base/components.hpp"
#include "static/checker/flow.hpp"

namespace chanwatch::checker::heap {
namespace {

constexpr std::size_t assumed_rounds = 8;

// Adds the room that some copies of a goroutine need, with all that they spawn.
void add_room(const System& flat, ProcedureId id, std::size_t copies, std::vector<bool>& open,
              CommandProgram& program) {
  constexpr std::size_t most_words = 4096;
  const std::vector<Step>& steps = flat.procedures[id].steps;
  const bool recursive = open[id];
  open[id] = true;
  for_each_component(
      steps.size() + 1,
      [&](StepId step) {
        return step < steps.size() ? successors_of(steps[step], step) : absl::InlinedVector<StepId, 4>(0);
      },
      [&](std::span<const StepId> members) {
        const std::size_t runs = std::min(most_words, copies * (members.size() > 1 || recursive ? assumed_rounds : 1));
        for (const StepId member : members) {
          if (member == steps.size() || program.heap_words >= most_words) {
            continue;
          }
          const Step& step = steps[member];
          program.heap_words += makes_object(step.op) ? std::min(most_words, runs * words_for(step)) : 0;
          program.channels += step.op == Op::NewChannel ? runs : 0;
          if (step.op == Op::Spawn && !recursive) {
            ++program.heap_words;  // Unused, but it bounds this walk.
            add_room(flat, step.callee, runs, open, program);
          }
        }
      });
  open[id] = recursive;
}

}  // namespace

Expression text_of(Operand operand) {
  switch (operand.kind) {
    case Operand::Kind::Constant:
      return operand.number < 0 ? format("(0 - {})", -operand.number) : std::to_string(operand.number);
    case Operand::Kind::Variable:
      return format("v{}@", operand.number);
    case Operand::Kind::Shared:
      return format("(REF + {})", static_cast<int>(shared_record));
    case Operand::Kind::Unknown:
      break;
  }
  return unknown;
}

std::size_t words_for(const Step& step) {
  const bool known = !step.operands.empty() && step.operands[0].kind == Operand::Kind::Constant;
  const std::size_t size = known ? std::max(step.operands[0].number, 0) : assumed_rounds;
  return step.op == Op::NewRecord    ? 1 + size
         : step.op == Op::NewChannel ? buffer + size
         : step.op == Op::NewContext ? lineage + longest_list
         : step.op == Op::NewCond    ? 1 + longest_list
                                     : 3;
}

CommandProgram with_room_for(const System& flat) {
  CommandProgram program{.heap_words = shared_record + 1 + flat.shared_variables};
  std::vector<bool> open(flat.procedures.size());
  add_room(flat, flat.entry, 1, open, program);
  return program;
}

}  // namespace chanwatch::checker::heap
