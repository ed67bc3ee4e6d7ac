#include <fmt/core.h>

#include <algorithm>

#include "static/fragments/sources.hpp"
#include "static/fragments/translator.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Op;
using Role = Origin::Role;

bool is_computed(Atom atom) { return atom.kind == Atom::Kind::Computed; }

}  // namespace

checker::Operand Translator::tag_value(Atom tag) {
  switch (tag.kind) {
    case Atom::Kind::Foreign:
      return Value::constant(foreign_tag);
    case Atom::Kind::Context:
    case Atom::Kind::Cancel:
      return Value::constant(foreign_tag + 1);
    default:
      // Numbered as they are met, so that an edit elsewhere leaves the system as it was.
      return Value::constant(tag_values_.try_emplace(tag, foreign_tag + 2 + tag_values_.size()).first->second);
  }
}

std::optional<checker::Operand> Translator::constant(NodeId node) {
  const std::span<const Atom> atoms = sets_.atoms(node);
  if (atoms.empty()) {
    return Value::nil();
  }
  if (std::ranges::all_of(atoms, [&](Atom atom) {
        return scope_.inside(atom) != nullptr && scope_.inside(atom)->kind == Object::Kind::Global;
      })) {
    return Value::shared();
  }
  if (atoms.size() > 1) {
    return {};
  }
  const Atom only = atoms.front();
  if (only.kind == Atom::Kind::Known) {
    const auto scaled = precision_.scaled.find(only.id);
    return Value::constant(scaled == precision_.scaled.end() || sets_.kind(node) == LaneKind::Text ? only.id
                                                                                                   : scaled->second);
  }
  if (only.kind == Atom::Kind::Outside && assumptions_.counts.contains(only.id)) {
    return count_value(only.id);
  }
  return only.kind >= Atom::Kind::Function ? std::optional(tag_value(only)) : std::nullopt;
}

bool Translator::is_followed(NodeId node) const {
  // Even from outside these take one of two values, so that two tests of the same one agree.
  if (sets_.kind(node) == LaneKind::Flag || sets_.kind(node) == LaneKind::Tag) {
    return true;
  }
  return sets_.atoms(node).empty() || any_atom(node, [&](Atom atom) {
           return atom.kind == Atom::Kind::Known || is_computed(atom) || scope_.inside(atom) != nullptr ||
                  (atom.kind == Atom::Kind::Outside && assumptions_.counts.contains(atom.id));
         });
}

// Whether a number is sure to be unknown, so that what it is compared with need not be followed either.
bool Translator::is_blind(Spot at) const {
  const ir::Value& value = catalog_.value(scope_.site(at));
  if (!is_followed(scope_.node(at))) {
    return true;
  }
  return (value.op == ir::Op::BinOp || value.op == ir::Op::Convert) &&
         sets_.kind(scope_.node(at)) == LaneKind::Number &&
         std::ranges::any_of(value.operands, [&](ir::ValueId operand) { return is_blind({at.instance, operand}); });
}

bool Translator::is_erased(NodeId node, bool sent) const {
  return sets_.kind(node) != LaneKind::Flag && any_atom(node, [&](Atom atom) {
           return (precision_.coarse && is_computed(atom)) || (sent && atom.kind == Atom::Kind::Endless);
         });
}

checker::Operand Translator::use(NodeId node) {
  if (const auto known = constant(node)) {
    return *known;
  }
  if (!is_followed(node)) {
    return Value::unknown();
  }
  want(node);
  return Value::local(local(node));
}

checker::Local Translator::local(NodeId node) {
  const auto [known, added] = frame_->locals.try_emplace(node);
  if (added) {
    known->second = out().local();
  }
  return known->second;
}

void Translator::assign(NodeId to, Value from) {
  if (wanted_[to]) {
    out().move(local(to), from);
  }
}

void Translator::copy(NodeId to, NodeId from, std::uint32_t width) {
  for (const NodeId lane : wanted_among(to, width)) {
    assign(lane, use(from + lane - to));
  }
}

