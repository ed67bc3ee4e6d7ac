#pragma once

#include <functional>

#include "static/check/system.hpp"

namespace chanwatch::extract {

// Assembles one procedure.
class Writer {
 public:
  using Label = check::StepId;
  using Body = std::function<void()>;

  check::Position position;  // Of the steps that follow.

  check::Local local() { return procedure_.locals++; }
  check::Local parameter() {
    ++procedure_.parameters;
    return local();
  }
  std::size_t size() const { return procedure_.steps.size(); }

  Label label();
  void place(Label label) { labels_[label] = procedure_.steps.size(); }

  // The step's `next` and its cases' are labels. The reference lasts until the next step is added.
  check::Step& add(check::Op op, std::vector<check::Operand> operands = {}, std::vector<check::Local> results = {});
  check::Operand compute(check::Op op, std::vector<check::Operand> operands = {});
  void move(check::Local to, check::Operand from) { add(check::Op::Move, {from}, {to}); }
  void jump(Label to) { add(check::Op::Move).next = {to}; }
  void branch(check::Operand condition, Label yes, Label no);
  void when(check::Operand condition, const Body& then, const Body& otherwise = nullptr);
  void choose(const std::vector<Body>& ways);
  void count_up_to(check::Operand end, const std::function<void(check::Operand index)>& body);
  void give_up(std::string reason) { add(check::Op::GiveUp).note = std::move(reason); }

  check::Procedure finish(std::string name);

 private:
  check::Procedure procedure_;
  std::vector<check::StepId> labels_;
};

}  // namespace chanwatch::extract
