#include <fmt/core.h>

#include <utility>

#include "projection/scribble/lexer.hpp"
#include "projection/scribble/syntax.hpp"

namespace chanwatch::protocol::syntax {
namespace {

using Sort = Statement::Sort;

constexpr std::size_t deepest = 100;
constexpr std::size_t longest_name = 200;

// A keyword is known by its place, so any word can be a label.
class Parser {
 public:
  explicit Parser(const std::shared_ptr<const Source>& source)
      : source_(source), lexer_(source), token_(lexer_.next()), ahead_(lexer_.next()) {}

  Module module() {
    Module read;
    if (take("module")) {
      read.name = qualified_name("a module's name");
      expect(";");
    }
    while (token_.sort != Token::Sort::End) {
      if (sees("import") || sees("from")) {
        read.imports.push_back(import());
      } else if (sees("type") || sees("data") || sees("sig")) {
        read.declarations.push_back(declaration());
      } else {
        read.protocols.push_back(protocol());
      }
    }
    read.end = here();
    return read;
  }

 private:
  Place here() const { return {source_, token_.offset}; }
  bool sees(std::string_view text) const { return token_.text == text; }

  Token advance() {
    last_end_ = token_.offset + token_.text.size();
    return std::exchange(token_, std::exchange(ahead_, lexer_.next()));
  }

  bool take(std::string_view text) { return sees(text) && (advance(), true); }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    // A missing semicolon belongs to the line before.
    throw IllFormed(
        wanted == "`;`" ? Place{source_, last_end_} : here(),
        fmt::format("expected {}, found {}", wanted,
                    token_.sort == Token::Sort::End ? "the end of the file"
                                                    : fmt::format("`{}`", token_.text.substr(0, longest_name))));
  }

  [[noreturn]] void refuse(std::string_view feature, std::string remedy) const {
    throw Error(fmt::format("{}: {} are not supported", here().text(), feature), std::move(remedy));
  }

  void refuse_refinement(std::string_view sign) const {
    if (sees(sign)) {
      refuse("refinements", "leave the condition out, and check it in the code");
    }
  }

  void refuse_nesting() const { refuse("nested protocols", "declare it at the top as `aux`, and use it with `do`"); }

  void expect(std::string_view text) {
    if (!take(text)) {
      unexpected(fmt::format("`{}`", text));
    }
  }

  Name name(std::string_view what) {
    if (token_.sort != Token::Sort::Word) {
      unexpected(what);
    }
    if (token_.text.size() > longest_name) {
      throw Error(fmt::format("{}: this name is over {} letters long", here().text(), longest_name), "shorten it");
    }
    const Place place = here();
    return {std::string(advance().text), place};
  }

  Name qualified_name(std::string_view what) {
    Name whole = name(what);
    while (take(".")) {
      whole.text += "." + name(what).text;
    }
    return whole;
  }

  std::string string() {
    if (token_.sort != Token::Sort::String) {
      unexpected("a string");
    }
    const std::string_view quoted = advance().text;
    return std::string(quoted.substr(1, quoted.size() - 2));
  }

  template <typename Read>
  auto list(std::string_view opening, std::string_view closing, Read read) {
    std::vector<decltype(read())> items;
    expect(opening);
    while (!take(closing)) {
      if (!items.empty() && !take(",")) {
        unexpected(fmt::format("`,` or `{}`", closing));
      }
      items.push_back(read());
    }
    return items;
  }

  Import import() {
    const bool of_member = advance().text == "from";
    Import read{qualified_name("a module's name")};
    if (of_member) {
      expect("import");
      read.member = name("a name");
    }
    read.alias = take("as") ? name("a name") : read.member.value_or(read.module);
    expect(";");
    return read;
  }

  Declaration declaration() {
    Declaration read{.is_signature = advance().text == "sig"};
    expect("<");
    read.schema = name("a schema, such as go").text;
    expect(">");
    read.external = string();
    read.origin = take("from") ? string() : "";
    expect("as");
    read.name = name("a name");
    expect(";");
    return read;
  }

  Parameter parameter() {
    if (!sees("type") && !sees("data") && !sees("sig")) {
      unexpected("`type` or `sig`");
    }
    const bool is_signature = advance().text == "sig";
    const Name declared = name("a parameter's name");
    return {take("as") ? name("a name") : declared, is_signature};
  }

  Name role_declaration() {
    if (sees("new")) {
      refuse_nesting();
    }
    expect("role");
    Name role = name("a role");
    if (sees(";") && ahead_.text == "new") {
      refuse_nesting();
    }
    return role;
  }

