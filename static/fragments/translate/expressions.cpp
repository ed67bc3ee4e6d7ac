#include "static/fragments/facts/patterns.hpp"
#include "static/fragments/translate/instructions.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;
using ir::Operator;
using Role = Origin::Role;

// A result that its type cannot hold is unknown. Only bytes end within the numbers that the model follows.
void forget_overflow(Emitter& out, Spot at) {
  const ir::Value& value = out.value(at.value);
  const NodeId result = out.node(at.value);
  if (!out.wants(result) || out.sets.kind(result) != LaneKind::Number) {
    return;
  }
  const ir::Scalar type = scalar_of(out.catalog.program(), value.type);
  const bool is_unsigned = type.is_unsigned();
  const bool is_byte = type.bits == 8;
  const bool may_be_negative = value.op != ir::Op::BinOp || operator_of(value) == Operator::Subtract;
  const auto forget_if_less = [&](Value left, Value right) {
    out.when(out.compute(Op::Less, {left, right}), [&] { out.assign(result, Value::unknown()); });
  };
  if (is_byte || (is_unsigned && may_be_negative)) {
    forget_if_less(Value::local(out.local_of(result)), number(is_unsigned ? 0 : INT8_MIN));
  }
  if (is_byte) {
    forget_if_less(number(is_unsigned ? UINT8_MAX : INT8_MAX), Value::local(out.local_of(result)));
  }
}

void write_arithmetic(Emitter& out, Spot at) {
  const ir::Value& value = out.value(at.value);
  const NodeId result = out.node(at.value);
  const auto in = [&](ir::ValueId id) { return out.use(out.node(id)); };
  if (out.sets.kind(result) == LaneKind::Flag) {
    out.add(Op::Equal, {in(as<ir::UnOp>(value).x), number(0)}, {out.local_of(result)});
  } else if (!out.sets.has(result, Atom::Kind::Computed)) {
    out.from_outside(result);
  } else if (out.is_surely_unknown(at.value)) {
    out.assign(result, Value::unknown());
  } else if (value.op == ir::Op::UnOp) {
    out.add(Op::Subtract, {number(0), in(as<ir::UnOp>(value).x)}, {out.local_of(result)});
    forget_overflow(out, at);
  } else {
    constexpr std::array ops{Op::Add, Op::Subtract, Op::Multiply, Op::Divide, Op::Remainder};
    const auto binary = as<ir::BinOp>(value);
    out.add(ops.at(static_cast<std::size_t>(binary.op)), {in(binary.x), in(binary.y)}, {out.local_of(result)});
    forget_overflow(out, at);
  }
}

void write_comparison(Emitter& out, Spot at) {
  const auto test = as<ir::BinOp>(out.value(at.value));
  const NodeId result = out.node(at.value);
  // Every comparison is one of ==, < and <=, or its negation.
  const bool negated =
      test.op == Operator::NotEqual || test.op == Operator::Greater || test.op == Operator::GreaterEqual;
  const Operator plain = negated ? ir::negated(test.op) : test.op;
  Op op = plain == Operator::Equal ? Op::Equal : plain == Operator::Less ? Op::Less : Op::LessEqual;
  const Operand left = out.operand(test.x);
  const Operand right = out.operand(test.y);
  const auto give = [&](Value answer) {
    out.assign(result, negated ? out.compute(Op::Equal, {answer, Value::nil()}) : answer);
  };
  if (out.width(left.type) == 0) {
    give(number(1));
    return;
  }
  const LaneKind kind = out.sets.kind(left.node);
  const auto is_nil = [&](NodeId node) { return out.constant(node) == Value::nil(); };
  const auto is_object = [&](NodeId node) {
    return !out.sets.atoms(node).empty() &&
           !out.sets.any(node, [](Atom atom) { return atom.kind != Atom::Kind::Inside; });
  };
  const bool with_nil = is_nil(left.node) || is_nil(right.node);
  if (kind == LaneKind::Reference && with_nil && (is_object(left.node) || is_object(right.node))) {
    give(number(0));
    return;
  }

  const BlockId block = block_of(out.function, at.value);
  const bool counts = kind == LaneKind::Number && out.flow.leaves_loop(block) &&
                      (out.sets.has(left.node, Atom::Kind::Computed) || out.sets.has(right.node, Atom::Kind::Computed));
  if (counts) {
    note_count(out, left.node);
    note_count(out, right.node);
    if (write_counted_test(out, at)) {
      return;
    }
  }
  // The standard library's loops count bytes, which are outside data and not a count that the model has lost.
  const bool doubtful = counts && !out.catalog.is_standard(out.scope.instances()[at.instance].function);
  const ir::TypeKind type = out.type(left.type).kind;
  const bool beyond = type == ir::TypeKind::Struct || type == ir::TypeKind::Array || kind == LaneKind::Untracked ||
                      (kind == LaneKind::Text && op != Op::Equal) ||
                      (!with_nil && (has_open_equality(out, left.node) || has_open_equality(out, right.node)));
  if (beyond || out.is_surely_unknown(test.x) || out.is_surely_unknown(test.y)) {
    const std::span<const Atom> subject = out.sets.atoms(left.node);
    const std::span<const Atom> other = out.sets.atoms(right.node);
    std::optional<OutsideTest> outside;
    if (!beyond && subject.size() == 1 && subject[0].kind == Atom::Kind::Outside && other.size() == 1 &&
        other[0].kind != Atom::Kind::Vague && other[0].kind != Atom::Kind::Inside) {
      op = op == Op::LessEqual && is_nil(right.node) && out.scope.objects()[subject[0].id].lane == LaneKind::Length
               ? Op::Equal
               : op;
      outside = {subject[0], static_cast<char>(op), other[0]};
    }
    out.set_origin(at, doubtful ? Role::Doubt : Role::Source);
    give(out.choose_flag(outside));
    return;
  }
  if (kind == LaneKind::Tag && !with_nil) {
    give(compare_interfaces(out, left.node, right.node));
  } else {
    give(out.compute(op, {out.use(left.node), out.use(right.node)}));
  }
  out.set_origin(at, doubtful || !out.sets.any(result, &Atom::is_unknown) ? Role::Doubt : Role::Source);
  out.make_definite(result);
}

}  // namespace

