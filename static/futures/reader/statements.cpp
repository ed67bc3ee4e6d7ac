#include "static/futures/reader/statements.hpp"

#include <algorithm>
#include <utility>

namespace chanwatch::futures::reader {
namespace {

bool updates(std::string_view symbol) {
  return symbol == "++" || symbol == "--" || symbol == "+=" || symbol == "-=" || symbol == "*=" || symbol == "/=" ||
         symbol == "%=";
}

}  // namespace

void StatementReader::statement() {
  const Token start = tokens_.peek();
  if (tokens_.accept("return")) {
    leave();
  } else if (tokens_.accept("go")) {
    code_.emit(invocation(Op::Go));
  } else if (tokens_.accept("assert")) {
    assertion();
  } else if (tokens_.accept("var")) {
    variables();
  } else if (tokens_.accept("defer")) {
    deferral(start);
  } else {
    simple_statement();
  }
}

void StatementReader::variables() {
  if (follows_names("=")) {
    return definition("=");
  }
  const auto [names, id] = file_.types.typed_names();
  const std::vector<Value> values = tokens_.accept("=") ? sources(names) : std::vector<Value>();
  for (std::size_t i = 0; const Token& name : names) {
    const Value made = code_.variable(file_.scopes, name, id);
    code_.assign({made}, {values.empty() ? code_.zero(id) : values[i++]}, name);
    if (id == basic(Sort::Group) && values.empty()) {
      code_.emit({.op = Op::Declare, .results = made.home, .text = std::string(name.text)});
    }
  }
}

// Outside any block, it is known which returns come after it.
void StatementReader::deferral(const Token& start) {
  tokens_.require(file_.scopes.is_top_of_body(), start, "a defer cannot be inside a loop or a branch");
  std::optional<Node> node = operation();
  tokens_.require(node.has_value() && node->op != Op::GroupGo, start, "only close, Add, Done and Wait can be deferred");
  for (Operand& operand : node->operands) {
    if (!operand.is_constant()) {
      const SlotId copy = code_.future().slots.size();
      code_.future().slots.push_back({code_.future().slots[operand.slot].sort});
      code_.emit({Op::Move, {operand}, {copy}});
      operand = {copy};
    }
  }
  node->line = code_.line;
  deferred_.push_back(std::move(*node));
}

void StatementReader::leave() {
  for (auto node = deferred_.rbegin(); node != deferred_.rend(); ++node) {
    code_.emit(*node);
  }
  code_.emit({Op::Return});
}

void StatementReader::assertion() {
  const NodeId guard = code_.emit({});
  const std::size_t mark = tokens_.mark();
  values_.sees_ghosts = code_.is_passive = true;
  const Value holds = values_.typed(bool_type);
  values_.sees_ghosts = code_.is_passive = false;
  code_.emit(
      {.op = Op::Assert, .operands = holds.parts, .text = fmt::format("`{}` is false", tokens_.text_since(mark))});
  std::vector<Node>& nodes = code_.future().nodes;
  if (std::any_of(nodes.begin() + guard, nodes.end(), [](const Node& node) { return node.op == Op::Read; })) {
    nodes[guard].op = Op::Ghost;
    nodes[guard].next.push_back(code_.here());
  }
}

void StatementReader::ghost_statement(std::uint32_t ghost) {
  tokens_.take();
  const TypeId id = basic(file_.spec.ghosts[ghost].sort);
  const Token op = tokens_.peek();
  const bool adds = op.text == "++" || op.text == "+=";
  if (op.text != "=" && (id != int_type || (!adds && op.text != "--" && op.text != "-="))) {
    tokens_.unexpected(id == int_type ? "`=`, `+=`, `-=`, `++` or `--` after a ghost" : "`=`");
  }
  tokens_.take();
  const NodeId guard = code_.emit({Op::Ghost, {}, {}, {code_.here() + 1, 0}});
  code_.is_passive = true;
  Operand value = op.text == "++" || op.text == "--" ? constant(1) : values_.typed(id).parts[0];
  code_.is_passive = false;
  if (op.text != "=" && !adds) {
    value = code_.calculate(Op::Subtract, constant(0), value);
  }
  code_.emit({.op = op.text == "=" ? Op::Write : Op::Bump, .operands = {value}, .target = ghost});
  code_.land(guard, 1);
}

// A close, or a method of a WaitGroup, if that is what comes next. The node is not emitted.
std::optional<Node> StatementReader::operation() {
  const bool closes = tokens_.accept("close");
  std::size_t ahead = 0;
  while (tokens_.sees(Token::Kind::Word, ahead) && tokens_.sees(".", ahead + 1)) {
    ahead += 2;
  }
  if (!closes && (ahead == 0 || !tokens_.sees("(", ahead + 1))) {
    return std::nullopt;
  }
  if (closes) {
    tokens_.expect("(");
  }
  const Token start = tokens_.peek();
  const std::size_t mark = tokens_.mark();
  const Value subject = closes ? values_.expression() : values_.unary();
  Node node{.op = Op::Close, .operands = subject.parts, .text = tokens_.text_since(mark)};
  tokens_.require(code_.sort_of(subject) == (closes ? Sort::Chan : Sort::Group), start, "{} is not a {}", node.text,
                  closes ? "channel" : "WaitGroup");
  if (!closes) {
    code_.insist(code_.negation(code_.negation(subject.parts[0])), fmt::format("{} is nil", node.text));
    tokens_.expect(".");
    const Token method = tokens_.name();
    tokens_.expect("(");
    node.op = method.text == "Wait" ? Op::Wait : Op::GroupAdd;
    if (method.text == "Add" || method.text == "Done") {
      node.operands.push_back(method.text == "Add" ? values_.integer() : constant(-1));
    } else if (method.text == "Go") {
      Node started = invocation(Op::GroupGo);
      started.operands.push_back(subject.parts[0]);
      node.operands.push_back(constant(1));
      code_.emit(std::exchange(node, std::move(started)));
    } else if (method.text != "Wait") {
      tokens_.refuse_at(method, "a WaitGroup has Add, Done, Go and Wait");
    }
  }
  tokens_.expect(")");
  return node;
}

Node StatementReader::invocation(Op op) {
  const Token word = tokens_.name();
  const std::optional<FutureId> callee = file_.scopes.id_of(word.text, Name::Kind::Future);
  tokens_.require(callee.has_value(), word, "there is no future named {}", word.text);
  Node node{.op = op, .target = *callee, .text = std::string(word.text)};
  const std::vector<Parameter>& parameters = file_.spec.futures[node.target].parameters;
  tokens_.expect("(");
  for (const Parameter& parameter : parameters) {
    tokens_.require(!tokens_.sees(")"), tokens_.peek(), "{} also takes {}", word.text, parameter.name);
    values_.target = parameter.name;
    const Value argument = values_.typed(parameter.type);
    node.operands.insert(node.operands.end(), argument.parts.begin(), argument.parts.end());
    tokens_.end_item(",", ")");
  }
  tokens_.require(tokens_.accept(")"), tokens_.peek(), "{} takes no more arguments", word.text);
  return node;
}

bool StatementReader::follows_names(std::string_view symbol) const {
  std::size_t ahead = 0;
  while (tokens_.sees(",", ahead + 1)) {
    ahead += 2;
  }
  return tokens_.sees(symbol, ahead + 1);
}

void StatementReader::simple_statement() {
  const Token start = tokens_.peek();
  if (follows_names(":=")) {
    return definition(":=");
  }
  if (const auto ghost = file_.scopes.id_of(start.text, Name::Kind::Ghost)) {
    return ghost_statement(*ghost);
  }
  if (std::optional<Node> node = operation()) {
    code_.emit(std::move(*node));
    return;
  }
  if (start.kind == Token::Kind::Word && tokens_.sees("(", 1)) {
    code_.emit(invocation(Op::Call));
    return;
  }
  const std::size_t mark = tokens_.mark();
  std::vector<Value> targets;
  do {
    targets.push_back(tokens_.accept("_") ? code_.zero(basic(Sort::Nil)) : values_.expression());
  } while (tokens_.accept(","));
  const std::string subject = tokens_.text_since(mark);
  if (targets.size() == 1 && tokens_.accept("<-")) {
    tokens_.require(code_.sort_of(targets[0]) == Sort::Chan, start, "{} is not a channel", subject);
    const Value message = values_.typed(code_.type_of(targets[0]).element);
    Case send{Case::Kind::Send, targets[0].parts[0], message.type, message.parts, {},
              no_slot,          code_.here() + 1,    start.line,   subject};
    code_.emit({.op = Op::Select, .cases = {std::move(send)}});
  } else if (targets.size() > 1 || targets[0].ok == no_slot) {
    values_.target = subject;
    assignment(targets, start);
  }
}

void StatementReader::assignment(const std::vector<Value>& targets, const Token& at) {
  if (tokens_.accept("=")) {
    const std::string subject = values_.target;
    return code_.assign(targets, sources(std::vector(targets.size(), Token{.text = subject})), at);
  }
  if (targets.size() > 1 || !updates(tokens_.peek().text)) {
    tokens_.unexpected("an assignment or a send");
  }
  const Token op = tokens_.take();
  const Value change = op.text[1] == '=' ? values_.expression() : Value{int_type, {constant(1)}};
  code_.assign(targets, {code_.binary(op, op.text.substr(0, 1), targets[0], change)}, at);
}

void StatementReader::definition(std::string_view symbol) {
  const std::vector<Token> names = tokens_.names();
  tokens_.expect(symbol);
  const std::vector<Value> values = sources(names);
  std::vector<Value> targets;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (code_.sort_of(values[i]) == Sort::Nil) {
      tokens_.refuse_at(names[i], "nil has no type", "declare it as in `var c chan int`");
    }
    const Name* known = names.size() > 1 ? file_.scopes.find(names[i].text, true) : nullptr;
    targets.push_back(known != nullptr ? known->value : code_.variable(file_.scopes, names[i], values[i].type));
  }
  code_.assign(targets, values, names[0]);
}

std::vector<Value> StatementReader::sources(const std::vector<Token>& names) {
  const std::size_t count = names.size();
  const Token start = tokens_.peek();
  std::vector<Value> values;
  do {
    values_.target = names[std::min(values.size(), count - 1)].text;
    values.push_back(values_.expression());
  } while (tokens_.accept(","));
  if (count == 2 && values.size() == 1 && values[0].ok != no_slot) {
    values.push_back({bool_type, {{values[0].ok}}});
  }
  tokens_.require(values.size() == count, start, "the left side has {}, and the right side has {}", count,
                  values.size());
  return values;
}

}  // namespace chanwatch::futures::reader
