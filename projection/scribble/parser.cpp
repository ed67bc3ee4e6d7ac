#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include "base/scanner.hpp"
#include "projection/scribble/syntax.hpp"

namespace chanwatch::protocol::syntax {
namespace {

using lex::Token;
using Sort = Statement::Sort;

constexpr std::size_t longest_name = 200;

// With the comments of both dialects.
const lex::Lexicon& scribble_lexicon() {
  constexpr std::size_t deepest = 100;
  constexpr auto in_word = [](char byte) { return lex::is_ascii_letter(byte) || byte == '\''; };
  static const lex::Lexicon lexicon{
      .spaces = " \t\n\f",
      .comments = {{"//"}, {"(*)"}, {"/*", "*/"}, {"(*", "*)", true}},
      .open_comment = {"this comment has no end"},
      .starts_word = in_word,
      .in_word = in_word,
      .in_string = [](char byte) { return byte != '\n'; },
      .open_string = {"this string has no end"},
      .deepest = deepest,
      .too_deep = {fmt::format("blocks are nested more than {} deep", deepest), "flatten them"}};
  return lexicon;
}

// A keyword is known by its place, so any word can be a label.
class Parser final : lex::TokenCursor {
 public:
  explicit Parser(const std::shared_ptr<const Source>& source)
      : TokenCursor(source->text, scribble_lexicon()), source_(source) {
    scan_ahead(2);
  }

