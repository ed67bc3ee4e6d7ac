// A value whose time Go leaves open has a register that says whether it has been evaluated.
#include <utility>

#include "static/ltl/program/compiling/lowering.hpp"

namespace chanwatch::data {

void Lowering::evaluate(ir::ValueId id, const ir::Block& block) try {
  lower_value(id, block);
} catch (const Unsupported& lack) {
  emit({.op = Op::Lost, .text = lack.reason});
}

Range Lowering::is_evaluated(ir::ValueId id) {
  if (!evaluated_.contains(id)) {
    evaluated_.emplace(id, word(Cell::Boolean));
  }
  return evaluated_[id];
}

void Lowering::take(const Order::Step& step, const ir::Block& block) {
  if (step.action == Order::Action::Evaluate) {
    return evaluate(step.value, block);
  }
  const Range done = is_evaluated(step.value);
  if (step.action == Order::Action::Open) {
    emit({Op::Constant, done});
    emit({Op::Constant, place_of(step.value)});  // Or states would differ by what the last round left there.
    return;
  }
  std::vector<std::uint32_t> skips{skip_unless(negate(done))};
  for (const ir::ValueId need : step.needs) {
    skips.push_back(skip_unless(is_evaluated(need)));
  }
  if (step.may_change) {
    skips.push_back(skip_unless(either_way("reads before the next call or receive, as Go may")));
  } else if (step.action == Order::Action::Offer) {
    put_off_panics = &skips;
  }
  evaluate(step.value, block);
  put_off_panics = nullptr;
  emit({Op::Constant, done, {}, 1});
  for (const std::uint32_t skip : skips) {
    land(skip);
  }
}

}  // namespace chanwatch::data
