#include "monitor/instances/evaluator.hpp"

#include <algorithm>

namespace chanwatch::instances {

using slice::Op;

Evaluator::Evaluator(const slice::Slice& code, const ObjectGraph& graph, Typing& typing, Sets& sets, Objects& objects,
                     Agenda& agenda)
    : code_(code), typing_(typing), sets_(sets), objects_(objects), agenda_(agenda), existing_(code.functions.size()) {
  for (NodeId node = 0; node < graph.nodes.size(); ++node) {
    if (typing.global_of(node) != slice::none) {
      variables_[typing.global_of(node)] = node;
    }
  }
}

bool Evaluator::exists(slice::FunctionId function) {
  if (existing_[function] || code_.functions[function].has(slice::Function::Unnamed)) {
    return true;
  }
  agenda_.watch(existence_watchers_[function]);
  return false;
}

void Evaluator::note_existing(slice::FunctionId function) {
  if (!existing_[function]) {
    existing_[function] = true;
    agenda_.wake(existence_watchers_[function]);
  }
}

Values Evaluator::apply(const slice::Function& function, slice::Step step, std::span<const Value> uses) {
  const slice::Instruction& at = code_.instructions[step];
  switch (at.op) {
    case Op::Move:
      return {uses.begin(), uses.end()};
    case Op::Narrow:
      return {uses[0].is_constant() && uses[0].plain >= 0 && uses[0].plain <= INT8_MAX ? uses[0] : Value{}};
    case Op::Join:
      return {sets_.join(uses[0], uses[1])};
    case Op::Global: {
      const auto node = variables_.find(at.x);
      return {node == variables_.end() ? Value{Value::non_zero} : objects_.followed(sets_.of({node->second}))};
    }
    case Op::Offset:
      return {uses[0].set == 0 ? Value{Value::non_zero} : objects_.offset(uses[0], at.x, at.y)};
    case Op::Load: {
      const Value loaded = objects_.load(uses[0], code_.cells[at.x], step);
      if (loaded.is_empty() && at.has(slice::Instruction::Tries)) {
        return {{0}};
      }
      const bool may_be_assigned = at.has(slice::Instruction::Shared) && !loaded.is_empty();
      return {may_be_assigned ? sets_.join(loaded, assigned(code_.cells[at.x].type)) : loaded};
    }
    case Op::Store:
      objects_.store(uses[0], code_.cells[at.x], uses[1], at.has(slice::Instruction::Shared));
      return {};
    case Op::Overwrite:
      for (const Reference& base : sets_.members(uses[0])) {
        const slice::Cell& cell = code_.cells[at.x];
        objects_.overwrite(base.moved(cell.offset, cell.stride), typing_.type(cell.type).size);
      }
      return {};
    case Op::New: {
      const slice::Operand result = code_.results(at)[0];
      const slice::TypeId made = slice::is_register(result) ? code_.register_of(function, result).type : 0;
      return {objects_.make(step, typing_.type(typing_.type(made).element).size, code_.run(at.x), uses)};
    }
    case Op::Closure:
      note_existing(at.x);
      return {objects_.make_closure(step, at.x, uses)};
    case Op::Box:
      return {box(step, at.x, uses)};
    case Op::Assert:
      return assert_type(at, uses[0]);
    case Op::Binary:
      return {compare(static_cast<slice::Operator>(at.code), uses[0], uses[1])};
    case Op::Lose:
      std::ranges::for_each(uses, [&](Value each) { objects_.lose(each); });
      return {};
    case Op::Reveal:
      if (static_cast<slice::Reflection>(at.code) == slice::Reflection::Escapes) {
        escape(uses[0]);
        return {};
      }
      for (const Reference& each : sets_.members(uses[0])) {
        const auto how = static_cast<slice::Reflection>(at.code);
        how == slice::Reflection::Swaps ? swap_elements(each) : reveal_box(each, how);
      }
      return {};
    default:
      agenda_.watch(revealed_.watchers);
      return {objects_.followed(revealed_.boxes)};
  }
}

Value Evaluator::compare(slice::Operator op, Value left, Value right) const {
  using enum slice::Operator;
  const auto truth = [](bool holds) { return Value{holds ? 1 : 0}; };
  if (left.is_constant() && right.is_constant()) {
    return op == And         ? Value{left.plain & right.plain}
           : op == Less      ? truth(left.plain < right.plain)
           : op == LessEqual ? truth(left.plain <= right.plain)
                             : truth((left.plain == right.plain) == (op == Equal));
  }
  const bool differ = (left == Value{0} && !right.may_be_zero()) || (right == Value{0} && !left.may_be_zero());
  return differ && (op == Equal || op == NotEqual) ? truth(op == NotEqual) : Value{};
}

Value Evaluator::box(slice::Step step, slice::TypeId type, std::span<const Value> leaves) {
  const bool is_direct = typing_.only_word(type).has_value();
  const Value held = is_direct
                         ? leaves[0]
                         : objects_.make(step, typing_.type(type).size, code_.run(typing_.type(type).leaves), leaves);
  References boxes;
  for (const Reference& each : sets_.members(held)) {
    boxes.push_back(each.boxed(type, is_direct ? Reference::Form::Direct : Reference::Form::Indirect));
  }
  return sets_.of(boxes, held.plain == Value::nothing ? Value::nothing : Value::non_zero);
}

Values Evaluator::unbox(const Reference& box) {
  const Value address = sets_.of(box.address());
  Values leaves;
  for (const slice::CellId cell : code_.run(typing_.type(box.type).leaves)) {
    leaves.push_back(box.form == Reference::Form::Direct ? objects_.followed(address)
                                                         : objects_.load(address, code_.cells[cell]));
  }
  return leaves;
}

// It may have escaped, or reflection may have made it as a copy of a struct in memory that is not followed.
Values Evaluator::unbox_other(slice::TypeId id) {
  const slice::Type& type = typing_.type(id);
  const bool may_be_copy = type.kind >= slice::Kind::Struct;
  Values leaves;
  for (const slice::CellId cell : code_.run(type.leaves)) {
    leaves.push_back(may_be_copy ? objects_.load({}, code_.cells[cell]) : Value{});
  }
  return leaves;
}

Values Evaluator::assert_type(const slice::Instruction& at, Value interface) {
  const bool keeps_box = typing_.type(at.x).kind == slice::Kind::Interface;
  const bool tries = at.has(slice::Instruction::Tries);
  Values results(at.result_count, no_value);
  const auto give = [&](std::span<const Value> leaves, std::int32_t ok) {
    for (std::size_t index = 0; index + (tries ? 1 : 0) < results.size(); ++index) {
      sets_.absorb(results[index], index < leaves.size() ? leaves[index] : Value{0});
    }
    if (tries) {
      sets_.absorb(results.back(), {ok});
    }
  };
  bool may_fail = interface.plain != Value::nothing;
  if (interface.may_be_other()) {
    give(keeps_box ? Values{{Value::non_zero}} : unbox_other(at.x), 1);
  }
  for (const Reference& box : sets_.members(interface)) {
    agenda_.spend();
    // Types that differ only in how they are spelled, as byte and uint8 do, have a number each.
    const slice::Type& held = typing_.type(box.type);
    const bool may_be_same = held.shape == typing_.type(at.x).shape && held.name == typing_.type(at.x).name;
    if (keeps_box ? typing_.implements(box.type, at.x) : may_be_same && box.type != 0) {
      give(keeps_box ? Values{sets_.of(box)} : unbox(box), 1);
    }
    may_fail = may_fail || box.type == 0 || (keeps_box ? !typing_.implements(box.type, at.x) : box.type != at.x);
  }
  if (may_fail && tries) {
    give({}, 0);
  }
  return results;
}

// What reflection may have assigned to a leaf of this type, as errors.As does.
Value Evaluator::assigned(slice::TypeId leaf) {
  agenda_.watch(assignable_.watchers);
  Value found = no_value;
  for (const Reference& box : sets_.members(assignable_.boxes)) {
    agenda_.spend();
    if (typing_.type(leaf).kind == slice::Kind::Interface) {
      sets_.absorb(found, typing_.implements(box.type, leaf) ? sets_.of(box) : no_value);
    } else if (typing_.type(box.type).shape == typing_.type(leaf).shape) {
      std::ranges::for_each(unbox(box), [&](Value held) { sets_.absorb(found, held); });
    }
  }
  return objects_.followed(found);
}

}  // namespace chanwatch::instances
