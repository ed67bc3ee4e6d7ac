#include "static/fragments/translate/writer.hpp"

#include <algorithm>

namespace chanwatch::fragments {

using checker::Op;

Writer::Label Writer::label() {
  labels_.push_back(0);
  return labels_.size() - 1;
}

checker::Step& Writer::add(Op op, std::vector<checker::Operand> operands, std::vector<checker::Local> results) {
  return procedure_.steps.emplace_back(
      checker::Step{.op = op, .operands = std::move(operands), .results = std::move(results), .position = position});
}

checker::Operand Writer::compute(Op op, std::vector<checker::Operand> operands) {
  const checker::Local result = local();
  add(op, std::move(operands), {result});
  return checker::Operand::local(result);
}

void Writer::branch(checker::Operand condition, Label yes, Label no) { add(Op::Branch, {condition}).next = {yes, no}; }

void Writer::when(checker::Operand condition, const Body& then, const Body& otherwise) {
  const Label yes = label();
  const Label no = label();
  const Label after = label();
  branch(condition, yes, no);
  place(yes);
  then();
  jump(after);
  place(no);
  if (otherwise) {
    otherwise();
  }
  place(after);
}

void Writer::choose(const std::vector<Body>& ways) {
  std::vector<Label> starts(ways.size());
  std::ranges::generate(starts, [this] { return label(); });
  const Label after = label();
  add(Op::Choose).next = starts;
  for (std::size_t way = 0; way < ways.size(); ++way) {
    place(starts[way]);
    ways[way]();
    jump(after);
  }
  place(after);
}

void Writer::count_up_to(checker::Operand end, const std::function<void(checker::Operand)>& body) {
  const checker::Operand index = compute(Op::Move, {checker::Operand::constant(0)});
  const Label test = label();
  place(test);
  when(compute(Op::Less, {index, end}), [&] {
    body(index);
    add(Op::Add, {index, checker::Operand::constant(1)}, {static_cast<checker::Local>(index.number)});
    jump(test);
  });
}

checker::Procedure Writer::finish(std::string name) {
  for (checker::Step& step : procedure_.steps) {
    for (checker::StepId& next : step.next) {
      next = labels_[next];
    }
    for (checker::Case& option : step.cases) {
      option.next = labels_[option.next];
    }
  }
  procedure_.name = std::move(name);
  return std::move(procedure_);
}

}  // namespace chanwatch::fragments