  Protocol protocol() {
    Protocol read;
    bool is_global = false;
    for (; sees("aux") || sees("explicit") || sees("global"); advance()) {
      is_global = is_global || sees("global");
      read.is_auxiliary = read.is_auxiliary || sees("aux");
      read.is_explicit = read.is_explicit || sees("explicit");
    }
    if (sees("nested")) {
      refuse_nesting();
    } else if (sees("local")) {
      refuse("local protocols", "write the global protocol; `chanwatch protocol project` gives the local ones");
    } else if (!take("protocol") && !is_global) {
      unexpected("`global protocol`, a declaration or an import");
    }
    read.name = name("a protocol's name");
    if (sees("<")) {
      read.parameters = list("<", ">", [this] { return parameter(); });
    }
    read.roles = list("(", ")", [this] { return role_declaration(); });
    refuse_refinement("@");
    read.body = block();
    return read;
  }

  Field field() {
    Field read{.type = qualified_name("a type")};
    if (take(":")) {
      read = {read.type.text, qualified_name("a type")};
    }
    refuse_refinement("{");
    if (sees("@")) {
      refuse("delegated sessions", "send a channel as a declared type, and give it a protocol of its own");
    }
    return read;
  }

  Message message() {
    Message read{sees("(") ? Name{"", here()} : qualified_name("a message")};
    if (sees("(")) {
      read.payload = list("(", ")", [this] { return field(); });
    }
    return read;
  }

  Block block() {
    if (++depth_ > deepest) {
      throw Error(fmt::format("{}: blocks are nested more than {} deep", here().text(), deepest), "flatten them");
    }
    Block read;
    expect("{");
    while (!take("}")) {
      read.push_back(statement());
    }
    --depth_;
    return read;
  }

  bool take_keyword(std::string_view word) { return ahead_.text != "(" && ahead_.text != "from" && take(word); }

  void refuse_other_statements() const {
    const bool names_next =
        sees("(") || sees("rec") || sees("continue") || sees("do") || sees("connect") || sees("disconnect");
    if (!names_next && (ahead_.text == "calls" || ahead_.text == "protocol")) {
      refuse_nesting();
    }
    if ((sees("par") || sees("interruptible")) && (ahead_.text == "{" || ahead_.sort == Token::Sort::Word) &&
        ahead_.text != "from") {
      refuse(fmt::format("`{}` blocks", token_.text), "write the cases out with `choice`, or use separate sessions");
    }
    if (sees("wrap") && ahead_.sort == Token::Sort::Word && ahead_.text != "from") {
      refuse("`wrap` statements", "leave it out: channels have no transport to secure");
    }
  }

  void read_pair(Statement& read, Sort sort, std::string_view between) {
    read.sort = sort;
    read.roles = {name("a role")};
    expect(between);
    read.roles.push_back(name("a role"));
  }

  void read_transfer(Statement& read) {
    if (token_.sort != Token::Sort::Word && !sees("(")) {
      unexpected("a statement or `}`");
    }
    read.messages = {message()};
    if (take("connect")) {
      return read_pair(read, Sort::Connect, "to");
    }
    expect("from");
    read_pair(read, Sort::Message, "to");
    while (take(",")) {
      read.roles.push_back(name("a role"));
    }
  }

  void read_call(Statement& read) {
    read.sort = Sort::Do;
    read.name = qualified_name("a protocol's name");
    if (sees("<")) {
      read.messages = list("<", ">", [this] { return message(); });
    }
    read.roles = list("(", ")", [this] { return name("a role"); });
  }

  Statement statement() {
    refuse_other_statements();
    Statement read{.place = here()};
    if (take_keyword("choice")) {
      expect("at");
      read.sort = Sort::Choice;
      read.roles = {name("a role")};
      do {
        read.blocks.push_back(block());
      } while (take_keyword("or"));
      return read;
    }
    if (take_keyword("rec")) {
      read.sort = Sort::Rec;
      read.name = name("a loop's name");
      refuse_refinement("[");
      refuse_refinement("@");
      read.blocks.push_back(block());
      return read;
    }
    if (take_keyword("continue")) {
      read.sort = Sort::Continue;
      read.name = name("a loop's name");
      refuse_refinement("[");
    } else if (take_keyword("do")) {
      read_call(read);
    } else if (take_keyword("connect")) {
      read.messages = {{{"", read.place}, std::vector<Field>()}};
      read_pair(read, Sort::Connect, "to");
    } else if (take_keyword("disconnect")) {
      read_pair(read, Sort::Disconnect, "and");
    } else {
      read_transfer(read);
    }
    refuse_refinement("@");
    expect(";");
    refuse_refinement("@");
    return read;
  }

  std::shared_ptr<const Source> source_;
  Lexer lexer_;
  Token token_;
  Token ahead_;
  std::size_t last_end_ = 0;
  std::size_t depth_ = 0;
};

}  // namespace

Module parse(const std::shared_ptr<const Source>& source) { return Parser(source).module(); }

}  // namespace chanwatch::protocol::syntax
