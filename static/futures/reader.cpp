// Declarations, types and names.
#include "static/futures/reader.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace chanwatch::futures {
namespace {

constexpr int deepest_nesting = 100;
constexpr std::size_t most_leaves = 64;
constexpr std::size_t most_types = 1000;
constexpr std::size_t largest_size = 100'000;

}  // namespace

Spec read_spec(std::string path, std::string_view bytes) { return Reader(std::move(path), bytes).read(); }

Reader::Nesting::Nesting(Reader& reader) : reader_(reader) {
  if (++reader.depth_ > deepest_nesting) {
    reader.tokens_.refuse(reader.tokens_.peek(), fmt::format("this is nested more than {} deep", deepest_nesting));
  }
}

Reader::Reader(std::string path, std::string_view bytes) : tokens_(path, bytes), scopes_(1) {
  spec_.path = std::move(path);
  spec_.strings = {"\"\""};
  for (const char* name : {"int", "bool", "string", "WaitGroup", "nil"}) {
    const auto sort = static_cast<Sort>(spec_.types.size());
    spec_.types.push_back({.sort = sort, .name = name, .leaves = {{sort}}});
  }
}

Spec Reader::read() {
  while (tokens_.peek().kind != Token::Kind::End) {
    if (!tokens_.accept(";")) {
      declaration();
      tokens_.expect(";");
    }
  }
  const Token& end = tokens_.peek();
  for (FutureId id = 0; id < spec_.futures.size(); ++id) {
    body(id);
  }
  const Name* main = find("main");
  if (main == nullptr || main->kind != Name::Kind::Future) {
    tokens_.refuse(end, "this file has no future named main", "the composition starts at `future main(N int) { ... }`");
  }
  spec_.main = main->id;
  return std::move(spec_);
}

void Reader::declaration() {
  if (tokens_.accept("future")) {
    signature();
  } else if (tokens_.accept("type")) {
    const Token& name = tokens_.name();
    const TypeId id = type();
    if (spec_.types[id].name == "struct{...}") {
      spec_.types[id].name = name.text;
    }
    declare(name, {Name::Kind::Type, id});
  } else if (tokens_.accept("const")) {
    constants();
  } else if (tokens_.accept("ghost")) {
    for (const auto& [name, id] : typed_names()) {
      if (id != basic(Sort::Int) && id != basic(Sort::Bool)) {
        tokens_.refuse(*name, "a ghost is an int or a bool");
      }
      declare(*name, {Name::Kind::Ghost, static_cast<std::uint32_t>(spec_.ghosts.size())});
      spec_.ghosts.push_back({spec_.types[id].sort, false, name->text});
    }
  } else {
    tokens_.expected("`future`, `type`, `const` or `ghost`");
  }
}

// As in Go, a name in a group that has no value repeats the expression before it, with the next iota.
void Reader::constants() {
  const bool is_group = tokens_.accept("(");
  std::size_t formula = 0;
  for (std::int64_t iota = 0; is_group ? !tokens_.accept(")") : iota == 0; ++iota) {
    const Token& name = tokens_.name();
    const std::size_t after = tokens_.mark();
    const bool repeats = iota > 0 && (tokens_.at(";") || tokens_.at(")"));
    if (!repeats) {
      if (tokens_.peek().kind == Token::Kind::Word) {
        type();
      }
      tokens_.expect("=");
      formula = tokens_.mark();
    }
    tokens_.seek(formula);
    const Token& start = tokens_.peek();
    scopes_.push_back({{"iota", {.value = {basic(Sort::Int), {constant(iota)}}}}});
    const Value value = expression();
    scopes_.pop_back();
    if (!constants_.nodes.empty()) {
      tokens_.refuse(start, "this is not a constant");
    }
    size_ += tokens_.mark() - formula;
    check_size();
    declare(name, {.value = value});
    tokens_.seek(repeats ? after : tokens_.mark());
    if (is_group && !tokens_.at(")")) {
      tokens_.expect(";");
    }
  }
}