  Module module() {
    Module read;
    if (accept("module")) {
      read.name = qualified_name("a module's name");
      expect(";");
    }
    while (!sees(Token::Kind::End)) {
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
  Place here() const { return {source_, peek().offset}; }

  void inspect(Token& token) const override {
    if (token.kind == Token::Kind::End) {
      token.offset = whole_text().find_last_not_of(lexicon().spaces) + 1;
    } else if (token.kind == Token::Kind::Symbol && !absl::ascii_isgraph(token.text[0])) {
      refuse_at(token, "only a comment or a string may have this character");
    }
  }

  // What has a remedy is beyond this reader, and is no verdict on the protocol.
  void throw_error(const Token& token, const std::string& cause, const std::string& remedy) const override {
    const Place place{source_, token.offset};
    if (remedy.empty()) {
      throw IllFormed(place, cause);
    }
    throw Error(place.text() + ": " + cause, remedy);
  }

  void throw_unexpected(std::string_view wanted) const override {
    // A missing semicolon belongs to the line before.
    refuse_at(wanted == "`;`" ? Token{.offset = last_taken().offset + last_taken().text.size()} : peek(),
              fmt::format("expected {}, found {}", wanted,
                          sees(Token::Kind::End) ? "the end of the file"
                                                 : fmt::format("`{}`", peek().text.substr(0, longest_name))));
  }

  [[noreturn]] void unsupported(const std::string& feature, const std::string& remedy) const {
    refuse(feature + " are not supported", remedy);
  }

  void refuse_refinement(std::string_view sign) const {
    if (sees(sign)) {
      unsupported("refinements", "leave the condition out, and check it in the code");
    }
  }

  void refuse_nesting() const {
    unsupported("nested protocols", "declare it at the top as `aux`, and use it with `do`");
  }

  Name name(std::string_view what) {
    if (!sees(Token::Kind::Word)) {
      unexpected(what);
    }
    if (peek().text.size() > longest_name) {
      refuse(fmt::format("this name is over {} letters long", longest_name), "shorten it");
    }
    const Place place = here();
    return {std::string(take().text), place};
  }

  Name qualified_name(std::string_view what) {
    Name whole = name(what);
    while (accept(".")) {
      whole.text += "." + name(what).text;
    }
    return whole;
  }

  std::string string() {
    if (!sees(Token::Kind::String)) {
      unexpected("a string");
    }
    const std::string_view quoted = take().text;
    return std::string(quoted.substr(1, quoted.size() - 2));
  }

  template <typename Read>
  auto list(std::string_view opening, std::string_view closing, Read read) {
    std::vector<decltype(read())> items;
    expect(opening);
    while (!accept(closing)) {
      if (!items.empty() && !accept(",")) {
        unexpected(fmt::format("`,` or `{}`", closing));
      }
      items.push_back(read());
    }
    return items;
  }

  Import import() {
    const bool of_member = take().text == "from";
    Import read{qualified_name("a module's name")};
    if (of_member) {
      expect("import");
      read.member = name("a name");
    }
    read.alias = accept("as") ? name("a name") : read.member.value_or(read.module);
    expect(";");
    return read;
  }

  Declaration declaration() {
    Declaration read{.is_signature = take().text == "sig"};
    expect("<");
    read.schema = name("a schema, such as go").text;
    expect(">");
    read.external = string();
    read.origin = accept("from") ? string() : "";
    expect("as");
    read.name = name("a name");
    expect(";");
    return read;
  }

  Parameter parameter() {
    if (!sees("type") && !sees("data") && !sees("sig")) {
      unexpected("`type` or `sig`");
    }
    const bool is_signature = take().text == "sig";
    const Name declared = name("a parameter's name");
    return {accept("as") ? name("a name") : declared, is_signature};
  }

  Name role_declaration() {
    if (sees("new")) {
      refuse_nesting();
    }
    expect("role");
    Name role = name("a role");
    if (sees(";") && sees("new", 1)) {
      refuse_nesting();
    }
    return role;
  }

  Protocol protocol() {
    Protocol read;
    bool is_global = false;
    for (; sees("aux") || sees("explicit") || sees("global"); take()) {
      is_global = is_global || sees("global");
      read.is_auxiliary = read.is_auxiliary || sees("aux");
      read.is_explicit = read.is_explicit || sees("explicit");
    }
    if (sees("nested")) {
      refuse_nesting();
    } else if (sees("local")) {
      unsupported("local protocols", "write the global protocol; `chanwatch protocol project` gives the local ones");
    } else if (!accept("protocol") && !is_global) {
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
    if (accept(":")) {
      read = {read.type.text, qualified_name("a type")};
    }
    refuse_refinement("{");
    if (sees("@")) {
      unsupported("delegated sessions", "send a channel as a declared type, and give it a protocol of its own");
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
    const Nesting nesting = nest();
    Block read;
    expect("{");
    while (!accept("}")) {
      read.push_back(statement());
    }
    return read;
  }

  bool accept_keyword(std::string_view word) { return !sees("(", 1) && !sees("from", 1) && accept(word); }

  void refuse_other_statements() const {
    const bool names_next =
        sees("(") || sees("rec") || sees("continue") || sees("do") || sees("connect") || sees("disconnect");
    if (!names_next && (sees("calls", 1) || sees("protocol", 1))) {
      refuse_nesting();
    }
    if ((sees("par") || sees("interruptible")) && (sees("{", 1) || sees(Token::Kind::Word, 1)) && !sees("from", 1)) {
      unsupported(fmt::format("`{}` blocks", peek().text),
                  "write the cases out with `choice`, or use separate sessions");
    }
    if (sees("wrap") && sees(Token::Kind::Word, 1) && !sees("from", 1)) {
      unsupported("`wrap` statements", "leave it out: channels have no transport to secure");
    }
  }

  void read_pair(Statement& read, Sort sort, std::string_view between) {
    read.sort = sort;
    read.roles = {name("a role")};
    expect(between);
    read.roles.push_back(name("a role"));
  }

  void read_transfer(Statement& read) {
    if (!sees(Token::Kind::Word) && !sees("(")) {
      unexpected("a statement or `}`");
    }
    read.messages = {message()};
    if (accept("connect")) {
      return read_pair(read, Sort::Connect, "to");
    }
    expect("from");
    read_pair(read, Sort::Message, "to");
    while (accept(",")) {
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
    if (accept_keyword("choice")) {
      expect("at");
      read.sort = Sort::Choice;
      read.roles = {name("a role")};
      do {
        read.blocks.push_back(block());
      } while (accept_keyword("or"));
      return read;
    }
    if (accept_keyword("rec")) {
      read.sort = Sort::Rec;
      read.name = name("a loop's name");
      refuse_refinement("[");
      refuse_refinement("@");
      read.blocks.push_back(block());
      return read;
    }
    if (accept_keyword("continue")) {
      read.sort = Sort::Continue;
      read.name = name("a loop's name");
      refuse_refinement("[");
    } else if (accept_keyword("do")) {
      read_call(read);
    } else if (accept_keyword("connect")) {
      read.messages = {{{"", read.place}, std::vector<Field>()}};
      read_pair(read, Sort::Connect, "to");
    } else if (accept_keyword("disconnect")) {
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
};

}  // namespace

Module parse(const std::shared_ptr<const Source>& source) { return Parser(source).module(); }

}  // namespace chanwatch::protocol::syntax
