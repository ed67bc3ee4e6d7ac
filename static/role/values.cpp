#include "static/role/values.hpp"

#include <absl/strings/numbers.h>

#include <algorithm>

namespace chanwatch::role {
namespace {

using ir::Op;
using Kind = Fact::Kind;

constexpr std::int64_t largest_operand = 1 << 30;
constexpr std::int64_t fits_every_type = 127;

bool is_integer(std::string_view type) {
  return type.find("int") != std::string_view::npos || type == "byte" || type == "rune";
}

}  // namespace

Values::Values(const ir::Program& program, const ir::Function& function)
    : program_(program), function_(function), reads_(function.values.size()), live_in_(function.blocks.size()) {
  find_variables();
  find_readers();
  for (bool changed = true; changed;) {
    changed = false;
    for (auto block = static_cast<std::int32_t>(function.blocks.size()); block-- > 0;) {
      std::set<ir::ValueId> live = live_before(block, function.blocks[block].first);
      changed = changed || live != live_in_[block];
      live_in_[block] = std::move(live);
    }
  }
}

bool Values::has_facts(ir::ValueId id) const {
  using enum ir::TypeKind;
  const ir::TypeId type = id == ir::none ? ir::none : function_.values[id].type;
  const ir::TypeKind kind = type == ir::none ? Struct : program_.types[type].kind;
  return kind == Basic || kind == Interface || kind == Tuple || kind == Chan || is_variable(id);
}

// SSA leaves a function's results in memory if it defers.
void Values::find_variables() {
  for (ir::ValueId id = 0; id < std::ssize(function_.values); ++id) {
    if (function_.values[id].op == Op::Alloc) {
      variables_.insert(id);
    }
  }
  for (const ir::Value& value : function_.values) {
    for (std::size_t index = value.op == Op::Load || value.op == Op::Store ? 1 : 0; index < value.operands.size();
         ++index) {
      variables_.erase(value.operands[index]);
    }
  }
}

void Values::find_readers() {
  std::vector<ir::ValueId> work;
  const auto want = [&](ir::ValueId id) {
    if (!reads_[id]) {
      reads_[id] = true;
      work.push_back(id);
    }
  };
  for (ir::ValueId id = 0; id < std::ssize(function_.values); ++id) {
    const ir::Value& value = function_.values[id];
    if (value.op == Op::If || value.op == Op::Return || value.op == Op::Send || value.op == Op::Select ||
        value.op == Op::TypeAssert || value.is_call() || (value.op == Op::Store && is_variable(value.operands[0]))) {
      want(id);
    }
  }
  while (!work.empty()) {
    const ir::Value& value = function_.values[work.back()];
    work.pop_back();
    for (const ir::ValueId operand : value.operands) {
      if (has_facts(operand)) {
        want(operand);
      }
    }
  }
}

// A phi's operands are read on the edge that leads to it.
std::set<ir::ValueId> Values::live_before(std::int32_t block, ir::ValueId at) const {
  std::set<ir::ValueId> live;
  for (const std::int32_t next : function_.blocks[block].next) {
    live.insert(live_in_[next].begin(), live_in_[next].end());
    for (ir::ValueId phi = function_.blocks[next].first; function_.values[phi].op == Op::Phi; ++phi) {
      const ir::Value& value = function_.values[phi];
      if (reads_[phi]) {
        live.insert(value.operands[std::ranges::find(value.numbers, block) - value.numbers.begin()]);
      }
    }
  }
  for (ir::ValueId id = function_.blocks[block].end; id-- > at;) {
    live.erase(id);
    if (const ir::Value& value = function_.values[id]; reads_[id] && value.op != Op::Phi) {
      std::ranges::copy_if(value.operands, std::inserter(live, live.end()),
                           [&](ir::ValueId operand) { return has_facts(operand); });
    }
  }
  return live;
}

std::int32_t Values::block_of(ir::ValueId id) const {
  return static_cast<std::int32_t>(std::ranges::upper_bound(function_.blocks, id, {}, &ir::Block::end) -
                                   function_.blocks.begin());
}

void Values::forget_dead(Facts& facts, ir::ValueId at) {
  const auto [live, added] = live_at_.try_emplace(at);
  if (added) {
    live->second = live_before(block_of(at), at);
  }
  std::erase_if(facts, [&set = live->second](const auto& each) {
    return !each.second.is_known() || !set.contains(each.first.first);
  });
}

std::string_view Calculator::basic_name(ir::TypeId type) const {
  const ir::Type& underlying = program_.types[program_.types[type].underlying];
  return underlying.kind == ir::TypeKind::Basic ? std::string_view(underlying.name) : "";
}

Fact Calculator::zero(ir::TypeId type) {
  const std::string_view name = basic_name(type);
  const ir::TypeKind kind = program_.types[type].kind;
  if (name.ends_with("string")) {
    return {Kind::Text, texts_.try_emplace("\"\"", texts_.size()).first->second};
  }
  return is_integer(name) || name.ends_with("bool")                      ? Fact::of(0)
         : kind == ir::TypeKind::Interface || kind == ir::TypeKind::Chan ? Fact{Kind::Nil}
                                                                         : Fact{};
}

Fact Calculator::constant(const ir::Value& value) {
  if (value.texts.empty()) {
    return zero(value.type);
  }
  const std::string& text = value.texts[0];
  if (std::int64_t number = 0; is_integer(basic_name(value.type)) && absl::SimpleAtoi(text, &number)) {
    return number > -largest_operand && number < largest_operand ? Fact::of(number) : Fact{};
  }
  return text == "true" || text == "false" ? Fact::of(text == "true" ? 1 : 0)
         : text.starts_with('"')           ? Fact{Kind::Text, texts_.try_emplace(text, texts_.size()).first->second}
                                           : Fact{};
}

Fact Calculator::bounded(ir::TypeId type, std::int64_t number) const {
  const bool is_signed = basic_name(type).starts_with("int");
  return number <= largest_ && number >= (is_signed ? -largest_ : 0) ? Fact::of(number) : Fact{};
}

Fact Calculator::binary(const ir::Value& value, Fact left, Fact right) const {
  const std::string& sign = value.texts[0];
  if (!left.is_known() || !right.is_known()) {
    return {};
  }
  if (sign == "==" || sign == "!=") {
    // Two interfaces of one type may yet hold different values.
    const bool are_held = left.kind >= Kind::Typed && right.kind >= Kind::Typed;
    return are_held && (left == right || left.kind != right.kind) ? Fact{}
                                                                  : Fact::of((left == right) == (sign == "==") ? 1 : 0);
  }
  if (left.kind != Kind::Number || right.kind != Kind::Number) {
    return {};
  }
  const std::int64_t a = left.number;
  const std::int64_t b = right.number;
  if (sign == "<" || sign == "<=" || sign == ">" || sign == ">=") {
    return Fact::of((a == b ? sign.ends_with('=') : (a < b) == sign.starts_with('<')) ? 1 : 0);
  }
  return sign == "+"             ? bounded(value.type, a + b)
         : sign == "-"           ? bounded(value.type, a - b)
         : sign == "*"           ? bounded(value.type, a * b)
         : sign == "/" && b != 0 ? bounded(value.type, a / b)
         : sign == "%" && b != 0 ? bounded(value.type, a % b)
                                 : Fact{};
}

Fact Calculator::unary(const ir::Value& value, Fact operand) const {
  return operand.kind != Kind::Number ? Fact{}
         : value.texts[0] == "!"      ? Fact::of(1 - operand.number)
         : value.texts[0] == "-"      ? bounded(value.type, -operand.number)
                                      : Fact{};
}

Fact Calculator::converted(ir::TypeId to, Fact operand) const {
  const bool fits = operand.kind == Kind::Number && operand.number >= 0 && operand.number <= fits_every_type;
  return fits && is_integer(basic_name(to)) ? operand : Fact{};
}

}  // namespace chanwatch::role
