#pragma once

#include "static/futures/reader/scopes.hpp"

namespace chanwatch::futures::reader {

// Adds slots and nodes to one future at a time, and folds what is constant. It reads no tokens.
class Emitter {
 public:
  Emitter(const Tokens& tokens, const std::vector<Type>& types) : tokens_(tokens), types_(types) {}

  void begin(Future& future) { future_ = &future; }
  Future& future() { return *future_; }
  void grow(std::size_t size);  // Refuses a file that has grown too large.

  NodeId here() const { return future_->nodes.size(); }
  NodeId emit(Node node);
  NodeId test(Operand condition) { return emit({Op::Branch, {condition}, {}, {here() + 1, 0}}); }
  void land(NodeId node, std::size_t way = 0) { future_->nodes[node].next[way] = here(); }
  void insist(Operand condition, std::string otherwise);

  const Type& type_of(const Value& value) const { return types_[value.type]; }
  Sort sort_of(const Value& value) const { return type_of(value).sort; }
  Value zero(TypeId type) const { return {type, std::vector<Operand>(types_[type].leaves.size())}; }
  Value temporary(TypeId type);
  Value variable(Scopes& scopes, const Token& name, TypeId type);
  Value converted(Value value, TypeId wanted, const Token& at) const;
  Value field(const Value& whole, const Token& name) const;
  void assign(const std::vector<Value>& targets, const std::vector<Value>& values, const Token& at);

  Operand calculate(Op op, Operand left, Operand right);
  Operand negation(Operand flag) { return calculate(Op::Equal, flag, constant(0)); }
  Operand is_at_most(Operand left, Operand right) { return negation(calculate(Op::Less, right, left)); }
  Value binary(const Token& op, std::string_view symbol, Value left, Value right);
  Value receive(const Value& channel, const std::string& subject, const Token& at);

  // A part of a slice keeps the arrays of the whole and starts further in, as the code's does.
  Value element(const Value& slice, Operand index);
  Value part(const Value& slice, Operand low, Operand high);
  Value appended(const Value& slice, const Value& item);

  std::uint32_t line = 0;   // Of the statement in hand.
  bool is_passive = false;  // It may not act or choose.

 private:
  const Tokens& tokens_;
  const std::vector<Type>& types_;
  Future constants_;  // Stands in for a future outside any.
  Future* future_ = &constants_;
  std::size_t size_ = 0;  // Nodes, operands and slots so far.
};

}  // namespace chanwatch::futures::reader
