#include "static/futures/reader/tokens.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/source_text.hpp"

namespace chanwatch::futures::reader {
namespace {

constexpr std::size_t longest_token = 200;

constexpr auto keywords = std::to_array<std::string_view>(
    {"any",      "append",  "assert", "bool",   "break", "case",  "chan", "close",  "const",
     "continue", "default", "defer",  "either", "else",  "false", "for",  "future", "ghost",
     "go",       "if",      "int",    "len",    "make",  "nil",   "or",   "range",  "return",
     "select",   "string",  "struct", "switch", "true",  "type",  "var"});

bool may_end_statement(const Token& token) {
  return token.kind != Token::Kind::Symbol || token.text == ")" || token.text == "]" || token.text == "}" ||
         token.text == "++" || token.text == "--";
}

const lex::Lexicon& futures_lexicon() {
  constexpr std::size_t deepest = 100;
  static const lex::Lexicon lexicon{
      .comments = {{"//"}, {"/*", "*/"}},
      .open_comment = {"this comment is never closed"},
      .starts_word = lex::is_go_letter,
      .in_word = lex::is_go_letter,
      .in_number = lex::is_go_letter,
      .long_symbols = {":=", "<-", "<=", ">=", "==", "!=", "&&", "||", "++", "--", "+=", "-=", "*=", "/=", "%=", "<<"},
      .in_string = [](char byte) { return byte != '\\' && absl::ascii_isprint(byte); },
      .open_string = {"a string is one line of ASCII, with no escapes"},
      .blames_end_of_string = true,
      .ends_statement = may_end_statement,
      .deepest = deepest,
      .too_deep = {fmt::format("this is nested more than {} deep", deepest)}};
  return lexicon;
}

}  // namespace

std::string Tokens::text_of(std::string_view bytes) {
  return absl::StrReplaceAll(lex::normalised(bytes), {{"\xc2\xa0", " "}}) + '\n';
}

Tokens::Tokens(std::string path, std::string_view text) : TokenCursor(text, futures_lexicon()), path_(std::move(path)) {
  scan_all();
}

void Tokens::inspect(Token& token) const {
  if (token.kind == Token::Kind::End && !scanned().empty()) {
    token = {.offset = scanned().back().offset, .line = scanned().back().line};
  }
  const bool is_mark = token.kind == Token::Kind::Symbol && token.text.size() == 1;
  require(!is_mark || token.text.find_first_of("+-*/%<>=!&()[]{},;:.") == 0, token,
          "this character has no meaning in a future");
  require(token.text.size() <= longest_token, token, "this is longer than {} bytes", longest_token);
}

Token Tokens::name() {
  if (!sees(Token::Kind::Word) || std::ranges::count(keywords, peek().text) != 0) {
    unexpected("a name");
  }
  return take();
}

std::vector<Token> Tokens::names() {
  std::vector<Token> all{name()};
  while (accept(",")) {
    all.push_back(name());
  }
  return all;
}

void Tokens::end_item(std::string_view separator, std::string_view closing) {
  if (!sees(closing)) {
    expect(separator);
  }
}

std::string Tokens::text_since(std::size_t first) const {
  const std::size_t start = scanned()[first].offset;
  const Token& last = scanned()[mark() - 1];
  std::string text(whole_text().substr(start, std::min(last.offset + last.text.size() - start, longest_token)));
  absl::RemoveExtraAsciiWhitespace(&text);
  return text;
}

void Tokens::throw_error(const Token& place, const std::string& cause, const std::string& remedy) const {
  throw Error(fmt::format("{}:{}:{}: {}\n{}", path_, place.line, lex::column_of(whole_text(), place.offset), cause,
                          lex::line_with_caret(whole_text(), place.offset, place.line)),
              remedy.empty() ? "docs/reference/futures.md has the notation" : remedy);
}

void Tokens::throw_unexpected(std::string_view wanted) const {
  refuse(fmt::format("expected {}, but found {}", wanted == "`;`" ? "the end of the line" : wanted,
                     sees(Token::Kind::End)                            ? "the end of the file"
                     : sees(";") && whole_text()[peek().offset] != ';' ? "the end of the line"
                                                                       : fmt::format("`{}`", peek().text)));
}

}  // namespace chanwatch::futures::reader
