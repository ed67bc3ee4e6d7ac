#include "static/slicing/emitter.hpp"

namespace chanwatch::slicing {
namespace {

constexpr std::uint64_t largest_by_value = 128;  // In a closure, such as that of a go statement.

bool only_computes(slice::Op op) {
  return op <= slice::Op::Load || (op >= slice::Op::New && op <= slice::Op::Binary) || op == slice::Op::Recall;
}

}  // namespace

slice::Operand Emitter::add_register(slice::TypeId type, std::uint32_t flags) {
  registers_.push_back({type, flags});
  return slice::first_register + registers_.size() - 1;
}

Operands Emitter::add_registers(ir::TypeId type, std::uint32_t flags) {
  Operands added;
  for (const slice::Cell& leaf : types_.leaves(type)) {
    added.push_back(
        add_register(leaf.type, flags | (leaf.stride != 0 ? slice::Register::Several : 0U) |
                                    (types_.bytes().size(type) > largest_by_value ? slice::Register::Large : 0U)));
  }
  return added;
}

void Emitter::emit(slice::Instruction head, Operands uses, Operands results) {
  if (std::max(uses.size(), results.size()) > UINT16_MAX) {
    throw TooWide();
  }
  head.line = line_;
  drafts_.push_back({head, std::move(uses), std::move(results)});
}

slice::Operand Emitter::compute(slice::Instruction head, Operands uses, slice::TypeId type) {
  const slice::Operand result = add_register(type);
  emit(head, std::move(uses), {result});
  return result;
}

slice::Operand Emitter::load(slice::Operand address, const slice::Cell& cell, std::uint16_t flags) {
  return compute({.op = slice::Op::Load, .flags = flags, .x = types_.add(cell)}, {address}, cell.type);
}

void Emitter::store(slice::Operand address, const slice::Cell& cell, slice::Operand value, std::uint16_t flags) {
  if (slice::is_register(address) || (slice::is_register(value) && slice::is_leaf(code_.types[cell.type].kind))) {
    emit({.op = slice::Op::Store, .flags = flags, .x = types_.add(cell)}, {address, value});
  }
}

void Emitter::call(slice::Instruction head, const slice::Site& site, Operands uses, Operands results) {
  head.op = slice::Op::Call;
  head.x = code_.sites.size();
  code_.sites.push_back(site);
  emit(head, std::move(uses), std::move(results));
}

Emitter::Label Emitter::add_label() {
  labels_.push_back(0);
  return labels_.size() - 1;
}

void Emitter::branch(slice::Operand condition, Label yes, Label no) {
  emit({.op = slice::Op::Branch, .x = yes, .y = no}, {condition});
}

std::vector<bool> Emitter::find_used(const slice::Function& function) const {
  std::vector<bool> used(slice::first_register + registers_.size());
  std::fill_n(used.begin() + slice::first_register, function.parameters + function.captures, true);
  for (bool changed = true; std::exchange(changed, false);) {
    for (auto draft = drafts_.rbegin(); draft != drafts_.rend(); ++draft) {
      const bool whole = !only_computes(draft->head.op) ||
                         std::ranges::any_of(draft->results, [&](slice::Operand result) { return used[result]; });
      for (std::size_t index = 0; whole && index < draft->uses.size(); ++index) {
        const slice::Operand use = draft->uses[index];
        if (slice::is_register(use) && !used[use] &&
            (draft->head.op != slice::Op::Move || used[draft->results[index]])) {
          used[use] = changed = true;
        }
      }
    }
  }
  return used;
}

bool Emitter::prune(Draft& draft, const std::vector<bool>& used) {
  for (std::size_t index = draft.results.size(); draft.head.op == slice::Op::Move && index-- > 0;) {
    if (!used[draft.results[index]]) {
      draft.uses.erase(draft.uses.begin() + index);
      draft.results.erase(draft.results.begin() + index);
    }
  }
  return !only_computes(draft.head.op) ||
         std::ranges::any_of(draft.results, [&](slice::Operand result) { return used[result]; });
}

void Emitter::finish(slice::Function& function, Label recovery) {
  const std::vector<bool> used = find_used(function);
  std::vector<slice::Operand> numbers(used.size(), slice::unknown);
  function.registers = code_.registers.size();
  for (slice::Operand each = slice::first_register; each < used.size(); ++each) {
    if (used[each]) {
      numbers[each] = slice::first_register + function.register_count++;
      code_.registers.push_back(registers_[each - slice::first_register]);
    }
  }
  function.first = code_.instructions.size();
  std::vector<slice::Step> steps;
  for (Draft& draft : drafts_) {
    steps.push_back(code_.instructions.size());
    const bool falls_through = draft.head.op == slice::Op::Jump && labels_[draft.head.x] == steps.size();
    if (falls_through || !prune(draft, used)) {
      continue;
    }
    draft.head.use_count = draft.uses.size();
    draft.head.result_count = draft.results.size();
    draft.head.operands = code_.words.size();
    for (const Operands* operands : {&draft.uses, &draft.results}) {
      for (const slice::Operand each : *operands) {
        code_.words.push_back(slice::is_register(each) ? numbers[each] : each);
      }
    }
    code_.instructions.push_back(draft.head);
  }
  function.end = code_.instructions.size();
  for (slice::Instruction& each : std::span(code_.instructions).subspan(function.first)) {
    if (each.op == slice::Op::Jump || each.op == slice::Op::Branch) {
      each.x = steps[labels_[each.x]];
      each.y = each.op == slice::Op::Branch ? steps[labels_[each.y]] : 0;
    }
  }
  function.recovery = recovery == slice::none ? slice::none : steps[labels_[recovery]];
}

}  // namespace chanwatch::slicing