void Reader::signature() {
  const Token& name = tokens_.name();
  declare(name, {Name::Kind::Future, static_cast<FutureId>(spec_.futures.size())});
  Future future{name.text, name.line};
  tokens_.expect("(");
  while (!tokens_.accept(")")) {
    for (const auto& [parameter, id] : typed_names()) {
      if (std::ranges::count(future.parameters, parameter->text, &Parameter::name) != 0) {
        tokens_.refuse(*parameter, fmt::format("{} is declared twice", parameter->text));
      }
      if (name.text == "main" && id != basic(Sort::Int)) {
        tokens_.refuse(*parameter, "the parameters of main are ints, which --param gives their ranges");
      }
      if (future.parameters.size() == most_leaves) {
        tokens_.refuse(*parameter, fmt::format("a future has at most {} parameters", most_leaves));
      }
      future.parameters.push_back({parameter->text, id});
    }
    if (!tokens_.at(")")) {
      tokens_.expect(",");
    }
  }
  spec_.futures.push_back(std::move(future));
  bodies_.push_back(tokens_.mark());
  const Token& opening = tokens_.peek();
  tokens_.expect("{");
  for (int open = 1; open > 0; tokens_.take()) {
    if (tokens_.peek().kind == Token::Kind::End || tokens_.at("future")) {
      tokens_.refuse(opening, "this brace is never closed");
    }
    open += tokens_.at("{") ? 1 : tokens_.at("}") ? -1 : 0;
  }
}

void Reader::body(FutureId id) {
  future_ = &spec_.futures[id];
  tokens_.seek(bodies_[id]);
  scopes_.emplace_back();
  for (const Parameter& parameter : future_->parameters) {
    variable({Token::Kind::Word, parameter.name}, parameter.type);
  }
  future_->parameter_slots = future_->slots.size();
  deferred_.clear();
  tokens_.expect("{");
  statements();
  line_ = tokens_.peek().line;
  tokens_.expect("}");
  leave();
  scopes_.pop_back();
}

std::vector<std::pair<const Token*, TypeId>> Reader::typed_names() {
  std::vector<std::pair<const Token*, TypeId>> names;
  do {
    names.emplace_back(&tokens_.name(), 0);
  } while (tokens_.accept(","));
  const TypeId id = type();
  for (auto& each : names) {
    each.second = id;
  }
  return names;
}

TypeId Reader::type() {
  const Nesting nesting(*this);
  const Token& start = tokens_.peek();
  if (tokens_.accept("*")) {
    return type();
  }
  if (tokens_.accept("[")) {
    tokens_.expect("]");
    const TypeId element = type();
    return intern({Sort::Slice, element, {}, "[]" + spec_.types[element].name}, start);
  }
  if (tokens_.accept("<-") || tokens_.at("chan")) {
    tokens_.expect("chan");
    tokens_.accept("<-");
    const TypeId element = type();
    return intern({Sort::Chan, element, {}, "chan " + spec_.types[element].name}, start);
  }
  if (tokens_.accept("struct")) {
    return struct_type();
  }
  if (tokens_.accept("sync")) {
    tokens_.expect(".");
  }
  for (const Sort sort : {Sort::Int, Sort::Bool, Sort::String, Sort::Group}) {
    if (tokens_.accept(spec_.types[basic(sort)].name)) {
      return basic(sort);
    }
  }
  if (tokens_.peek().kind != Token::Kind::Word) {
    tokens_.expected("a type");
  }
  const Token& word = tokens_.take();
  const Name* name = find(word.text);
  if (name == nullptr || name->kind != Name::Kind::Type) {
    tokens_.refuse(word, fmt::format("{} is not a type", word.text),
                   "use int for any integer, bool, string, WaitGroup, chan T, []T, or a struct that is declared above");
  }
  return name->id;
}

