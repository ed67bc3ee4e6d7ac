#pragma once

#include "static/futures/reader/emitter.hpp"
#include "static/futures/reader/types.hpp"

namespace chanwatch::futures::reader {

// What the readers of one file's declarations, blocks, statements and expressions have in common.
struct File {
  File(std::string path, std::string_view text)
      : tokens(path, text), spec{.path = std::move(path), .strings = {"\"\""}} {}

  Tokens tokens;
  Spec spec;
  Scopes scopes{tokens};
  TypeReader types{tokens, scopes, spec.types};
  Emitter code{tokens, spec.types};
};

class ExpressionReader {
 public:
  explicit ExpressionReader(File& file) : file_(file) {}

  Value expression(int least_precedence = 1);
  Value typed(TypeId wanted, int least_precedence = 1);
  Operand integer() { return typed(int_type).parts[0]; }
  Operand condition() { return typed(bool_type).parts[0]; }
  Value unary();

  std::string target;  // What the value is assigned to, which names a new channel or an `any`.
  bool sees_ghosts = false;

 private:
  Value logical(const Token& op, const Value& left, int precedence);
  Value subscript(const Value& slice, std::size_t mark);
  Value primary();
  Value named();
  Value number();
  Value literal(TypeId type);
  Value make();
  Value any();
  Value extreme();

  File& file_;
  Tokens& tokens_ = file_.tokens;
  Emitter& code_ = file_.code;
};

}  // namespace chanwatch::futures::reader