void Translator::from_outside(NodeId first, std::uint32_t width) {
  for (const NodeId node : wanted_among(first, width)) {
    std::vector<Atom> unknown;
    std::ranges::copy_if(sets_.atoms(node), std::back_inserter(unknown), &Atom::is_unknown);
    const bool named = unknown.size() == 1 && unknown[0].kind == Atom::Kind::Outside;
    if (sets_.kind(node) == LaneKind::Flag || sets_.kind(node) == LaneKind::Tag) {
      assign(node, ask(named ? std::optional(Question{unknown[0], '?', {}}) : std::nullopt));
    } else {
      const auto count = assumptions_.counts.find(named ? unknown[0].id : ir::none);
      assign(node, count == assumptions_.counts.end() ? Value::unknown() : count_value(count->first));
    }
  }
}

// A free choice of 0 or 1. A question that is asked in two places gets one answer, if its subject cannot change.
checker::Operand Translator::ask(std::optional<Question> question) {
  const checker::Local answer = out().local();
  out().choose({[&] { out().move(answer, Value::constant(0)); }, [&] { out().move(answer, Value::constant(1)); }});
  if (!question || std::get<0>(*question).id == Sets::any_symbol) {
    return Value::local(answer);
  }
  const auto [subject, test, other] = *question;
  std::set<Spot>& places = questions_[*question];
  changed_ |= places.insert(at_).second && places.size() == 2;
  const bool steady =
      scope_.objects()[subject.id].steady && (other.kind != Atom::Kind::Outside || scope_.objects()[other.id].steady);
  result_.retests |= places.size() > 1 && !steady;
  if (places.size() == 1 || (!steady && !assumptions_.steady)) {
    return Value::local(answer);
  }
  const Value slot =
      shared_slot(fmt::format("answer {} {} {} {}", subject.id, int{test}, static_cast<int>(other.kind), other.id));
  const Value first = out().compute(Op::Add, {Value::local(answer), Value::constant(1)});
  out().add(Op::CompareAndSwap, {Value::shared(), slot, Value::constant(0), first});
  return out().compute(Op::Subtract, {out().compute(Op::Load, {Value::shared(), slot}), Value::constant(1)});
}

void Translator::settle(NodeId flag) {
  if (wanted_[flag] && sets_.kind(flag) == LaneKind::Flag) {
    out().when(
        Value::local(local(flag)), [&] { assign(flag, Value::constant(1)); },
        [&] { assign(flag, Value::constant(0)); });
  }
}

checker::Operand Translator::shared_slot(const std::string& purpose) {
  const auto [known, added] = shared_slots_.try_emplace(purpose, shared_slots_.size());
  changed_ |= added;
  return Value::constant(known->second);
}

void Translator::write_value(Spot at) {
  const ir::Value& value = function().values[at.value];
  const NodeId result = scope_.node(at);
  const std::uint32_t width = value.op == ir::Op::Range ? 1 : shapes_.width(value.type);
  const bool acts =
      value.is_call() || value.type == ir::none || value.op == ir::Op::Receive || value.op == ir::Op::Select;
  const bool hazardous = scope_.instances()[at.instance].unwinds;
  if (!acts && !hazardous && value.op != ir::Op::Range && wanted_among(result, width).empty()) {
    return;
  }
  stand_at(at);
  if (hazardous) {
    write_hazard(at);
  }
  switch (value.op) {
    case ir::Op::Phi:
      return;
    case ir::Op::BinOp:
    case ir::Op::UnOp:
      if (!wanted_[result]) {
        return;
      }
      return value.op == ir::Op::BinOp && sets_.kind(result) == LaneKind::Flag ? write_comparison(at)
                                                                               : write_arithmetic(at);
    case ir::Op::Convert:
    case ir::Op::MultiConvert: {
      const NodeId from = scope_.operand(at, 0).node;
      if (!std::ranges::is_permutation(sets_.atoms(result), sets_.atoms(from))) {
        return from_outside(result, width);
      }
      copy(result, from);
      return wrap(at);
    }
    case ir::Op::ChangeInterface:
    case ir::Op::ChangeType:
    case ir::Op::SliceToArrayPointer:
      return copy(result, scope_.operand(at, 0).node, width);
    case ir::Op::Extract:
    case ir::Op::Field: {
      const Operand whole = scope_.operand(at, 0);
      return shapes_.is_part(whole.type)
                 ? from_outside(result, width)
                 : copy(result, whole.node + shapes_.offset(whole.type, value.numbers[0]), width);
    }
    case ir::Op::TypeAssert:
      return write_assertion(at);
    case ir::Op::Builtin:
      return write_builtin(at);
    case ir::Op::Call:
    case ir::Op::Invoke:
      return write_call(*scope_.call_at(at));
    case ir::Op::RunDefers:
      out().add(Op::RunDefers);
      return;
    case ir::Op::MakeChan:
    case ir::Op::Send:
    case ir::Op::Receive:
      return write_communication(at);
    case ir::Op::Select:
      return write_select(at);
    case ir::Op::MakeSlice:
    case ir::Op::Slice:
      return write_slice(at);
    case ir::Op::MakeMap:
    case ir::Op::MapUpdate:
    case ir::Op::Lookup:
    case ir::Op::Range:
      return write_map(at);
    case ir::Op::Next:
      return write_next(at);
    default:
      return write_memory(at);
  }
}

