#pragma once

#include <map>
#include <set>

#include "static/ir.hpp"

namespace chanwatch::role {

// What is known of a value: enough to follow a type switch, a flag or a short count.
struct Fact {
  enum class Kind : std::uint8_t { Unknown, Number, Text, Nil, Typed, NotNil };

  Kind kind = Kind::Unknown;
  std::int64_t number = 0;  // A flag is 0 or 1, a text is interned, and an interface gives its dynamic type.

  static Fact of(std::int64_t number) { return {Kind::Number, number}; }
  static Fact typed(ir::TypeId type) { return type == ir::none ? Fact{} : Fact{Kind::Typed, type}; }
  bool is_known() const { return kind != Kind::Unknown; }
  bool tells_type() const { return kind == Kind::Typed || kind == Kind::Nil; }
  auto operator<=>(const Fact&) const = default;
};

using Facts = std::map<std::pair<ir::ValueId, std::size_t>, Fact>;  // By value, and by place in a tuple.

// The values of one function that can decide a branch or a message, and where they still can.
class Values {
 public:
  Values(const ir::Program& program, const ir::Function& function);

  bool is_variable(ir::ValueId id) const { return variables_.contains(id); }  // An Alloc that is only read and set.
  void forget_dead(Facts& facts, ir::ValueId at);  // Those that nothing reads from that instruction on.
  std::int32_t block_of(ir::ValueId id) const;

 private:
  bool has_facts(ir::ValueId id) const;
  void find_variables();
  void find_readers();
  std::set<ir::ValueId> live_before(std::int32_t block, ir::ValueId at) const;

  const ir::Program& program_;
  const ir::Function& function_;
  std::set<ir::ValueId> variables_;
  std::vector<bool> reads_;  // The instruction's operands matter.
  std::vector<std::set<ir::ValueId>> live_in_;
  std::map<ir::ValueId, std::set<ir::ValueId>> live_at_;
};

// Computes with facts. A result of arithmetic that is larger than `largest` is unknown, which keeps loops finite.
class Calculator {
 public:
  Calculator(const ir::Program& program, std::int64_t largest) : program_(program), largest_(largest) {}

  Fact constant(const ir::Value& value);
  Fact zero(ir::TypeId type);
  Fact binary(const ir::Value& value, Fact left, Fact right) const;
  Fact unary(const ir::Value& value, Fact operand) const;
  Fact converted(ir::TypeId to, Fact operand) const;

 private:
  std::string_view basic_name(ir::TypeId type) const;
  Fact bounded(ir::TypeId type, std::int64_t number) const;

  const ir::Program& program_;
  std::int64_t largest_;
  std::map<std::string, std::int64_t> texts_;
};

}  // namespace chanwatch::role