TypeId Reader::struct_type() {
  const Token& start = tokens_.peek();
  Type made{.sort = Sort::Struct};
  tokens_.expect("{");
  while (!tokens_.accept("}")) {
    for (const auto& [name, id] : typed_names()) {
      if (std::ranges::count(made.fields, name->text, &std::pair<std::string, TypeId>::first) != 0) {
        tokens_.refuse(*name, fmt::format("{} is declared twice", name->text));
      }
      if (made.fields.size() == most_leaves) {
        tokens_.refuse(*name, fmt::format("a struct has at most {} fields", most_leaves));
      }
      made.fields.emplace_back(name->text, id);
    }
    if (!tokens_.at("}")) {
      tokens_.expect(";");
    }
  }
  made.name = made.fields.empty() ? "struct{}" : "struct{...}";
  return intern(std::move(made), start);
}

TypeId Reader::intern(Type type, const Token& at) {
  const auto known = std::ranges::find_if(spec_.types, [&](const Type& each) {
    return each.sort == type.sort && each.element == type.element && each.fields == type.fields;
  });
  if (known != spec_.types.end()) {
    return known - spec_.types.begin();
  }
  if (type.sort == Sort::Chan) {
    type.leaves = {{Sort::Chan}};
  } else if (type.sort == Sort::Slice) {
    type.leaves = {{Sort::Int, false, ".len"}, {Sort::Nil, false, ".start"}};
    for (const Leaf& leaf : spec_.types[type.element].leaves) {
      if (leaf.is_array) {
        tokens_.refuse(at, "a slice cannot hold slices");
      }
      type.leaves.push_back({leaf.sort, true, leaf.name});
    }
  }
  for (const auto& [name, id] : type.fields) {
    for (const Leaf& leaf : spec_.types[id].leaves) {
      type.leaves.push_back({leaf.sort, leaf.is_array, fmt::format(".{}{}", name, leaf.name)});
    }
  }
  type.size = 1 + spec_.types[type.element].size;
  for (const auto& field : type.fields) {
    type.size += spec_.types[field.second].size;
  }
  if (type.leaves.size() > most_leaves || type.size > most_types) {
    tokens_.refuse(at, fmt::format("this type is too large: a value holds at most {} numbers", most_leaves));
  }
  if (spec_.types.size() == most_types) {
    tokens_.refuse(at, fmt::format("a file has at most {} types", most_types));
  }
  spec_.types.push_back(std::move(type));
  return spec_.types.size() - 1;
}

void Reader::declare(const Token& name, Name meaning) {
  if (name.text != "_" && !scopes_.back().emplace(name.text, std::move(meaning)).second) {
    tokens_.refuse(name, fmt::format("{} is declared twice", name.text));
  }
}

const Reader::Name* Reader::find(const std::string& name) const {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->find(name); found != scope->end()) {
      return &found->second;
    }
  }
  return nullptr;
}

Reader::Value Reader::variable(const Token& name, TypeId type) {
  Value value = temporary(type);
  for (std::size_t i = 0; i < value.home.size() && name.text != "_"; ++i) {
    future_->slots[value.home[i]].name = name.text + spec_.types[type].leaves[i].name;
  }
  declare(name, {.value = value});
  return value;
}

Reader::Value Reader::temporary(TypeId type) {
  Value value{type};
  for (const Leaf& leaf : spec_.types[type].leaves) {
    value.home.push_back(future_->slots.size());
    value.parts.push_back({value.home.back()});
    future_->slots.push_back({leaf.sort, leaf.is_array});
  }
  size_ += value.home.size();
  return value;
}

Reader::Value Reader::zero(TypeId type) const { return {type, std::vector<Operand>(spec_.types[type].leaves.size())}; }

void Reader::check_size() const {
  if (size_ > largest_size) {
    tokens_.refuse(tokens_.peek(), "these futures are too large", "check fewer at once");
  }
}

NodeId Reader::emit(Node node) {
  size_ += 1 + node.operands.size();
  check_size();
  if (is_passive_ && (is_action(node.op) || node.op == Op::Any)) {
    tokens_.refuse(tokens_.peek(), "an assertion or a change to a ghost cannot also communicate or choose",
                   "do that first, in a statement of its own");
  }
  if (node.next.empty() && node.op != Op::Select && node.op != Op::Return) {
    node.next = {here() + 1};
  }
  node.line = node.line != 0 ? node.line : line_;
  future_->nodes.push_back(std::move(node));
  return here() - 1;
}

}  // namespace chanwatch::futures