void Translator::write_arithmetic(Spot at) {
  const ir::Value& value = function().values[at.value];
  const NodeId result = scope_.node(at);
  const auto in = [&](std::size_t index) { return use(scope_.operand(at, index).node); };
  if (sets_.kind(result) == LaneKind::Flag) {
    out().add(Op::Equal, {in(0), Value::constant(0)}, {local(result)});
  } else if (!any_atom(result, is_computed)) {
    from_outside(result);
  } else if (is_blind(at)) {
    assign(result, Value::unknown());
  } else if (value.op == ir::Op::UnOp) {
    out().add(Op::Subtract, {Value::constant(0), in(0)}, {local(result)});
    wrap(at);
  } else {
    constexpr std::array ops{Op::Add, Op::Subtract, Op::Multiply, Op::Divide, Op::Remainder};
    const Op op = ops.at(std::string_view("+-*/%").find(value.texts[0][0]));
    out().add(op, {in(0), in(1)}, {local(result)});
    wrap(at);
  }
}

// A result that its type cannot hold is unknown. Only bytes end within the numbers that the model follows.
void Translator::wrap(Spot at) {
  const ir::Value& value = function().values[at.value];
  const NodeId result = scope_.node(at);
  if (!wanted_[result] || sets_.kind(result) != LaneKind::Number) {
    return;
  }
  const std::string& name = catalog_.type(catalog_.type(value.type).underlying).name;
  const bool is_unsigned = catalog_.is_unsigned(value.type);
  const bool is_byte = name == "byte" || name.ends_with("8");
  const auto forget_if_less = [&](Value left, Value right) {
    out().when(out().compute(Op::Less, {left, right}), [&] { assign(result, Value::unknown()); });
  };
  if (is_byte || (is_unsigned && (value.texts.empty() || value.texts[0] == "-"))) {
    forget_if_less(Value::local(local(result)), Value::constant(is_unsigned ? 0 : INT8_MIN));
  }
  if (is_byte) {
    forget_if_less(Value::constant(is_unsigned ? UINT8_MAX : INT8_MAX), Value::local(local(result)));
  }
}

// The model tells pointers apart by their records, which is not enough inside a struct or for variables of no size.
bool Translator::has_open_equality(NodeId node) const {
  return any_atom(node, [&](Atom atom) {
    if (atom.kind != Atom::Kind::Inside) {
      return false;
    }
    const Object& object = scope_.objects()[atom.id];
    const bool is_variable = object.kind == Object::Kind::Memory || object.kind == Object::Kind::Elements;
    return atom.offset != 0 || object.kind == Object::Kind::Global ||
           (is_variable && object.type != ir::none && shapes_.has_no_size(object.type));
  });
}

