// Blocks, branches and loops.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "static/futures/reader.hpp"

namespace chanwatch::futures {

void Reader::block() {
  tokens_.expect("{");
  scopes_.emplace_back();
  statements();
  scopes_.pop_back();
  tokens_.expect("}");
}

void Reader::statements() {
  const auto ends = [&] { return tokens_.at("}") || tokens_.at("case") || tokens_.at("default"); };
  while (!ends()) {
    if (!tokens_.accept(";")) {
      statement();
      if (!tokens_.at("}")) {
        tokens_.expect(";");
      }
    }
  }
}

// Whether it comes before the next brace.
bool Reader::is_ahead(std::string_view text) const {
  std::size_t ahead = 0;
  while (tokens_.peek(ahead).kind != Token::Kind::End && tokens_.peek(ahead).text != "{" &&
         tokens_.peek(ahead).text != "}" && tokens_.peek(ahead).text != text) {
    ++ahead;
  }
  return tokens_.peek(ahead).text == text;
}

void Reader::jump() {
  const Token& word = tokens_.take();
  const std::string label = tokens_.peek().kind == Token::Kind::Word ? tokens_.take().text : "";
  const auto exit = std::find_if(exits_.rbegin(), exits_.rend(), [&](const Exit& each) {
    return (label.empty() || each.label == label) && (word.text == "break" || each.repeat);
  });
  if (exit == exits_.rend()) {
    tokens_.refuse(word, label.empty() ? fmt::format("this {} is outside any loop", word.text)
                                       : fmt::format("no loop around this has the label {}", label));
  }
  if (word.text == "break") {
    exit->breaks.push_back(emit({}));
  } else {
    emit({.next = {*exit->repeat}});
  }
}

void Reader::close_exit() {
  for (const NodeId node : exits_.back().breaks) {
    land(node);
  }
  exits_.pop_back();
}

void Reader::initial_statement() {
  if (is_ahead(":=") || is_ahead("=")) {
    simple_statement();
    tokens_.expect(";");
  }
}

void Reader::if_statement() {
  const Nesting nesting(*this);
  scopes_.emplace_back();
  initial_statement();
  const NodeId branch = test(typed(basic(Sort::Bool)).parts[0]);
  block();
  const NodeId skip = emit({});
  land(branch, 1);
  if (tokens_.accept("else")) {
    line_ = tokens_.peek().line;
    tokens_.accept("if") ? if_statement() : block();
  }
  land(skip);
  scopes_.pop_back();
}

void Reader::for_statement(const std::string& label) {
  scopes_.emplace_back();
  const Round round = is_ahead("range") ? range_clause() : counting_clause();
  exits_.push_back({label, round.repeat});
  block();
  emit({.next = {round.repeat}});
  land(round.test, 1);
  close_exit();
  future_->nodes[round.head].target = here();
  scopes_.pop_back();
}

// What ends a round comes before the body in the text, so it is jumped over.
Reader::Round Reader::counting_clause() {
  const bool has_three_parts = is_ahead(";");
  if (has_three_parts && !tokens_.accept(";")) {
    simple_statement();
    tokens_.expect(";");
  }
  const NodeId head = emit({Op::Loop});
  Round round{head, test(tokens_.at("{") || tokens_.at(";") ? constant(1) : typed(basic(Sort::Bool)).parts[0]), here()};
  if (has_three_parts) {
    tokens_.expect(";");
    if (!tokens_.at("{")) {
      simple_statement();
    }
  }
  emit({.next = {head}});
  land(round.test);
  return round;
}

Reader::Round Reader::range_clause() {
  std::vector<const Token*> names;
  if (!tokens_.at("range")) {
    do {
      names.push_back(&tokens_.name());
    } while (tokens_.accept(","));
    tokens_.expect(":=");
  }
  tokens_.expect("range");
  const Token& start = tokens_.peek();
  const std::size_t mark = tokens_.mark();
  const Value given = expression();
  const Sort sort = sort_of(given);
  if (sort != Sort::Int && sort != Sort::Slice && sort != Sort::Chan) {
    tokens_.refuse(start, "range takes an int, a slice or a channel");
  }
  if (names.size() > (sort == Sort::Slice ? 2 : 1)) {
    tokens_.refuse(*names.back(), "this range does not give so many values");
  }
  const Value over = temporary(given.type);
  const Value count = temporary(basic(Sort::Int));
  assign({over, count}, {given, zero(count.type)}, start);

  Round round{emit({Op::Loop})};
  std::vector<Value> values{sort == Sort::Chan ? receive(over, tokens_.text_since(mark), start) : count};
  round.test =
      test(sort == Sort::Chan ? Operand{values[0].ok} : calculate(Op::Less, count.parts[0], over.parts[0]).parts[0]);
  round.repeat = here();
  if (sort != Sort::Chan) {
    emit({Op::Add, {count.parts[0], constant(1)}, count.home});
  }
  emit({.next = {round.head}});
  land(round.test);
  if (names.size() == 2) {
    values.push_back(element(over, count.parts[0]));
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    assign({variable(*names[i], values[i].type)}, {values[i]}, start);
  }
  return round;
}

// The operands of every case are evaluated first, so each case's jump to the next, and the Select comes last.
void Reader::select_statement(const std::string& label) {
  Node select{.op = Op::Select, .line = line_};
  exits_.push_back({label});
  tokens_.expect("{");
  while (!tokens_.accept("}")) {
    const Token& start = tokens_.peek();
    line_ = start.line;
    scopes_.emplace_back();
    NodeId link = here();
    if (tokens_.accept("default") ||
        (tokens_.at("case") && tokens_.peek(1).text == "timeout" && tokens_.peek(2).text == ":")) {
      const Case::Kind kind = start.text == "case" ? Case::Kind::Timeout : Case::Kind::Default;
      if (kind == Case::Kind::Default && std::ranges::count(select.cases, kind, &Case::kind) != 0) {
        tokens_.refuse(start, "this select has a default already");
      }
      tokens_.seek(tokens_.mark() + (kind == Case::Kind::Timeout ? 2 : 0));
      select.cases.push_back({.kind = kind, .next = emit({}) + 1, .line = line_});
    } else {
      tokens_.expect("case");
      simple_statement();
      const NodeId first = link;
      for (link = here(); link > first && future_->nodes[link - 1].op != Op::Select;) {
        --link;
      }
      if (link == first) {
        tokens_.refuse(start, "a case is a send, a receive or `timeout`");
      }
      --link;
      select.cases.push_back(future_->nodes[link].cases[0]);
      future_->nodes[link] = {.next = {0}, .line = line_};
    }
    clause();
    scopes_.pop_back();
    land(link);
  }
  emit(std::move(select));
  close_exit();
}

// Each case's tests jump over its body to the next, and the last to the default.
void Reader::switch_statement(const std::string& label) {
  scopes_.emplace_back();
  initial_statement();
  const Value tag = tokens_.at("{") ? Value{basic(Sort::Bool), {constant(1)}} : expression();
  exits_.push_back({label});
  std::optional<NodeId> otherwise;
  tokens_.expect("{");
  while (!tokens_.accept("}")) {
    const Token& start = tokens_.peek();
    line_ = start.line;
    std::vector<NodeId> tests;
    if (!tokens_.accept("default")) {
      tokens_.expect("case");
      do {
        tests.push_back(test(binary(start, "!=", tag, expression()).parts[0]));
      } while (tokens_.accept(","));
    } else if (std::exchange(otherwise, here() + 1)) {
      tokens_.refuse(start, "this switch has a default already");
    }
    const NodeId skip = emit({});
    for (const NodeId each : tests) {
      land(each, 1);
    }
    clause();
    land(skip);
  }
  emit({.next = {otherwise.value_or(here() + 1)}});
  close_exit();
  scopes_.pop_back();
}

// The body of a case, which then leaves its select or switch.
void Reader::clause() {
  tokens_.expect(":");
  scopes_.emplace_back();
  statements();
  scopes_.pop_back();
  const NodeId end = emit({});
  exits_.back().breaks.push_back(end);
}

void Reader::either_statement() {
  const NodeId choice = emit({Op::Either});
  std::vector<NodeId> starts;
  std::vector<NodeId> ends;
  do {
    starts.push_back(here());
    block();
    ends.push_back(emit({}));
  } while (tokens_.accept("or"));
  if (starts.size() == 1) {
    tokens_.expected("`or`");
  }
  future_->nodes[choice].next = starts;
  for (const NodeId end : ends) {
    land(end);
  }
}

}  // namespace chanwatch::futures
