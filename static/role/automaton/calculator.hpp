#pragma once

#include <limits>
#include <map>

#include "static/go/instructions.hpp"
#include "static/go/types.hpp"

namespace chanwatch::role {

// What is known of a value: enough to follow a type switch, a flag or a short count.
struct Fact {
  enum class Kind : std::uint8_t { Unknown, Bounded, Number, Text, Nil, Typed, NotNil };

  Kind kind = Kind::Unknown;
  std::int64_t number = 0;  // A flag is 0 or 1, a text is interned, and an interface gives its dynamic type.
  // Unless it is 0, this names the input that the value is, or is a part of: a payload, say, or the outcome of I/O. No
  // test has depended on that input in ways that this fact does not tell, so the value can be all that it allows.
  std::int64_t input = 0;
  std::int64_t low = std::numeric_limits<std::int64_t>::min();  // These four are of a bounded one.
  std::int64_t high = std::numeric_limits<std::int64_t>::max();
  std::vector<std::int64_t> excluded;
  bool is_tested = false;

  static Fact of(std::int64_t number) { return {Kind::Number, number}; }
  static Fact typed(ir::TypeId type) { return type == ir::none ? Fact{} : Fact{Kind::Typed, type}; }
  bool is_known() const { return kind > Kind::Bounded; }
  bool is_fresh() const { return input != 0 && !is_tested; }
  bool tells_type() const { return kind == Kind::Typed || kind == Kind::Nil; }
  auto operator<=>(const Fact&) const = default;
};

using Facts = std::map<std::pair<ir::ValueId, std::size_t>, Fact>;  // By value, and by place in a tuple.

// Computes with facts. A result of arithmetic that is larger than `largest` is unknown, which keeps loops finite.
class Calculator {
 public:
  Calculator(const ir::Program& program, std::int64_t largest) : program_(program), largest_(largest) {}

  Fact constant(const ir::Value& value);
  Fact zero(ir::TypeId type);
  Fact binary(const ir::Value& value, ir::TypeId of_operands, const Fact& left, const Fact& right) const;
  Fact unary(const ir::Value& value, const Fact& operand) const;
  Fact converted(ir::TypeId from, ir::TypeId to, const Fact& operand) const;
  Fact any(ir::TypeId type, std::int64_t input) const;  // Any value of the type. Unknown if `input` is 0.
  static Fact length_of(const Fact& whole);
  // What is left of a value for which `value SIGN known` has this outcome. Nothing if it cannot have.
  std::optional<Fact> narrowed(ir::TypeId type, Fact value, ir::Operator sign, const Fact& known, bool holds) const;

 private:
  Fact compared(ir::TypeId type, const Fact& value, ir::Operator sign, const Fact& known) const;
  Fact derived(const ir::Value& value, const Fact& left, const Fact& right) const;
  ir::Scalar scalar(ir::TypeId type) const { return ir::scalar_of(program_, type); }
  Fact bounded(ir::TypeId type, std::int64_t number) const;

  const ir::Program& program_;
  std::int64_t largest_;
  std::map<std::string, std::int64_t> texts_;
};

}  // namespace chanwatch::role
