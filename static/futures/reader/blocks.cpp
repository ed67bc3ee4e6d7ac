#include "static/futures/reader/blocks.hpp"

#include <algorithm>
#include <utility>

#include "static/futures/reader/statements.hpp"

namespace chanwatch::futures::reader {
namespace {

// Reads the blocks, branches and loops of one future.
class BlockReader {
 public:
  explicit BlockReader(File& file) : file_(file) {}

  void body() {
    tokens_.expect("{");
    statements();
    code_.line = tokens_.peek().line;
    tokens_.expect("}");
    simple_.leave();
  }

 private:
  // What `break` can leave.
  struct Exit {
    std::string_view label;
    std::optional<NodeId> repeat;  // Where `continue` goes. A select or a switch has none.
    std::vector<NodeId> breaks;
  };
  struct Round {
    NodeId head = 0;
    NodeId test = 0;
    NodeId repeat = 0;
  };

  void block() {
    tokens_.expect("{");
    file_.scopes.open();
    statements();
    file_.scopes.close();
    tokens_.expect("}");
  }

  void statements() {
    const auto ends = [&] { return tokens_.sees("}") || tokens_.sees("case") || tokens_.sees("default"); };
    while (!ends()) {
      if (!tokens_.accept(";")) {
        statement();
        tokens_.end_item(";", "}");
      }
    }
  }

  void statement() {
    const Tokens::Nesting nesting = tokens_.nest();
    code_.line = tokens_.peek().line;
    values_.target.clear();
    std::string_view label;
    if (tokens_.sees(":", 1)) {
      label = tokens_.name().text;
      tokens_.take();
      code_.line = tokens_.peek().line;
    }
    if (tokens_.accept("for")) {
      for_statement(label);
    } else if (tokens_.accept("select")) {
      select_statement(label);
    } else if (tokens_.accept("switch")) {
      switch_statement(label);
    } else if (!label.empty()) {
      tokens_.unexpected("`for`, `select` or `switch` after a label");
    } else if (tokens_.accept("if")) {
      if_statement();
    } else if (tokens_.accept("either")) {
      either_statement();
    } else if (tokens_.sees("break") || tokens_.sees("continue")) {
      jump();
    } else {
      simple_.statement();
    }
  }

  // Whether it comes before the next brace.
  bool is_ahead(std::string_view text) const {
    std::size_t ahead = 0;
    while (!tokens_.sees(Token::Kind::End, ahead) && !tokens_.sees("{", ahead) && !tokens_.sees("}", ahead) &&
           !tokens_.sees(text, ahead)) {
      ++ahead;
    }
    return tokens_.sees(text, ahead);
  }

  void jump() {
    const Token word = tokens_.take();
    const std::string_view label = tokens_.sees(Token::Kind::Word) ? tokens_.take().text : "";
    const auto exit = std::find_if(exits_.rbegin(), exits_.rend(), [&](const Exit& each) {
      return (label.empty() || each.label == label) && (word.text == "break" || each.repeat);
    });
    if (exit == exits_.rend()) {
      tokens_.refuse_at(word, label.empty() ? fmt::format("this {} is outside any loop", word.text)
                                            : fmt::format("no loop around this has the label {}", label));
    }
    if (word.text == "break") {
      exit->breaks.push_back(code_.emit({}));
    } else {
      code_.emit({.next = {*exit->repeat}});
    }
  }

  void close_exit() {
    for (const NodeId node : exits_.back().breaks) {
      code_.land(node);
    }
    exits_.pop_back();
  }

  void initial_statement() {
    if (is_ahead(":=") || is_ahead("=")) {
      simple_.simple_statement();
      tokens_.expect(";");
    }
  }

  void if_statement() {
    const Tokens::Nesting nesting = tokens_.nest();
    file_.scopes.open();
    initial_statement();
    const NodeId branch = code_.test(values_.condition());
    block();
    const NodeId skip = code_.emit({});
    code_.land(branch, 1);
    if (tokens_.accept("else")) {
      code_.line = tokens_.peek().line;
      tokens_.accept("if") ? if_statement() : block();
    }
    code_.land(skip);
    file_.scopes.close();
  }

  void for_statement(std::string_view label) {
    file_.scopes.open();
    const Round round = is_ahead("range") ? range_clause() : counting_clause();
    exits_.push_back({label, round.repeat});
    block();
    code_.emit({.next = {round.repeat}});
    code_.land(round.test, 1);
    close_exit();
    code_.future().nodes[round.head].target = code_.here();
    file_.scopes.close();
  }

  // What ends a round comes before the body in the text, so it is jumped over.
  Round counting_clause() {
    const bool has_three_parts = is_ahead(";");
    if (has_three_parts && !tokens_.accept(";")) {
      simple_.simple_statement();
      tokens_.expect(";");
    }
    const NodeId head = code_.emit({Op::Loop});
    Round round{head, code_.test(tokens_.sees("{") || tokens_.sees(";") ? constant(1) : values_.condition()),
                code_.here()};
    if (has_three_parts) {
      tokens_.expect(";");
      if (!tokens_.sees("{")) {
        simple_.simple_statement();
      }
    }
    code_.emit({.next = {head}});
    code_.land(round.test);
    return round;
  }

