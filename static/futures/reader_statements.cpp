// Statements that do not branch.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "static/futures/reader.hpp"

namespace chanwatch::futures {
namespace {

bool updates(const std::string& symbol) {
  return symbol == "++" || symbol == "--" || symbol == "+=" || symbol == "-=" || symbol == "*=" || symbol == "/=" ||
         symbol == "%=";
}

}  // namespace

void Reader::statement() {
  const Nesting nesting(*this);
  line_ = tokens_.peek().line;
  target_.clear();
  std::string label;
  if (tokens_.peek(1).text == ":") {
    label = tokens_.name().text;
    tokens_.take();
    line_ = tokens_.peek().line;
  }
  const Token& start = tokens_.peek();
  if (tokens_.accept("for")) {
    for_statement(label);
  } else if (tokens_.accept("select")) {
    select_statement(label);
  } else if (tokens_.accept("switch")) {
    switch_statement(label);
  } else if (!label.empty()) {
    tokens_.expected("`for`, `select` or `switch` after a label");
  } else if (tokens_.accept("if")) {
    if_statement();
  } else if (tokens_.accept("either")) {
    either_statement();
  } else if (tokens_.at("break") || tokens_.at("continue")) {
    jump();
  } else if (tokens_.accept("return")) {
    leave();
  } else if (tokens_.accept("go")) {
    emit(invocation(Op::Go));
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

void Reader::variables() {
  if (follows_names("=")) {
    return definition("=");
  }
  const auto names = typed_names();
  std::vector<std::string> texts;
  std::ranges::transform(names, std::back_inserter(texts), [](const auto& each) { return each.first->text; });
  const std::vector<Value> values = tokens_.accept("=") ? sources(texts) : std::vector<Value>();
  for (std::size_t i = 0; const auto& [name, id] : names) {
    const Value made = variable(*name, id);
    assign({made}, {values.empty() ? zero(id) : values[i++]}, *name);
    if (id == basic(Sort::Group) && values.empty()) {
      emit({.op = Op::Declare, .results = made.home, .text = name->text});
    }
  }
}

// Outside any block, it is known which returns come after it.
void Reader::deferral(const Token& start) {
  if (scopes_.size() != 2) {
    tokens_.refuse(start, "a defer cannot be inside a loop or a branch");
  }
  std::optional<Node> node = operation();
  if (!node || node->op == Op::GroupGo) {
    tokens_.refuse(start, "only close, Add, Done and Wait can be deferred");
  }
  for (Operand& operand : node->operands) {
    if (!operand.is_constant()) {
      const SlotId copy = future_->slots.size();
      future_->slots.push_back({future_->slots[operand.slot].sort});
      emit({Op::Move, {operand}, {copy}});
      operand = {copy};
    }
  }
  node->line = line_;
  deferred_.push_back(std::move(*node));
}

void Reader::leave() {
  for (auto node = deferred_.rbegin(); node != deferred_.rend(); ++node) {
    emit(*node);
  }
  emit({Op::Return});
}

void Reader::assertion() {
  const NodeId guard = emit({});
  const std::size_t mark = tokens_.mark();
  sees_ghosts_ = is_passive_ = true;
  const Value holds = typed(basic(Sort::Bool));
  sees_ghosts_ = is_passive_ = false;
  emit({.op = Op::Assert, .operands = holds.parts, .text = fmt::format("`{}` is false", tokens_.text_since(mark))});
  if (std::count_if(future_->nodes.begin() + guard, future_->nodes.end(),
                    [](const Node& node) { return node.op == Op::Read; }) != 0) {
    future_->nodes[guard].op = Op::Ghost;
    future_->nodes[guard].next.push_back(here());
  }
}

void Reader::ghost_statement() {
  const std::uint32_t ghost = find(tokens_.take().text)->id;
  const TypeId id = basic(spec_.ghosts[ghost].sort);
  const Token& op = tokens_.peek();
  const bool adds = op.text == "++" || op.text == "+=";
  if (op.text != "=" && (id != basic(Sort::Int) || (!adds && op.text != "--" && op.text != "-="))) {
    tokens_.expected(id == basic(Sort::Int) ? "`=`, `+=`, `-=`, `++` or `--` after a ghost" : "`=`");
  }
  tokens_.take();
  const NodeId guard = emit({Op::Ghost, {}, {}, {here() + 1, 0}});
  is_passive_ = true;
  Operand value = op.text == "++" || op.text == "--" ? constant(1) : typed(id).parts[0];
  is_passive_ = false;
  if (op.text != "=" && !adds) {
    value = calculate(Op::Subtract, constant(0), value).parts[0];
  }
  emit({.op = op.text == "=" ? Op::Write : Op::Bump, .operands = {value}, .target = ghost});
  land(guard, 1);
}

// A close, or a method of a WaitGroup, if that is what comes next. The node is not emitted.
std::optional<Node> Reader::operation() {
  const bool closes = tokens_.accept("close");
  std::size_t ahead = 0;
  while (tokens_.peek(ahead).kind == Token::Kind::Word && tokens_.peek(ahead + 1).text == ".") {
    ahead += 2;
  }
  if (!closes && (ahead == 0 || tokens_.peek(ahead + 1).text != "(")) {
    return std::nullopt;
  }
  if (closes) {
    tokens_.expect("(");
  }
  const Token& start = tokens_.peek();
  const std::size_t mark = tokens_.mark();
  const Value subject = closes ? expression() : unary();
  Node node{.op = Op::Close, .operands = subject.parts, .text = tokens_.text_since(mark)};
  if (sort_of(subject) != (closes ? Sort::Chan : Sort::Group)) {
    tokens_.refuse(start, fmt::format("{} is not a {}", node.text, closes ? "channel" : "WaitGroup"));
  }
  if (!closes) {
    insist(negation(negation(subject.parts[0]).parts[0]).parts[0], fmt::format("{} is nil", node.text));
    tokens_.expect(".");
    const Token& method = tokens_.name();
    tokens_.expect("(");
    node.op = method.text == "Wait" ? Op::Wait : Op::GroupAdd;
    if (method.text == "Add" || method.text == "Done") {
      node.operands.push_back(method.text == "Add" ? typed(basic(Sort::Int)).parts[0] : constant(-1));
    } else if (method.text == "Go") {
      Node started = invocation(Op::GroupGo);
      started.operands.push_back(subject.parts[0]);
      node.operands.push_back(constant(1));
      emit(std::exchange(node, std::move(started)));
    } else if (method.text != "Wait") {
      tokens_.refuse(method, "a WaitGroup has Add, Done, Go and Wait");
    }
  }
  tokens_.expect(")");
  return node;
}

Node Reader::invocation(Op op) {
  const Token& word = tokens_.name();
  const Name* name = find(word.text);
  if (name == nullptr || name->kind != Name::Kind::Future) {
    tokens_.refuse(word, fmt::format("there is no future named {}", word.text));
  }
  Node node{.op = op, .target = name->id, .text = word.text};
  const std::vector<Parameter>& parameters = spec_.futures[node.target].parameters;
  tokens_.expect("(");
  for (const Parameter& parameter : parameters) {
    if (tokens_.at(")")) {
      tokens_.refuse(tokens_.peek(), fmt::format("{} also takes {}", word.text, parameter.name));
    }
    target_ = parameter.name;
    const Value argument = typed(parameter.type);
    node.operands.insert(node.operands.end(), argument.parts.begin(), argument.parts.end());
    if (!tokens_.at(")")) {
      tokens_.expect(",");
    }
  }
  if (!tokens_.accept(")")) {
    tokens_.refuse(tokens_.peek(), fmt::format("{} takes no more arguments", word.text));
  }
  return node;
}

bool Reader::follows_names(std::string_view symbol) const {
  std::size_t ahead = 0;
  while (tokens_.peek(ahead + 1).text == ",") {
    ahead += 2;
  }
  return tokens_.peek(ahead + 1).text == symbol;
}

void Reader::simple_statement() {
  const Token& start = tokens_.peek();
  if (follows_names(":=")) {
    return definition(":=");
  }
  if (const Name* name = find(start.text); name != nullptr && name->kind == Name::Kind::Ghost) {
    return ghost_statement();
  }
  if (std::optional<Node> node = operation()) {
    emit(std::move(*node));
    return;
  }
  if (start.kind == Token::Kind::Word && tokens_.peek(1).text == "(") {
    emit(invocation(Op::Call));
    return;
  }
  const std::size_t mark = tokens_.mark();
  std::vector<Value> targets;
  do {
    targets.push_back(tokens_.accept("_") ? zero(basic(Sort::Nil)) : expression());
  } while (tokens_.accept(","));
  const std::string subject = tokens_.text_since(mark);
  if (targets.size() == 1 && tokens_.accept("<-")) {
    if (sort_of(targets[0]) != Sort::Chan) {
      tokens_.refuse(start, fmt::format("{} is not a channel", subject));
    }
    const Value message = typed(spec_.types[targets[0].type].element);
    emit({.op = Op::Select,
          .cases = {{Case::Kind::Send,
                     targets[0].parts[0],
                     message.type,
                     message.parts,
                     {},
                     no_slot,
                     here() + 1,
                     start.line,
                     subject}}});
  } else if (targets.size() > 1 || targets[0].ok == no_slot) {
    target_ = subject;
    assignment(targets, start);
  }
}

void Reader::assignment(const std::vector<Value>& targets, const Token& at) {
  if (tokens_.accept("=")) {
    return assign(targets, sources(std::vector(targets.size(), target_)), at);
  }
  if (targets.size() > 1 || !updates(tokens_.peek().text)) {
    tokens_.expected("an assignment or a send");
  }
  const Token& op = tokens_.take();
  const Value change = op.text[1] == '=' ? expression() : Value{basic(Sort::Int), {constant(1)}};
  assign(targets, {binary(op, std::string_view(op.text).substr(0, 1), targets[0], change)}, at);
}

void Reader::definition(std::string_view symbol) {
  std::vector<const Token*> names;
  do {
    names.push_back(&tokens_.name());
  } while (tokens_.accept(","));
  tokens_.expect(symbol);
  std::vector<std::string> texts;
  std::ranges::transform(names, std::back_inserter(texts), &Token::text);
  const std::vector<Value> values = sources(texts);
  std::vector<Value> targets;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (sort_of(values[i]) == Sort::Nil) {
      tokens_.refuse(*names[i], "nil has no type", "declare it as in `var c chan int`");
    }
    const auto known = scopes_.back().find(names[i]->text);
    const bool is_old = names.size() > 1 && known != scopes_.back().end();
    targets.push_back(is_old ? known->second.value : variable(*names[i], values[i].type));
  }
  assign(targets, values, *names[0]);
}

std::vector<Reader::Value> Reader::sources(const std::vector<std::string>& names) {
  const std::size_t count = names.size();
  const Token& start = tokens_.peek();
  std::vector<Value> values;
  do {
    target_ = names[std::min(values.size(), count - 1)];
    values.push_back(expression());
  } while (tokens_.accept(","));
  if (count == 2 && values.size() == 1 && values[0].ok != no_slot) {
    values.push_back({basic(Sort::Bool), {{values[0].ok}}});
  }
  if (values.size() != count) {
    tokens_.refuse(start, fmt::format("the left side has {}, and the right side has {}", count, values.size()));
  }
  return values;
}

// Elements go first, while the indices and values are still the old ones.
void Reader::assign(const std::vector<Value>& targets, std::vector<Value> values, const Token& at) {
  Node move;
  const auto indexed = std::ranges::count_if(targets, [](const Value& target) { return target.index.has_value(); });
  for (std::size_t i = 0; i < targets.size(); ++i) {
    const Value& target = targets[i];
    if (sort_of(target) == Sort::Nil) {
      continue;
    }
    convert(values[i], target.type, at);
    if (target.home.size() != target.parts.size()) {
      tokens_.refuse(at, "this is not a variable");
    }
    if (indexed > 0 && sort_of(target) == Sort::Slice) {
      tokens_.refuse(at, "a slice and an element cannot be assigned at once");
    }
    for (std::size_t leaf = 0; leaf < target.home.size(); ++leaf) {
      if (target.index) {
        emit({Op::Update, {{target.home[leaf]}, *target.index, values[i].parts[leaf]}, {target.home[leaf]}});
      } else {
        move.operands.push_back(values[i].parts[leaf]);
        move.results.push_back(target.home[leaf]);
      }
    }
  }
  emit(std::move(move));
}

}  // namespace chanwatch::futures
