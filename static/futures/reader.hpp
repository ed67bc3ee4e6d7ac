#pragma once

#include <map>
#include <optional>

#include "static/futures/spec.hpp"
#include "static/futures/tokens.hpp"

namespace chanwatch::futures {

// Parses, checks types and emits nodes, all in one descent. The bodies are read after every declaration.
class Reader {
 public:
  Reader(std::string path, std::string_view bytes);

  Spec read();

 private:
  struct Value {
    TypeId type = 0;
    std::vector<Operand> parts;
    std::vector<SlotId> home;      // Where an assignment to it goes, if it is a variable or a part of one.
    std::optional<Operand> index;  // With this, those slots are arrays.
    SlotId ok = no_slot;           // Of a receive.
  };
  struct Name {
    enum class Kind : std::uint8_t { Value, Type, Ghost, Future };
    Kind kind = Kind::Value;
    std::uint32_t id = 0;
    Value value;
  };
  // What `break` can leave.
  struct Exit {
    std::string label;
    std::optional<NodeId> repeat;  // Where `continue` goes. A select or a switch has none.
    std::vector<NodeId> breaks;
  };
  struct Round {
    NodeId head = 0;
    NodeId test = 0;
    NodeId repeat = 0;
  };
  // Refuses text that is nested deeply enough to overflow the stack.
  class Nesting {
   public:
    explicit Nesting(Reader& reader);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --reader_.depth_; }

   private:
    Reader& reader_;
  };

  // reader.cpp
  void declaration();
  void constants();
  void signature();
  void body(FutureId id);
  std::vector<std::pair<const Token*, TypeId>> typed_names();
  TypeId type();
  TypeId struct_type();
  TypeId intern(Type type, const Token& at);
  void declare(const Token& name, Name meaning);
  const Name* find(const std::string& name) const;
  Value variable(const Token& name, TypeId type);
  Value temporary(TypeId type);
  Value zero(TypeId type) const;
  Sort sort_of(const Value& value) const { return spec_.types[value.type].sort; }
  NodeId here() const { return future_->nodes.size(); }
  void check_size() const;
  NodeId emit(Node node);
  void land(NodeId node, std::size_t way = 0) { future_->nodes[node].next[way] = here(); }

  // reader_expressions.cpp
  Value expression(int least_precedence = 1);
  Value typed(TypeId wanted);
  void convert(Value& value, TypeId wanted, const Token& at) const;
  Value logical(const Token& op, const Value& left, int precedence);
  Value binary(const Token& op, std::string_view symbol, Value left, Value right);
  Value calculate(Op op, Operand left, Operand right);
  Value negation(Operand flag) { return calculate(Op::Equal, flag, constant(0)); }
  Operand is_at_most(Operand left, Operand right) {
    return negation(calculate(Op::Less, right, left).parts[0]).parts[0];
  }
  void insist(Operand condition, std::string otherwise);
  Value unary();
  Value receive(const Value& channel, const std::string& subject, const Token& at);
  Value field(const Value& whole, const Token& name) const;
  Value primary();
  Value named();
  Value number();
  Value literal(TypeId type);
  Value make();
  Value any();
  Value extreme();

  // reader_slices.cpp
  Value subscript(const Value& slice, std::size_t mark);
  Value element(const Value& slice, Operand index);
  Value part(const Value& slice, Operand low, Operand high);
  Value appended(const Value& slice, const Value& item);

  // reader_statements.cpp
  void statement();
  void variables();
  void deferral(const Token& start);
  void leave();
  void assertion();
  void ghost_statement();
  std::optional<Node> operation();
  Node invocation(Op op);
  bool follows_names(std::string_view symbol) const;
  void simple_statement();
  void assignment(const std::vector<Value>& targets, const Token& at);
  void definition(std::string_view symbol);
  std::vector<Value> sources(const std::vector<std::string>& names);
  void assign(const std::vector<Value>& targets, std::vector<Value> values, const Token& at);

  // reader_control.cpp
  void block();
  void statements();
  bool is_ahead(std::string_view text) const;
  NodeId test(Operand condition) { return emit({Op::Branch, {condition}, {}, {here() + 1, 0}}); }
  void jump();
  void close_exit();
  void initial_statement();
  void if_statement();
  void for_statement(const std::string& label);
  Round counting_clause();
  Round range_clause();
  void select_statement(const std::string& label);
  void switch_statement(const std::string& label);
  void clause();
  void either_statement();

  Tokens tokens_;
  Spec spec_;
  std::vector<std::map<std::string, Name>> scopes_;  // The file's is first.
  std::vector<std::size_t> bodies_;                  // Where that of each future starts.
  Future constants_;                                 // Stands in for a future outside any.
  Future* future_ = &constants_;
  std::vector<Exit> exits_;
  std::vector<Node> deferred_;
  std::string target_;  // The name that the statement in hand assigns to.
  std::uint32_t line_ = 0;
  std::size_t size_ = 0;  // Nodes, operands and slots so far.
  int depth_ = 0;
  bool sees_ghosts_ = false;
  bool is_passive_ = false;  // The statement in hand may not act or choose.
};

}  // namespace chanwatch::futures
