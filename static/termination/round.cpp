#include "static/termination/round.hpp"

#include <algorithm>
#include <bit>

namespace chanwatch::termination {
namespace {

using ir::BuiltinName;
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

bool divides(ir::Operator op) { return op == ir::Operator::Divide || op == ir::Operator::Remainder; }

expr flag(const expr& condition) { return z3::ite(condition, condition.ctx().int_val(1), condition.ctx().int_val(0)); }

}  // namespace

Round::Round(z3::context& context, const Subject& subject, Overflow overflow)
    : facts(context), leaves(context.bool_val(false)), context_(context), subject_(subject), overflow_(overflow) {
  z3::expr_vector ways(context);
  for (const BlockId block : subject.loop.blocks) {
    ways.push_back(reach(block) && !completes(block));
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
    const expr first = merge(subject.entries(header), header, variable.source);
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
  for (const BlockId from : subject_.entries(loop.header)) {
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
    const Loop* loop = subject_.flow.headed_by(block);
    const expr arrives = entered({block});
    return loop == nullptr ? arrives : arrives && running(*loop);
  });
}

expr Round::completes(BlockId block) {
  return remembered(completed_, block, [&] {
    z3::expr_vector checks(context_);
    for (ValueId id = subject_.function.blocks[block].first; id < subject_.function.blocks[block].end; ++id) {
      if (const expr check = completes_instruction(id); !check.is_true()) {
        checks.push_back(check);
      }
    }
    return z3::mk_and(checks);
  });
}

expr Round::completes_instruction(ValueId id) {
  const ir::Value& value = subject_[id];
  const auto maybe = [&] { return any({Kind::Flag, 1}) == 1; };
  const auto has_length = [&] { return subject_.measure_of(as<ir::Part>(value).base).kind == Kind::Length; };
  if (value.op == Op::Index || value.op == Op::IndexAddr) {
    const auto access = as<ir::IndexAccess>(value);
    // The compiler has checked a constant index into an array.
    return has_length() ? read(id, access.index) >= 0 && read(id, access.index) < read(id, access.base)
           : subject_[access.index].op == Op::Const ? context_.bool_val(true)
                                                    : read(id, access.index) >= 0 && maybe();
  }
  if (const auto slice = as_if<ir::Slice>(value); slice && (slice->low != ir::none || slice->high != ir::none)) {
    const expr low = slice->low == ir::none ? context_.int_val(0) : read(id, slice->low);
    if (!has_length()) {
      return low >= 0 && maybe();
    }
    // A slice may grow into its capacity.
    const bool may_grow = slice->high != ir::none && subject_.type_of(id).kind == ir::TypeKind::Slice;
    const expr fits = low + number(id) <= read(id, slice->base);
    return low >= 0 && number(id) >= 0 && (may_grow ? fits || maybe() : fits);
  }
  if (const auto binary = as_if<ir::BinOp>(value);
      binary && divides(binary->op) && subject_.measure_of(id).kind == Kind::Integer) {
    return read(id, binary->y) != 0;
  }
  const Returns returns = subject_.returns(id);
  return returns == Returns::Maybe ? maybe() : context_.bool_val(returns == Returns::Always);
}

expr Round::edge(BlockId from, BlockId to) {
  const ir::Block& block = subject_.function.blocks[from];
  expr done = reach(from) && completes(from);
  if (block.next.size() != 2 || block.next[0] == block.next[1]) {
    return done;
  }
  const expr holds = read(block.end - 1, as<ir::If>(subject_[block.end - 1]).condition) != 0;
  return done && (block.next[0] == to ? holds : !holds);
}

// What a phi or a cell is given on whichever of these edges is taken.
expr Round::merge(const std::vector<BlockId>& from, BlockId to, ValueId source) {
  std::optional<expr> merged;
  for (const BlockId block : from) {
    const ValueId given = subject_.cell_at(source) == ir::none ? as<ir::Phi>(subject_[source]).from(block) : ir::none;
    // A variable's first value is no input.
    const expr value = given == ir::none               ? content(source, block, subject_.function.blocks[block].end)
                       : subject_.loop.contains(block) ? read(source, given)
                                                       : number(given);
    merged.emplace(!merged || z3::eq(*merged, value) ? value : z3::ite(edge(block, to), value, *merged));
  }
  return merged.value_or(context_.int_val(0));
}

expr Round::at_start(BlockId block, ValueId source) {
  return remembered(starts_, {block, source}, [&] {
    const Loop* loop = subject_.flow.headed_by(block);
    const bool is_cell = subject_.cell_at(source) != ir::none;
    if (loop == nullptr || (is_cell && !subject_.writes(*loop, source))) {
      return merge(subject_.entries(block), block, source);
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
         : subject_[write].op == Op::Store ? read(write, as<ir::Store>(subject_[write]).value)
                                           : context_.int_val(0);
}

expr Round::number(ValueId id) {
  return remembered(numbers_, id, [&] { return compute(id); });
}

// The inputs are the invariant values that feed those that vary.
expr Round::read(ValueId user, ValueId id) {
  expr value = number(id);
  if (!subject_.is_invariant(user) && subject_.is_invariant(id) && !value.simplify().is_numeral() &&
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
  const std::string text(as<ir::Const>(subject_[id]).text);
  // Nil has no text, nor has the empty string in a program with data.
  if (text.empty() || text == "0" || text == "false" || text == "true" || text == "\"\"") {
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
      return at_start(subject_.block_of(id), id);
    case Op::Load:
      if (const ValueId cell = subject_.cell_read_by(id); cell != ir::none) {
        return content(cell, subject_.block_of(id), id);
      }
      break;
    case Op::BinOp:
      return measure.kind == Kind::Flag ? compare(id) : arithmetic(id);
    case Op::UnOp: {
      const auto unary = as<ir::UnOp>(value);
      const expr x = read(id, unary.x);
      return unary.op == ir::Operator::Not ? 1 - x : wrap(unary.op == ir::Operator::Negate ? -x : -x - 1, measure);
    }
    case Op::ChangeType:
      return read(id, as<ir::Conversion>(value).x);
    case Op::MakeSlice:
      return read(id, as<ir::MakeSlice>(value).length);
    case Op::Convert: {
      const ValueId x = as<ir::Conversion>(value).x;
      if (const Measure from = subject_.measure_of(x); measure.kind == Kind::Integer && from.kind == Kind::Integer) {
        const bool fits = from.bits <= measure.bits && (measure.is_signed || !from.is_signed);
        return fits ? read(id, x) : wrap(read(id, x), measure);
      }
      break;
    }
    case Op::Slice:
      if (const auto slice = as<ir::Slice>(value);
          slice.high != ir::none || subject_.measure_of(slice.base).kind == Kind::Length) {
        const expr high = read(id, slice.high == ir::none ? slice.base : slice.high);
        return slice.low == ir::none ? high : high - read(id, slice.low);
      }
      break;
    case Op::Extract:
      if (const auto part = as<ir::Extract>(value); subject_[part.tuple].op == Op::Select && part.index == 0) {
        const auto select = as<ir::Select>(subject_[part.tuple]);
        expr taken = any(measure);
        facts.push_back(taken >= (select.blocks && !select.cases.empty() ? 0 : -1) &&
                        taken < static_cast<int>(select.cases.size()));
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
  const auto call = as<ir::Builtin>(subject_[id]);
  const std::span<const ValueId> given = call.arguments;
  if (call.name == BuiltinName::Len && subject_.measure_of(given[0]).kind == Kind::Length) {
    return read(id, given[0]);
  }
  if (call.name == BuiltinName::Len || call.name == BuiltinName::Cap || call.name == BuiltinName::Copy) {
    expr count = unknown(id);
    facts.push_back(count >= 0);
    return count;
  }
  if (call.name == BuiltinName::Append && given.size() == 2) {
    return read(id, given[0]) + read(id, given[1]);
  }
  const bool is_min = call.name == BuiltinName::Min;
  if ((is_min || call.name == BuiltinName::Max) && given.size() == 2 && subject_.measure_of(id).kind == Kind::Integer) {
    return z3::ite((read(id, given[0]) < read(id, given[1])) == context_.bool_val(is_min), read(id, given[0]),
                   read(id, given[1]));
  }
  return unknown(id);
}

expr Round::compare(ValueId id) {
  using enum ir::Operator;
  const auto binary = as<ir::BinOp>(subject_[id]);
  const auto is_empty = [&](ValueId side) {
    return subject_[side].op == Op::Const && as<ir::Const>(subject_[side]).text == "\"\"";
  };
  const Kind kind = subject_.measure_of(binary.x).kind;
  const bool tests_emptiness = kind == Kind::Length && (is_empty(binary.x) || is_empty(binary.y));
  if (kind != Kind::Integer && kind != Kind::Flag && !tests_emptiness) {
    return unknown(id);
  }
  for (const ValueId side : {binary.x, binary.y}) {
    if (const auto bound = subject_.integer_of(side); bound && subject_.is_inside(id)) {
      bounds.insert(*bound);
    }
  }
  const expr left = read(id, binary.x);
  const expr right = read(id, binary.y);
  return flag(binary.op == Equal       ? left == right
              : binary.op == NotEqual  ? left != right
              : binary.op == Less      ? left < right
              : binary.op == LessEqual ? left <= right
              : binary.op == Greater   ? left > right
                                       : left >= right);
}

expr Round::arithmetic(ValueId id) {
  using enum ir::Operator;
  const auto binary = as<ir::BinOp>(subject_[id]);
  const ir::Operator op = binary.op;
  const Measure measure = subject_.measure_of(id);
  const expr left = read(id, binary.x);
  const expr right = read(id, binary.y);
  const std::optional<std::int64_t> amount = subject_.integer_of(binary.y);
  if (measure.kind == Kind::Length) {
    return left + right;
  }
  if (op == Add || op == Subtract) {
    const bool counts = amount && *amount >= -small_step && *amount <= small_step;
    if (counts && subject_.is_inside(id) && std::abs(*amount) > 1) {
      steps.insert(std::abs(*amount));
    }
    // A sum is out by at most one span, which is cheaper to say than a remainder.
    return wrap(op == Add ? left + right : left - right, measure, counts || overflow_ == Overflow::Wraps);
  }
  if (op == Multiply && (left.is_numeral() || right.is_numeral())) {
    return wrap(left * right, measure);
  }
  if ((op == ShiftLeft || op == ShiftRight) && amount && *amount >= 0 && *amount < 64) {
    return op == ShiftLeft ? wrap(left * power(*amount), measure) : left / power(*amount);
  }
  if (divides(op)) {
    return divide(id, left, right);
  }
  if (op == And && amount && *amount > 0 && std::has_single_bit(static_cast<std::uint64_t>(*amount) + 1)) {
    return z3::mod(left, right + 1);
  }
  expr result = unknown(id);
  // A guard keeps each fact true of some result, even where the operands mean nothing.
  if (op == And || op == AndNot || op == ShiftRight) {
    facts.push_back(z3::implies(left >= 0, result >= 0 && result <= left));
  }
  if (op == And) {
    facts.push_back(z3::implies(right >= 0, result >= 0 && result <= right));
  }
  return result;
}

// Go rounds a quotient towards zero, and gives a remainder the dividend's sign.
expr Round::divide(ValueId id, const expr& left, const expr& right) {
  const auto binary = as<ir::BinOp>(subject_[id]);
  const bool is_quotient = binary.op == ir::Operator::Divide;
  if (const auto divisor = subject_.integer_of(binary.y); divisor && *divisor > 0) {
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