void write_expression(Emitter& out, Spot at) {
  const ir::Value& value = out.value(at.value);
  const NodeId result = out.node(at.value);
  const std::uint32_t width = out.width(value.type);
  if (value.op == ir::Op::BinOp || value.op == ir::Op::UnOp) {
    if (out.wants(result)) {
      value.op == ir::Op::BinOp&& out.sets.kind(result) == LaneKind::Flag ? write_comparison(out, at)
                                                                          : write_arithmetic(out, at);
    }
  } else if (value.op == ir::Op::Extract || value.op == ir::Op::Field) {
    const auto [base, field] = member_of(value);
    const Operand whole = out.operand(base);
    out.shapes.is_part(whole.type) ? out.from_outside(result, width)
                                   : out.copy(result, whole.node + out.shapes.offset(whole.type, field), width);
  } else if (const NodeId from = out.node(as<ir::Conversion>(value).x);
             value.op != ir::Op::Convert && value.op != ir::Op::MultiConvert) {
    out.copy(result, from, width);
  } else if (std::ranges::is_permutation(out.sets.atoms(result), out.sets.atoms(from))) {
    out.copy(result, from);
    forget_overflow(out, at);
  } else {
    out.from_outside(result, width);
  }
}

// Two interfaces are known to differ only if just one is nil, and to be equal only if both are, or are one sentinel.
Value compare_interfaces(Emitter& out, NodeId left, NodeId right) {
  const Spot at = out.pass.at;
  const auto sentinels_in = [&](NodeId tag) {
    std::set<FieldKey> names;
    const bool only = !out.sets.any(tag + 1, [&](Atom atom) {
      if (atom.kind == Atom::Kind::Outside && out.scope.objects()[atom.id].sentinel) {
        names.insert(out.scope.objects()[atom.id].field);
        return false;
      }
      return atom.kind != Atom::Kind::Known;
    });
    return std::pair(names, only);
  };
  const auto [lefts, only_left] = sentinels_in(left);
  const auto [rights, only_right] = sentinels_in(right);
  const auto is_private = [&](NodeId tag) {
    const std::span<const Atom> atoms = out.sets.atoms(tag);
    return atoms.size() == 1 && atoms[0].kind == Atom::Kind::Type && out.catalog.is_private(atoms[0].id);
  };
  const checker::Local equal = out.local();
  const auto guess = [&](Role role) {
    out.set_origin(at, role);
    out.move(equal, out.choose_flag({}));
    out.set_origin(at);
  };
  const auto compare_values = [&] {
    if (only_left && only_right && lefts.size() == 1 && lefts == rights && *lefts.begin()) {
      out.move(equal, number(1));
    } else if (is_private(left) || is_private(right)) {
      // Code outside seldom returns a value of a private type, such as the caller's own timeout error.
      out.when(
          out.compute(Op::Equal, {out.use(is_private(left) ? right : left), number(foreign_tag)}),
          [&] { guess(Role::Doubt); }, [&] { guess(Role::Source); });
    } else {
      guess(only_left && only_right ? Role::Doubt : Role::Source);
    }
  };
  const auto compare_tags = [&] { out.add(Op::Equal, {out.use(left), out.use(right)}, {equal}); };
  out.when(out.use(left), [&] { out.when(out.use(right), compare_values, compare_tags); }, compare_tags);
  return Value::local(equal);
}

