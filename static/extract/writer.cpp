#include "static/extract/writer.hpp"

#include <algorithm>

namespace chanwatch::extract {

using check::Op;
using check::Operand;

Writer::Label Writer::label() {
  labels_.push_back(0);
  return labels_.size() - 1;
}

check::Step& Writer::add(Op op, std::vector<Operand> operands, std::vector<check::Local> results) {
  return procedure_.steps.emplace_back(
      check::Step{.op = op, .operands = std::move(operands), .results = std::move(results), .position = position});
}

Operand Writer::compute(Op op, std::vector<Operand> operands) {
  const check::Local result = local();
  add(op, std::move(operands), {result});
  return Operand::local(result);
}

void Writer::branch(Operand condition, Label yes, Label no) { add(Op::Branch, {condition}).next = {yes, no}; }

void Writer::when(Operand condition, const Body& then, const Body& otherwise) {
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

void Writer::count_up_to(Operand end, const std::function<void(Operand)>& body) {
  const Operand index = compute(Op::Move, {Operand::constant(0)});
  const Label test = label();
  place(test);
  when(compute(Op::Less, {index, end}), [&] {
    body(index);
    add(Op::Add, {index, Operand::constant(1)}, {static_cast<check::Local>(index.number)});
    jump(test);
  });
}

check::Procedure Writer::finish(std::string name) {
  for (check::Step& step : procedure_.steps) {
    for (check::StepId& next : step.next) {
      next = labels_[next];
    }
    for (check::Case& option : step.cases) {
      option.next = labels_[option.next];
    }
  }
  procedure_.name = std::move(name);
  return std::move(procedure_);
}

}  // namespace chanwatch::extract