  Round range_clause() {
    std::vector<Token> names;
    if (!tokens_.sees("range")) {
      names = tokens_.names();
      tokens_.expect(":=");
    }
    tokens_.expect("range");
    const Token start = tokens_.peek();
    const std::size_t mark = tokens_.mark();
    const Value given = values_.expression();
    const Sort sort = code_.sort_of(given);
    tokens_.require(sort == Sort::Int || sort == Sort::Slice || sort == Sort::Chan, start,
                    "range takes an int, a slice or a channel");
    if (names.size() > (sort == Sort::Slice ? 2 : 1)) {
      tokens_.refuse_at(names.back(), "this range does not give so many values");
    }
    const Value over = code_.temporary(given.type);
    const Value count = code_.temporary(int_type);
    code_.assign({over, count}, {given, code_.zero(count.type)}, start);

    Round round{code_.emit({Op::Loop})};
    std::vector<Value> values{sort == Sort::Chan ? code_.receive(over, tokens_.text_since(mark), start) : count};
    round.test = code_.test(sort == Sort::Chan ? Operand{values[0].ok}
                                               : code_.calculate(Op::Less, count.parts[0], over.parts[0]));
    round.repeat = code_.here();
    if (sort != Sort::Chan) {
      code_.emit({Op::Add, {count.parts[0], constant(1)}, count.home});
    }
    code_.emit({.next = {round.head}});
    code_.land(round.test);
    if (names.size() == 2) {
      values.push_back(code_.element(over, count.parts[0]));
    }
    for (std::size_t i = 0; i < names.size(); ++i) {
      code_.assign({code_.variable(file_.scopes, names[i], values[i].type)}, {values[i]}, start);
    }
    return round;
  }

  // The operands of every case are evaluated first, so each case's jump to the next, and the Select comes last.
  void select_statement(std::string_view label) {
    Node select{.op = Op::Select, .line = code_.line};
    exits_.push_back({label});
    tokens_.expect("{");
    while (!tokens_.accept("}")) {
      const Token start = tokens_.peek();
      code_.line = start.line;
      file_.scopes.open();
      NodeId link = code_.here();
      if (tokens_.accept("default") || (tokens_.sees("case") && tokens_.sees("timeout", 1) && tokens_.sees(":", 2))) {
        const Case::Kind kind = start.text == "case" ? Case::Kind::Timeout : Case::Kind::Default;
        tokens_.require(kind != Case::Kind::Default || std::ranges::count(select.cases, kind, &Case::kind) == 0, start,
                        "this select has a default already");
        tokens_.seek(tokens_.mark() + (kind == Case::Kind::Timeout ? 2 : 0));
        select.cases.push_back({.kind = kind, .next = code_.emit({}) + 1, .line = code_.line});
      } else {
        tokens_.expect("case");
        simple_.simple_statement();
        const NodeId first = link;
        for (link = code_.here(); link > first && code_.future().nodes[link - 1].op != Op::Select;) {
          --link;
        }
        tokens_.require(link != first, start, "a case is a send, a receive or `timeout`");
        --link;
        select.cases.push_back(code_.future().nodes[link].cases[0]);
        code_.future().nodes[link] = {.next = {0}, .line = code_.line};
      }
      clause();
      file_.scopes.close();
      code_.land(link);
    }
    code_.emit(std::move(select));
    close_exit();
  }

  // Each case's tests jump over its body to the next, and the last to the default.
  void switch_statement(std::string_view label) {
    file_.scopes.open();
    initial_statement();
    const Value tag = tokens_.sees("{") ? Value{bool_type, {constant(1)}} : values_.expression();
    exits_.push_back({label});
    std::optional<NodeId> otherwise;
    tokens_.expect("{");
    while (!tokens_.accept("}")) {
      const Token start = tokens_.peek();
      code_.line = start.line;
      std::vector<NodeId> tests;
      if (!tokens_.accept("default")) {
        tokens_.expect("case");
        do {
          tests.push_back(code_.test(code_.binary(start, "!=", tag, values_.expression()).parts[0]));
        } while (tokens_.accept(","));
      } else if (std::exchange(otherwise, code_.here() + 1)) {
        tokens_.refuse_at(start, "this switch has a default already");
      }
      const NodeId skip = code_.emit({});
      for (const NodeId each : tests) {
        code_.land(each, 1);
      }
      clause();
      code_.land(skip);
    }
    code_.emit({.next = {otherwise.value_or(code_.here() + 1)}});
    close_exit();
    file_.scopes.close();
  }

  // The body of a case, which then leaves its select or switch.
  void clause() {
    tokens_.expect(":");
    file_.scopes.open();
    statements();
    file_.scopes.close();
    const NodeId end = code_.emit({});
    exits_.back().breaks.push_back(end);
  }

  void either_statement() {
    const NodeId choice = code_.emit({Op::Either});
    std::vector<NodeId> starts;
    std::vector<NodeId> ends;
    do {
      starts.push_back(code_.here());
      block();
      ends.push_back(code_.emit({}));
    } while (tokens_.accept("or"));
    if (starts.size() == 1) {
      tokens_.unexpected("`or`");
    }
    code_.future().nodes[choice].next = starts;
    for (const NodeId end : ends) {
      code_.land(end);
    }
  }

  File& file_;
  Tokens& tokens_ = file_.tokens;
  Emitter& code_ = file_.code;
  ExpressionReader values_{file_};
  StatementReader simple_{file_, values_};
  std::vector<Exit> exits_;
};

}  // namespace

void read_body(File& file, Future& future) {
  file.code.begin(future);
  file.scopes.open();
  for (const Parameter& parameter : future.parameters) {
    file.code.variable(file.scopes, {.text = parameter.name}, parameter.type);
  }
  future.parameter_slots = future.slots.size();
  BlockReader(file).body();
  file.scopes.close();
}

}  // namespace chanwatch::futures::reader
