#pragma once

#include <functional>

#include "static/checker/system.hpp"

namespace chanwatch::fragments {

// Assembles one procedure.
class Writer {
 public:
  using Label = checker::StepId;
  using Body = std::function<void()>;

  checker::Position position;  // Of the steps that follow.

  checker::Local local() { return procedure_.locals++; }
  checker::Local parameter() {
    ++procedure_.parameters;
    return local();
  }
  std::size_t size() const { return procedure_.steps.size(); }

  Label label();
  void place(Label label) { labels_[label] = procedure_.steps.size(); }

  // The step's `next` and its cases' are labels. The reference lasts until the next step is added.
  checker::Step& add(checker::Op op, std::vector<checker::Operand> operands = {},
                     std::vector<checker::Local> results = {});
  checker::Operand compute(checker::Op op, std::vector<checker::Operand> operands = {});
  void move(checker::Local to, checker::Operand from) { add(checker::Op::Move, {from}, {to}); }
  void jump(Label to) { add(checker::Op::Move).next = {to}; }
  void branch(checker::Operand condition, Label yes, Label no);
  void when(checker::Operand condition, const Body& then, const Body& otherwise = nullptr);
  void unless(checker::Operand condition, const Body& body) {
    when(condition, [] {}, body);
  }
  void choose(const std::vector<Body>& ways);
  void count_up_to(checker::Operand end, const std::function<void(checker::Operand index)>& body);
  void give_up(std::string reason) { add(checker::Op::GiveUp).note = std::move(reason); }

  checker::Procedure finish(std::string name);

 private:
  checker::Procedure procedure_;
  std::vector<checker::StepId> labels_;
};

}  // namespace chanwatch::fragments