void Translator::write_comparison(Spot at) {
  const ir::Value& value = function().values[at.value];
  const NodeId result = scope_.node(at);
  // Every comparison is one of ==, < and <=, or its negation.
  const std::string& sign = value.texts[0];
  const bool negated = sign == "!=" || sign[0] == '>';
  Op op = sign == "==" || sign == "!=" ? Op::Equal : sign == "<" || sign == ">=" ? Op::Less : Op::LessEqual;
  const Operand left = scope_.operand(at, 0);
  const Operand right = scope_.operand(at, 1);
  const auto give = [&](Value answer) {
    assign(result, negated ? out().compute(Op::Equal, {answer, Value::nil()}) : answer);
  };
  if (shapes_.width(left.type) == 0) {
    give(Value::constant(1));
    return;
  }
  const LaneKind kind = sets_.kind(left.node);
  const auto is_nil = [&](NodeId node) { return constant(node) == Value::nil(); };
  const auto is_object = [&](NodeId node) {
    return !sets_.atoms(node).empty() && !any_atom(node, [](Atom atom) { return atom.kind != Atom::Kind::Inside; });
  };
  const bool with_nil = is_nil(left.node) || is_nil(right.node);
  if (kind == LaneKind::Reference && with_nil && (is_object(left.node) || is_object(right.node))) {
    give(Value::constant(0));
    return;
  }

  const BlockId block = block_of(function(), at.value);
  const bool counts = kind == LaneKind::Number && flow().leaves_loop(block) &&
                      (any_atom(left.node, is_computed) || any_atom(right.node, is_computed));
  if (counts) {
    note_count(left.node);
    note_count(right.node);
    if (write_counted_test(at)) {
      return;
    }
  }
  // The standard library's loops count bytes, which are outside data and not a count that the model has lost.
  const bool doubtful = counts && !catalog_.is_standard(scope_.instances()[at.instance].function);
  const ir::TypeKind type = catalog_.type(left.type).kind;
  const bool beyond = type == ir::TypeKind::Struct || type == ir::TypeKind::Array || kind == LaneKind::Untracked ||
                      (kind == LaneKind::Text && op != Op::Equal) ||
                      (!with_nil && (has_open_equality(left.node) || has_open_equality(right.node)));
  if (beyond || is_blind({at.instance, value.operands[0]}) || is_blind({at.instance, value.operands[1]})) {
    const std::span<const Atom> subject = sets_.atoms(left.node);
    const std::span<const Atom> other = sets_.atoms(right.node);
    std::optional<Question> question;
    if (!beyond && subject.size() == 1 && subject[0].kind == Atom::Kind::Outside && other.size() == 1 &&
        other[0].kind != Atom::Kind::Vague && other[0].kind != Atom::Kind::Inside) {
      op = op == Op::LessEqual && is_nil(right.node) && scope_.objects()[subject[0].id].lane == LaneKind::Length
               ? Op::Equal
               : op;
      question = {subject[0], static_cast<char>(op), other[0]};
    }
    stand_at(at, doubtful ? Role::Doubt : Role::Source);
    give(ask(question));
    return;
  }
  if (kind == LaneKind::Tag && !with_nil) {
    give(compare_interfaces(left.node, right.node));
  } else {
    give(out().compute(op, {use(left.node), use(right.node)}));
  }
  stand_at(at, doubtful || !any_atom(result, &Atom::is_unknown) ? Role::Doubt : Role::Source);
  settle(result);
}

// Two interfaces are known to differ only if just one is nil, and to be equal only if both are, or are one sentinel.
checker::Operand Translator::compare_interfaces(NodeId left, NodeId right) {
  const Spot at = at_;
  const auto sentinels_in = [&](NodeId tag) {
    std::set<FieldKey> names;
    const bool only = !any_atom(tag + 1, [&](Atom atom) {
      if (atom.kind == Atom::Kind::Outside && scope_.objects()[atom.id].sentinel) {
        names.insert(scope_.objects()[atom.id].field);
        return false;
      }
      return atom.kind != Atom::Kind::Known;
    });
    return std::pair(names, only);
  };
  const auto [lefts, only_left] = sentinels_in(left);
  const auto [rights, only_right] = sentinels_in(right);
  const auto is_private = [&](NodeId tag) {
    const std::span<const Atom> atoms = sets_.atoms(tag);
    return atoms.size() == 1 && atoms[0].kind == Atom::Kind::Type && catalog_.is_private(atoms[0].id);
  };
  const checker::Local equal = out().local();
  const auto guess = [&](Role role) {
    stand_at(at, role);
    out().move(equal, ask({}));
    stand_at(at);
  };
  const auto compare_values = [&] {
    if (only_left && only_right && lefts.size() == 1 && lefts == rights && *lefts.begin()) {
      out().move(equal, Value::constant(1));
    } else if (is_private(left) || is_private(right)) {
      // Code outside seldom returns a value of a private type, such as the caller's own timeout error.
      out().when(
          out().compute(Op::Equal, {use(is_private(left) ? right : left), Value::constant(foreign_tag)}),
          [&] { guess(Role::Doubt); }, [&] { guess(Role::Source); });
    } else {
      guess(only_left && only_right ? Role::Doubt : Role::Source);
    }
  };
  const auto compare_tags = [&] { out().add(Op::Equal, {use(left), use(right)}, {equal}); };
  out().when(use(left), [&] { out().when(use(right), compare_values, compare_tags); }, compare_tags);
  return Value::local(equal);
}

