#include "static/futures/reader/types.hpp"

#include <algorithm>

namespace chanwatch::futures::reader {

TypeReader::TypeReader(Tokens& tokens, const Scopes& scopes, std::vector<Type>& types)
    : tokens_(tokens), scopes_(scopes), types_(types) {
  for (const char* name : {"int", "bool", "string", "WaitGroup", "nil"}) {
    const auto sort = static_cast<Sort>(types.size());
    types.push_back({.sort = sort, .name = name, .leaves = {{sort}}});
  }
}

TypeId TypeReader::type() {
  const Tokens::Nesting nesting = tokens_.nest();
  const Token start = tokens_.peek();
  if (tokens_.accept("*")) {
    return type();
  }
  if (tokens_.accept("[")) {
    tokens_.expect("]");
    const TypeId element = type();
    return intern({Sort::Slice, element, {}, "[]" + types_[element].name}, start);
  }
  if (tokens_.accept("<-") || tokens_.sees("chan")) {
    tokens_.expect("chan");
    tokens_.accept("<-");
    const TypeId element = type();
    return intern({Sort::Chan, element, {}, "chan " + types_[element].name}, start);
  }
  if (tokens_.accept("struct")) {
    return struct_type();
  }
  if (tokens_.accept("sync")) {
    tokens_.expect(".");
  }
  for (const Sort sort : {Sort::Int, Sort::Bool, Sort::String, Sort::Group}) {
    if (tokens_.accept(types_[basic(sort)].name)) {
      return basic(sort);
    }
  }
  if (!tokens_.sees(Token::Kind::Word)) {
    tokens_.unexpected("a type");
  }
  const Token word = tokens_.take();
  const std::optional<TypeId> id = scopes_.id_of(word.text, Name::Kind::Type);
  if (!id) {
    tokens_.refuse_at(
        word, fmt::format("{} is not a type", word.text),
        "use int for any integer, bool, string, WaitGroup, chan T, []T, or a struct that is declared above");
  }
  return *id;
}

TypeId TypeReader::struct_type() {
  const Token start = tokens_.peek();
  Type made{.sort = Sort::Struct};
  for (tokens_.expect("{"); !tokens_.accept("}"); tokens_.end_item(";", "}")) {
    const auto [names, id] = typed_names();
    for (const Token& name : names) {
      tokens_.require(std::ranges::count(made.fields, name.text, &std::pair<std::string, TypeId>::first) == 0, name,
                      "{} is declared twice", name.text);
      tokens_.require(made.fields.size() < most_leaves, name, "a struct has at most {} fields", most_leaves);
      made.fields.emplace_back(name.text, id);
    }
  }
  made.name = made.fields.empty() ? "struct{}" : "struct{...}";
  return intern(std::move(made), start);
}

TypeId TypeReader::intern(Type type, const Token& at) {
  constexpr std::size_t most_types = 1000;
  const auto known = std::ranges::find_if(types_, [&](const Type& each) {
    return each.sort == type.sort && each.element == type.element && each.fields == type.fields;
  });
  if (known != types_.end()) {
    return known - types_.begin();
  }
  if (type.sort == Sort::Chan) {
    type.leaves = {{Sort::Chan}};
  } else if (type.sort == Sort::Slice) {
    type.leaves = {{Sort::Int, false, ".len"}, {Sort::Nil, false, ".start"}};
    for (const Leaf& leaf : types_[type.element].leaves) {
      tokens_.require(!leaf.is_array, at, "a slice cannot hold slices");
      type.leaves.push_back({leaf.sort, true, leaf.name});
    }
  }
  type.size = 1 + types_[type.element].size;
  for (const auto& [name, id] : type.fields) {
    type.size += types_[id].size;
    for (const Leaf& leaf : types_[id].leaves) {
      type.leaves.push_back({leaf.sort, leaf.is_array, fmt::format(".{}{}", name, leaf.name)});
    }
  }
  tokens_.require(type.leaves.size() <= most_leaves && type.size <= most_types, at,
                  "this type is too large: a value holds at most {} numbers", most_leaves);
  tokens_.require(types_.size() < most_types, at, "a file has at most {} types", most_types);
  types_.push_back(std::move(type));
  return types_.size() - 1;
}

}  // namespace chanwatch::futures::reader
