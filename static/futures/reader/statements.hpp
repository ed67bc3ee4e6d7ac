#pragma once

#include "static/futures/reader/expressions.hpp"

namespace chanwatch::futures::reader {

// Reads the statements of one future that do not branch.
class StatementReader {
 public:
  StatementReader(File& file, ExpressionReader& values) : file_(file), values_(values) {}

  void statement();
  void simple_statement();  // As in Go, one that may stand in the head of a loop, a branch or a case.
  void leave();             // Runs what is deferred, and returns.

 private:
  void variables();
  void deferral(const Token& start);
  void assertion();
  void ghost_statement(std::uint32_t ghost);
  std::optional<Node> operation();
  Node invocation(Op op);
  bool follows_names(std::string_view symbol) const;
  void assignment(const std::vector<Value>& targets, const Token& at);
  void definition(std::string_view symbol);
  std::vector<Value> sources(const std::vector<Token>& names);

  File& file_;
  ExpressionReader& values_;
  Tokens& tokens_ = file_.tokens;
  Emitter& code_ = file_.code;
  std::vector<Node> deferred_;
};

}  // namespace chanwatch::futures::reader