void Translator::write_assertion(Spot at) {
  const ir::Value& value = function().values[at.value];
  const NodeId result = scope_.node(at);
  const NodeId from = scope_.operand(at, 0).node;
  const ir::TypeId asserted = value.numbers[0];
  const std::uint32_t width = shapes_.width(asserted);
  const bool to_interface = catalog_.type(asserted).kind == ir::TypeKind::Interface;
  const bool tests = catalog_.type(value.type).kind == ir::TypeKind::Tuple;
  if (wanted_among(result, shapes_.width(value.type)).empty()) {
    return;
  }
  const auto succeed = [&] {
    to_interface ? copy(result, from, 2) : unbox(result, from + 1, asserted);
    if (tests) {
      assign(result + width, Value::constant(1));
    }
  };
  if (!tests) {
    succeed();
    return;
  }
  const Writer::Label yes = out().label();
  const Writer::Label no = out().label();
  const Writer::Label after = out().label();
  for (const Atom tag : sets_.atoms(from)) {
    const bool open = tag.is_unknown() || tag.kind == Atom::Kind::Context;
    if (open || (tag.kind == Atom::Kind::Type &&
                 (to_interface ? implements(catalog_.program(), tag.id, asserted) : tag.id == asserted))) {
      out().when(
          out().compute(Op::Equal, {use(from), tag_value(tag.is_unknown() ? Atom{Atom::Kind::Foreign} : tag)}), [&] {
            const bool named = tag.kind == Atom::Kind::Outside && sets_.atoms(from).size() == 1;
            out().branch(
                !open ? Value::constant(1)
                      : ask(named ? std::optional(Question{tag, 't', {Atom::Kind::Type, asserted}}) : std::nullopt),
                yes, no);
          });
    }
  }
  out().place(no);
  for (const NodeId lane : wanted_among(result, width + 1)) {
    assign(lane, Value::nil());
  }
  out().jump(after);
  out().place(yes);
  succeed();
  out().place(after);
}

void Translator::write_builtin(Spot at) {
  const ir::Value& value = function().values[at.value];
  const std::string& name = value.texts[0];
  const NodeId result = scope_.node(at);
  if (name == "close") {
    write_call(*scope_.call_at(at));
    return;
  }
  const Operand first = value.operands.size() > 1 ? scope_.operand(at, 1) : Operand{};
  const ir::TypeKind kind = first.type == ir::none ? ir::TypeKind::Basic : catalog_.type(first.type).kind;
  if (kind == ir::TypeKind::Map && is_call(value, ir::CallMode::Call)) {
    write_map(at);
  } else if (name == "append" && catalog_.type(scope_.operand(at, 2).type).kind == ir::TypeKind::Slice) {
    write_append(at);
  } else if (wanted_among(result, shapes_.width(value.type)).empty()) {
    return;
  } else if (name == "len" && kind == ir::TypeKind::Slice) {
    copy(result, first.node + 1);
  } else if ((name == "len" || name == "cap") && kind == ir::TypeKind::Chan) {
    const bool has_buffer =
        catalog_.program().stale_ticks && any_atom(first.node, [&](Atom atom) {
          return atom.kind == Atom::Kind::Inside && scope_.objects()[atom.id].primitive == Primitive::Timer;
        });
    out().add(name == "len" ? Op::Length : Op::Capacity, {has_buffer ? Value::unknown() : use(first.node)},
              {local(result)});
  } else if ((name == "min" || name == "max") && sets_.kind(result) == LaneKind::Number) {
    copy(result, first.node);
    for (std::size_t index = 2; index < value.operands.size(); ++index) {
      const Value other = use(scope_.operand(at, index).node);
      const Value best = Value::local(local(result));
      out().when(out().compute(Op::Less, name == "min" ? std::vector{other, best} : std::vector{best, other}),
                 [&] { assign(result, other); });
    }
  } else if (name == "ssa:wrapnilchk") {
    copy(result, first.node);
  } else if (const InstanceId caller = scope_.instances()[at.instance].caller.instance;
             name == "recover" && caller != ir::none && wanted_[result]) {
    out().add(Op::Swap, {Value::shared(), shared_slot("panic " + std::to_string(caller)), Value::nil()},
              {local(result)});
    assign(result + 1, Value::unknown());
  } else {
    from_outside(result, shapes_.width(value.type));
  }
}

}  // namespace chanwatch::fragments