void write_assertion(Emitter& out, Spot at) {
  const ir::Value& value = out.value(at.value);
  const NodeId result = out.node(at.value);
  const NodeId from = out.node(as<ir::TypeAssert>(value).x);
  const ir::TypeId asserted = as<ir::TypeAssert>(value).asserted;
  const std::uint32_t width = out.width(asserted);
  const bool to_interface = out.type(asserted).kind == ir::TypeKind::Interface;
  const bool tests = out.type(value.type).kind == ir::TypeKind::Tuple;
  if (!out.wants(result, out.width(value.type))) {
    return;
  }
  const auto succeed = [&] {
    to_interface ? out.copy(result, from, 2) : unbox(out, result, from + 1, asserted);
    if (tests) {
      out.assign(result + width, number(1));
    }
  };
  if (!tests) {
    succeed();
    return;
  }
  const Writer::Label yes = out.label();
  const Writer::Label no = out.label();
  const Writer::Label after = out.label();
  for (const Atom tag : out.sets.atoms(from)) {
    const bool open = tag.is_unknown() || tag.kind == Atom::Kind::Context;
    if (open || (tag.kind == Atom::Kind::Type &&
                 (to_interface ? implements(out.catalog.program(), tag.id, asserted) : tag.id == asserted))) {
      out.when(
          out.compute(Op::Equal, {out.use(from), out.tag_value(tag.is_unknown() ? Atom{Atom::Kind::Foreign} : tag)}),
          [&] {
            const bool named = tag.kind == Atom::Kind::Outside && out.sets.atoms(from).size() == 1;
            out.branch(!open
                           ? number(1)
                           : out.choose_flag(named ? std::optional(OutsideTest{tag, 't', {Atom::Kind::Type, asserted}})
                                                   : std::nullopt),
                       yes, no);
          });
    }
  }
  out.place(no);
  for (const NodeId lane : out.demand.wanted_among(result, width + 1)) {
    out.assign(lane, Value::nil());
  }
  out.jump(after);
  out.place(yes);
  succeed();
  out.place(after);
}

void write_builtin(Emitter& out, Spot at) {
  const ir::Value& value = out.value(at.value);
  using enum ir::BuiltinName;
  const auto call = as<ir::Builtin>(value);
  const ir::BuiltinName name = call.name;
  const NodeId result = out.node(at.value);
  const Operand first = call.arguments.empty() ? Operand{} : out.operand(call.arguments[0]);
  const ir::TypeKind kind = first.type == ir::none ? ir::TypeKind::Basic : out.type(first.type).kind;
  if (kind == ir::TypeKind::Map && is_call(value, ir::CallMode::Call)) {
    write_map(out, at);
  } else if (name == Append && out.type(out.operand(call.arguments[1]).type).kind == ir::TypeKind::Slice) {
    write_append(out, at);
  } else if (!out.wants(result, out.width(value.type))) {
    return;
  } else if (name == Len && kind == ir::TypeKind::Slice) {
    out.copy(result, first.node + 1);
  } else if ((name == Len || name == Cap) && kind == ir::TypeKind::Chan) {
    const bool has_buffer = out.catalog.program().stale_ticks && out.sets.any(first.node, [&](Atom atom) {
      return atom.kind == Atom::Kind::Inside && out.scope.objects()[atom.id].primitive == Primitive::Timer;
    });
    out.add(name == Len ? Op::Length : Op::Capacity, {has_buffer ? Value::unknown() : out.use(first.node)},
            {out.local_of(result)});
  } else if ((name == Min || name == Max) && out.sets.kind(result) == LaneKind::Number) {
    out.copy(result, first.node);
    for (const ir::ValueId argument : call.arguments.subspan(1)) {
      const Value other = out.use(out.node(argument));
      const Value best = Value::local(out.local_of(result));
      out.when(out.compute(Op::Less, name == Min ? std::vector{other, best} : std::vector{best, other}),
               [&] { out.assign(result, other); });
    }
  } else if (name == CheckReceiver) {
    out.copy(result, first.node);
  } else if (const InstanceId caller = out.scope.instances()[at.instance].caller.instance;
             name == Recover && caller != ir::none && out.wants(result)) {
    out.add(Op::Swap, {Value::shared(), out.shared_slot("panic " + std::to_string(caller)), Value::nil()},
            {out.local_of(result)});
    out.assign(result + 1, Value::unknown());
  } else {
    out.from_outside(result, out.width(value.type));
  }
}

}  // namespace chanwatch::fragments
