#include <algorithm>

#include "static/futures/reader/blocks.hpp"

namespace chanwatch::futures {
namespace reader {
namespace {

// The bodies are read after every declaration.
class DeclarationReader {
 public:
  explicit DeclarationReader(File& file) : file_(file) {}

  void read() {
    while (!tokens_.sees(Token::Kind::End)) {
      if (!tokens_.accept(";")) {
        declaration();
        tokens_.expect(";");
      }
    }
    const Token end = tokens_.peek();
    for (FutureId id = 0; id < spec_.futures.size(); ++id) {
      tokens_.seek(bodies_[id]);
      read_body(file_, spec_.futures[id]);
    }
    const std::optional<FutureId> main = file_.scopes.id_of("main", Name::Kind::Future);
    if (!main) {
      tokens_.refuse_at(end, "this file has no future named main",
                        "the composition starts at `future main(N int) { ... }`");
    }
    spec_.main = *main;
  }

 private:
  void declaration() {
    if (tokens_.accept("future")) {
      signature();
      skip_body();
    } else if (tokens_.accept("type")) {
      const Token name = tokens_.name();
      const TypeId id = file_.types.type();
      if (spec_.types[id].name == "struct{...}") {
        spec_.types[id].name = name.text;
      }
      file_.scopes.declare(name, {Name::Kind::Type, id});
    } else if (tokens_.accept("const")) {
      constants();
    } else if (tokens_.accept("ghost")) {
      const auto [names, id] = file_.types.typed_names();
      tokens_.require(id == int_type || id == bool_type, names[0], "a ghost is an int or a bool");
      for (const Token& name : names) {
        file_.scopes.declare(name, {Name::Kind::Ghost, static_cast<std::uint32_t>(spec_.ghosts.size())});
        spec_.ghosts.push_back({spec_.types[id].sort, false, std::string(name.text)});
      }
    } else {
      tokens_.unexpected("`future`, `type`, `const` or `ghost`");
    }
  }

  // As in Go, a name in a group that has no value repeats the expression before it, with the next iota.
  void constants() {
    const bool is_group = tokens_.accept("(");
    std::size_t formula = 0;
    for (std::int64_t iota = 0; is_group ? !tokens_.accept(")") : iota == 0; ++iota) {
      const Token name = tokens_.name();
      const std::size_t after = tokens_.mark();
      const bool repeats = iota > 0 && (tokens_.sees(";") || tokens_.sees(")"));
      if (!repeats) {
        if (tokens_.sees(Token::Kind::Word)) {
          file_.types.type();
        }
        tokens_.expect("=");
        formula = tokens_.mark();
      }
      tokens_.seek(formula);
      const Token start = tokens_.peek();
      file_.scopes.open();
      file_.scopes.declare({.text = "iota"}, {.value = {int_type, {constant(iota)}}});
      const Value value = ExpressionReader(file_).expression();
      file_.scopes.close();
      tokens_.require(file_.code.here() == 0, start, "this is not a constant");
      file_.code.grow(tokens_.mark() - formula);
      file_.scopes.declare(name, {.value = value});
      tokens_.seek(repeats ? after : tokens_.mark());
      if (is_group) {
        tokens_.end_item(";", ")");
      }
    }
  }

  void signature() {
    const Token name = tokens_.name();
    file_.scopes.declare(name, {Name::Kind::Future, static_cast<FutureId>(spec_.futures.size())});
    std::vector<Parameter> parameters;
    for (tokens_.expect("("); !tokens_.accept(")"); tokens_.end_item(",", ")")) {
      const auto [names, id] = file_.types.typed_names();
      for (const Token& each : names) {
        tokens_.require(std::ranges::count(parameters, each.text, &Parameter::name) == 0, each, "{} is declared twice",
                        each.text);
        tokens_.require(name.text != "main" || id == int_type, each,
                        "the parameters of main are ints, which --param gives their ranges");
        tokens_.require(parameters.size() < most_leaves, each, "a future has at most {} parameters", most_leaves);
        parameters.push_back({std::string(each.text), id});
      }
    }
    spec_.futures.push_back({std::string(name.text), name.line, std::move(parameters)});
  }

  void skip_body() {
    bodies_.push_back(tokens_.mark());
    const Token opening = tokens_.peek();
    tokens_.expect("{");
    for (int open = 1; open > 0; tokens_.take()) {
      tokens_.require(!tokens_.sees(Token::Kind::End) && !tokens_.sees("future"), opening,
                      "this brace is never closed");
      open += tokens_.sees("{") ? 1 : tokens_.sees("}") ? -1 : 0;
    }
  }

  File& file_;
  Tokens& tokens_ = file_.tokens;
  Spec& spec_ = file_.spec;
  std::vector<std::size_t> bodies_;  // Where that of each future starts.
};

}  // namespace
}  // namespace reader

Spec read_spec(std::string path, std::string_view bytes) {
  const std::string text = reader::Tokens::text_of(bytes);
  reader::File file(std::move(path), text);
  reader::DeclarationReader(file).read();
  return std::move(file.spec);
}

}  // namespace chanwatch::futures
