#include "static/termination/round.hpp"

#include <algorithm>
#include <bit>

namespace chanwatch::termination {
namespace {

using ir::Op;
using ir::ValueId;
using z3::expr;
using Kind = Measure::Kind;

constexpr std::int64_t small_step = 1 << 16;

template <typename Key, typename Make>
expr remembered(std::map<Key, expr>& known, const Key& key, Make make) {
  const auto found = known.find(key);
  return found != known.end() ? found->second : known.emplace(key, make()).first->second;
}

expr flag(const expr& condition) { return z3::ite(condition, condition.ctx().int_val(1), condition.ctx().int_val(0)); }
expr magnitude(const expr& value) { return z3::ite(value >= 0, value, -value); }

}  // namespace

Round::Round(z3::context& context, const Subject& subject, Overflow overflow)
    : facts(context), leaves(context.bool_val(false)), context_(context), subject_(subject), overflow_(overflow) {
  z3::expr_vector ways(context);
  for (const BlockId block : subject.loop.blocks) {
    ways.push_back(reach(block) && !survives(block));
    for (const BlockId next : subject.function.blocks[block].next) {
      const expr taken = edge(block, next);
      if (!subject.loop.contains(next)) {
        ways.push_back(taken);
      }
    }
  }
  leaves = z3::mk_or(ways);
  // Each may bring in more.
  for (std::size_t done = 0; done < variables.size(); ++done) {
    Variable& variable = variables[done];
    const BlockId header = variable.loop->header;
    const expr first = merge(subject.nest.entries(header), header, variable.source);
    const expr next = merge(variable.loop->latches, header, variable.source);
    variable.first = first;
    variable.next = next;
  }
}

expr Round::power(int bits) const {
  return bits == 64 ? context_.int_val("18446744073709551616") : context_.int_val(std::uint64_t{1} << bits);
}
expr Round::least(Measure measure) const { return measure.is_signed ? -power(measure.bits) : context_.int_val(0); }
expr Round::greatest(Measure measure) const { return power(measure.bits) - 1; }

expr Round::any(Measure measure) {
  expr value = context_.int_const(("v" + std::to_string(fresh_++)).c_str());
  if (overflow_ != Overflow::Never || !measure.is_wide_signed()) {
    facts.push_back(value >= least(measure) && value <= greatest(measure));
  }
  return value;
}

expr Round::wrap(const expr& exact, Measure measure, bool counts) const {
  if (measure.is_wide_signed() && (overflow_ == Overflow::Never || (overflow_ == Overflow::NotByCounting && counts))) {
    return exact;
  }
  const expr span = power(measure.bits + (measure.is_signed ? 1 : 0));
  if (counts) {
    return z3::ite(exact > greatest(measure), exact - span, z3::ite(exact < least(measure), exact + span, exact));
  }
  return z3::ite(exact >= least(measure) && exact <= greatest(measure), exact,
                 z3::mod(exact - least(measure), span) + least(measure));
}

expr Round::entered(const Loop& loop) {
  z3::expr_vector ways(context_);
  for (const BlockId from : subject_.nest.entries(loop.header)) {
    ways.push_back(edge(from, loop.header));
  }
  return loop.header == 0 ? context_.bool_val(true) : z3::mk_or(ways);
}

expr Round::running(const Loop& loop) { return context_.bool_const(("loop" + std::to_string(loop.header)).c_str()); }

expr Round::repeats(const Loop& loop) {
  z3::expr_vector ways(context_);
  for (const BlockId latch : loop.latches) {
    ways.push_back(edge(latch, loop.header));
  }
  return z3::mk_or(ways);
}

expr Round::reach(BlockId block) {
  return remembered(reached_, block, [&] {
    const Loop* loop = subject_.nest.headed_by(block);
    const expr arrives = entered({block});
    return loop == nullptr ? arrives : arrives && running(*loop);
  });
}

expr Round::survives(BlockId block) {
  return remembered(survived_, block, [&] {
    z3::expr_vector checks(context_);
    for (ValueId id = subject_.function.blocks[block].first; id < subject_.function.blocks[block].end; ++id) {
      if (const expr check = survives_instruction(id); !check.is_true()) {
        checks.push_back(check);
      }
    }
    return z3::mk_and(checks);
  });
}

expr Round::survives_instruction(ValueId id) {
  const ir::Value& value = subject_[id];
  const auto maybe = [&] { return any({Kind::Flag, 1}) == 1; };
  const auto has_length = [&] { return subject_.measure_of(value.operands[0]).kind == Kind::Length; };
  if (value.op == Op::Index || value.op == Op::IndexAddr) {
    // The compiler has checked a constant index into an array.
    return has_length()                                  ? operand(id, 1) >= 0 && operand(id, 1) < operand(id, 0)
           : subject_[value.operands[1]].op == Op::Const ? context_.bool_val(true)
                                                         : operand(id, 1) >= 0 && maybe();
  }
  if (value.op == Op::Slice && (value.operands[1] != ir::none || value.operands[2] != ir::none)) {
    const expr low = value.operands[1] == ir::none ? context_.int_val(0) : operand(id, 1);
    if (!has_length()) {
      return low >= 0 && maybe();
    }
    // A slice may grow into its capacity.
    const bool may_grow = value.operands[2] != ir::none && subject_.type_of(id).kind == ir::TypeKind::Slice;
    const expr fits = low + number(id) <= operand(id, 0);
    return low >= 0 && number(id) >= 0 && (may_grow ? fits || maybe() : fits);
  }
  if (value.op == Op::BinOp && (value.texts[0] == "/" || value.texts[0] == "%") &&
      subject_.measure_of(id).kind == Kind::Integer) {
    return operand(id, 1) != 0;
  }
  const Returns returns = subject_.returns(id);
  return returns == Returns::Maybe ? maybe() : context_.bool_val(returns == Returns::Always);
}

expr Round::edge(BlockId from, BlockId to) {
  const ir::Block& block = subject_.function.blocks[from];
  expr done = reach(from) && survives(from);
  if (block.next.size() != 2 || block.next[0] == block.next[1]) {
    return done;
  }
  const expr holds = operand(block.end - 1, 0) != 0;
  return done && (block.next[0] == to ? holds : !holds);
}

// What a phi or a cell is given on whichever of these edges is taken.
expr Round::merge(const std::vector<BlockId>& from, BlockId to, ValueId source) {
  std::optional<expr> merged;
  for (const BlockId block : from) {
    const auto& ways = subject_[source].numbers;
    const expr value = subject_.cell_at(source) != ir::none
                           ? content(source, block, subject_.function.blocks[block].end)
                           : operand(source, std::ranges::find(ways, block) - ways.begin());
    merged.emplace(!merged || z3::eq(*merged, value) ? value : z3::ite(edge(block, to), value, *merged));
  }
  return merged.value_or(context_.int_val(0));
}

expr Round::at_start(BlockId block, ValueId source) {
  return remembered(starts_, {block, source}, [&] {
    const Loop* loop = subject_.nest.headed_by(block);
    const bool is_cell = subject_.cell_at(source) != ir::none;
    if (loop == nullptr || (is_cell && !subject_.writes(*loop, source))) {
      return merge(subject_.nest.entries(block), block, source);
    }
    const Measure measure = is_cell ? subject_.measure_at(source) : subject_.measure_of(source);
    expr now = any(measure);
    if (subject_.loop.contains(block)) {
      const std::string name = subject_.name_of(source);
      variables.push_back(
          {loop, source, measure.kind == Kind::Length ? "len(" + name + ")" : name, measure, now, now, now});
    }
    return now;
  });
}

expr Round::content(ValueId cell, BlockId block, ValueId before) {
  const ValueId write = subject_.last_write(cell, block, before);
  return write == ir::none                 ? at_start(block, cell)
         : subject_[write].op == Op::Store ? operand(write, 1)
                                           : context_.int_val(0);
}

expr Round::number(ValueId id) {
  return remembered(numbers_, id, [&] { return compute(id); });
}

// The inputs are the invariant values that feed those that vary.
expr Round::operand(ValueId user, std::size_t index) {
  const ValueId id = subject_[user].operands[index];
  expr value = number(id);
  const bool starts_it = subject_[user].op == Op::Phi && !subject_.loop.contains(subject_[user].numbers[index]);
  if (!subject_.is_invariant(user) && !starts_it && subject_.is_invariant(id) && !value.simplify().is_numeral() &&
      std::ranges::none_of(inputs, [&](const Input& input) { return z3::eq(input.value, value); })) {
    const Measure measure = subject_.measure_of(id);
    const std::string name = subject_.name_of(id);
    inputs.push_back({measure.kind == Kind::Length ? "len(" + name + ")" : name, measure, value});
  }
  return value;
}

expr Round::unknown(ValueId id) {
  const Measure measure = subject_.measure_of(id);
  return subject_.is_invariant(id) ? remembered(invariants_, subject_.spelling(id), [&] { return any(measure); })
                                   : any(measure);
}

expr Round::constant(ValueId id) {
  const Measure measure = subject_.measure_of(id);
  const std::string text = subject_[id].texts.empty() ? "0" : subject_[id].texts[0];
  if (text == "0" || text == "false" || text == "true" || text == "\"\"") {
    return context_.int_val(text == "true" ? 1 : 0);
  }
  if (measure.kind == Kind::Integer && text.find_first_not_of("0123456789") == std::string::npos) {
    return context_.int_val(text.c_str());
  }
  expr value = any(measure);
  if (measure.kind == Kind::Length) {
    facts.push_back(value >= 1 && value <= context_.int_val(text.size()));
  }
  return value;
}

expr Round::compute(ValueId id) {
  const ir::Value& value = subject_[id];
  const Measure measure = subject_.measure_of(id);
  if (const std::optional<std::int64_t> known = subject_.integer_of(id)) {
    return context_.int_val(*known);
  }
  switch (value.op) {
    case Op::Const:
      return constant(id);
    case Op::Phi:
      return at_start(subject_.nest.block_of(id), id);
    case Op::Load:
      if (const ValueId cell = subject_.cell_at(value.operands[0]); cell != ir::none) {
        return content(cell, subject_.nest.block_of(id), id);
      }
      break;
    case Op::BinOp:
      return measure.kind == Kind::Flag ? compare(id) : arithmetic(id);
    case Op::UnOp:
      return value.texts[0] == "!"   ? 1 - operand(id, 0)
             : value.texts[0] == "-" ? wrap(-operand(id, 0), measure)
                                     : wrap(-operand(id, 0) - 1, measure);
    case Op::ChangeType:
    case Op::MakeSlice:
      return operand(id, 0);
    case Op::Convert:
      if (measure.kind == Kind::Integer && subject_.measure_of(value.operands[0]).kind == Kind::Integer) {
        const Measure from = subject_.measure_of(value.operands[0]);
        const bool fits = from.bits <= measure.bits && (measure.is_signed || !from.is_signed);
        return fits ? operand(id, 0) : wrap(operand(id, 0), measure);
      }
      break;
    case Op::Slice:
      if (value.operands[2] != ir::none || subject_.measure_of(value.operands[0]).kind == Kind::Length) {
        const expr high = operand(id, value.operands[2] == ir::none ? 0 : 2);
        return value.operands[1] == ir::none ? high : high - operand(id, 1);
      }
      break;
    case Op::Extract:
      if (const ir::Value& select = subject_[value.operands[0]]; select.op == Op::Select && value.numbers[0] == 0) {
        expr taken = any(measure);
        facts.push_back(taken >= (select.numbers[0] != 0 && select.case_count() > 0 ? 0 : -1) &&
                        taken < static_cast<int>(select.case_count()));
        return taken;
      }
      break;
    case Op::Builtin:
      return built_in(id);
    default:
      break;
  }
  return unknown(id);
}

expr Round::built_in(ValueId id) {
  const ir::Value& call = subject_[id];
  if (subject_.is_builtin(id, "len") && subject_.measure_of(call.operands[1]).kind == Kind::Length) {
    return operand(id, 1);
  }
  if (subject_.is_builtin(id, "len") || subject_.is_builtin(id, "cap") || subject_.is_builtin(id, "copy")) {
    expr count = unknown(id);
    facts.push_back(count >= 0);
    return count;
  }
  if (subject_.is_builtin(id, "append") && call.operands.size() == 3) {
    return operand(id, 1) + operand(id, 2);
  }
  const bool is_min = subject_.is_builtin(id, "min");
  if ((is_min || subject_.is_builtin(id, "max")) && call.operands.size() == 3 &&
      subject_.measure_of(id).kind == Kind::Integer) {
    return z3::ite((operand(id, 1) < operand(id, 2)) == context_.bool_val(is_min), operand(id, 1), operand(id, 2));
  }
  return unknown(id);
}

expr Round::compare(ValueId id) {
  const ir::Value& value = subject_[id];
  const std::string& op = value.texts[0];
  const auto is_empty = [&](ValueId side) {
    return subject_[side].op == Op::Const && subject_[side].texts == std::vector<std::string>{"\"\""};
  };
  const Kind kind = subject_.measure_of(value.operands[0]).kind;
  const bool tests_emptiness = kind == Kind::Length && std::ranges::any_of(value.operands, is_empty);
  if (kind != Kind::Integer && kind != Kind::Flag && !tests_emptiness) {
    return unknown(id);
  }
  for (const ValueId side : value.operands) {
    if (const auto bound = subject_.integer_of(side); bound && subject_.is_inside(id)) {
      bounds.insert(*bound);
    }
  }
  const expr left = operand(id, 0);
  const expr right = operand(id, 1);
  return flag(op == "=="   ? left == right
              : op == "!=" ? left != right
              : op == "<"  ? left < right
              : op == "<=" ? left <= right
              : op == ">"  ? left > right
                           : left >= right);
}

expr Round::arithmetic(ValueId id) {
  const ir::Value& value = subject_[id];
  const std::string& op = value.texts[0];
  const Measure measure = subject_.measure_of(id);
  const expr left = operand(id, 0);
  const expr right = operand(id, 1);
  const std::optional<std::int64_t> amount = subject_.integer_of(value.operands[1]);
  if (measure.kind == Kind::Length) {
    return left + right;
  }
  if (op == "+" || op == "-") {
    const bool counts = amount && *amount >= -small_step && *amount <= small_step;
    if (counts && subject_.is_inside(id) && std::abs(*amount) > 1) {
      steps.insert(std::abs(*amount));
    }
    // A sum is out by at most one span, which is cheaper to say than a remainder.
    return wrap(op == "+" ? left + right : left - right, measure, counts || overflow_ == Overflow::Wraps);
  }
  if (op == "*" && (left.is_numeral() || right.is_numeral())) {
    return wrap(left * right, measure);
  }
  if ((op == "<<" || op == ">>") && amount && *amount >= 0 && *amount < 64) {
    return op == "<<" ? wrap(left * power(*amount), measure) : left / power(*amount);
  }
  if (op == "/" || op == "%") {
    return divide(id, left, right);
  }
  if (op == "&" && amount && *amount > 0 && std::has_single_bit(static_cast<std::uint64_t>(*amount) + 1)) {
    return z3::mod(left, right + 1);
  }
  expr result = unknown(id);
  // A guard keeps each fact true of some result, even where the operands mean nothing.
  if (op == "&" || op == "&^" || op == ">>") {
    facts.push_back(z3::implies(left >= 0, result >= 0 && result <= left));
  }
  if (op == "&") {
    facts.push_back(z3::implies(right >= 0, result >= 0 && result <= right));
  }
  return result;
}

// Go rounds a quotient towards zero, and gives a remainder the dividend's sign.
expr Round::divide(ValueId id, const expr& left, const expr& right) {
  const bool is_quotient = subject_[id].texts[0] == "/";
  if (const auto divisor = subject_.integer_of(subject_[id].operands[1]); divisor && *divisor > 0) {
    const expr quotient = z3::ite(left >= 0, left / right, -(-left / right));
    return is_quotient ? quotient : left - quotient * right;
  }
  expr result = unknown(id);
  if (is_quotient) {
    facts.push_back(z3::implies(left >= 0 && right > 0, result >= 0 && result <= left));
    facts.push_back(z3::implies(left >= 0 && right > 1, 2 * result <= left));
  } else {
    facts.push_back(z3::implies(right != 0, magnitude(result) < magnitude(right) &&
                                                magnitude(result) <= magnitude(left) &&
                                                z3::ite(left >= 0, result >= 0, result <= 0)));
  }
  return result;
}

}  // namespace chanwatch::termination
