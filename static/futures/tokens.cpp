#include "static/futures/tokens.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/printable.hpp"

namespace chanwatch::futures {
namespace {

constexpr std::size_t context_bytes = 100;
constexpr std::size_t longest_token = 200;

constexpr auto keywords = std::to_array<std::string_view>(
    {"any",      "append",  "assert", "bool",   "break", "case",  "chan", "close",  "const",
     "continue", "default", "defer",  "either", "else",  "false", "for",  "future", "ghost",
     "go",       "if",      "int",    "len",    "make",  "nil",   "or",   "range",  "return",
     "select",   "string",  "struct", "switch", "true",  "type",  "var"});

constexpr auto pairs = std::to_array<std::string_view>(
    {":=", "<-", "<=", ">=", "==", "!=", "&&", "||", "++", "--", "+=", "-=", "*=", "/=", "%=", "<<"});

bool is_letter(char byte) { return absl::ascii_isalnum(byte) || byte == '_' || (byte & 0x80) != 0; }

std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string shown(std::string_view text) { return printable(absl::StrReplaceAll(std::string(text), {{"\t", " "}})); }

bool may_end_statement(const Token& token) {
  return token.kind != Token::Kind::Symbol || token.text == ")" || token.text == "]" || token.text == "}" ||
         token.text == "++" || token.text == "--";
}

}  // namespace

Tokens::Tokens(std::string path, std::string_view bytes)
    : path_(std::move(path)),
      text_(absl::StrReplaceAll(absl::StripPrefix({bytes.data(), bytes.size()}, "\xef\xbb\xbf"),
                                {{"\r\n", "\n"}, {"\r", "\n"}, {"\xc2\xa0", " "}})) {
  text_ += '\n';
  scan();
}

void Tokens::scan() {
  std::uint32_t line = 1;
  for (std::size_t at = 0; at < text_.size();) {
    const std::string_view rest = std::string_view(text_).substr(at);
    std::size_t length = 1;
    if (rest.starts_with("//")) {
      length = rest.find('\n');
    } else if (rest.starts_with("/*")) {
      if (rest.find("*/", 2) == std::string_view::npos) {
        refuse({.offset = at, .line = line}, "this comment is never closed");
      }
      length = rest.find("*/", 2) + 2;
    } else if (!absl::ascii_isspace(rest[0])) {
      length = tokens_.emplace_back(token_at(at, line)).text.size();
    }
    const auto breaks = std::ranges::count(rest.substr(0, length), '\n');
    if (breaks > 0 && !tokens_.empty() && may_end_statement(tokens_.back())) {
      tokens_.push_back({Token::Kind::Symbol, ";", at, line});
    }
    line += breaks;
    at += length;
  }
  tokens_.push_back(tokens_.empty() ? Token{}
                                    : Token{Token::Kind::End, "", tokens_.back().offset, tokens_.back().line});
}

Token Tokens::token_at(std::size_t offset, std::uint32_t line) const {
  const std::string_view rest = std::string_view(text_).substr(offset);
  Token token{Token::Kind::Symbol, "", offset, line};
  std::size_t length = std::ranges::count(pairs, rest.substr(0, 2)) != 0 ? 2 : 1;
  if (is_letter(rest[0])) {
    token.kind = absl::ascii_isdigit(rest[0]) ? Token::Kind::Number : Token::Kind::Word;
    length = std::ranges::find_if_not(rest, is_letter) - rest.begin();
  } else if (rest[0] == '"') {
    token.kind = Token::Kind::String;
    const auto ends = [](char byte) { return byte == '"' || byte == '\\' || !absl::ascii_isprint(byte); };
    length = std::ranges::find_if(rest.substr(1), ends) - rest.begin() + 1;
    if (rest[length - 1] != '"') {
      refuse({.offset = offset + length - 1, .line = line}, "a string is one line of ASCII, with no escapes");
    }
  } else if (length == 1 && std::string_view("+-*/%<>=!&()[]{},;:.").find(rest[0]) == std::string_view::npos) {
    refuse(token, "this character has no meaning in a future");
  }
  if (length > longest_token) {
    refuse(token, fmt::format("this is longer than {} bytes", longest_token));
  }
  token.text = rest.substr(0, length);
  return token;
}

const Token& Tokens::peek(std::size_t ahead) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }

const Token& Tokens::take() {
  const Token& token = peek();
  next_ = std::min(next_ + 1, tokens_.size() - 1);
  return token;
}

bool Tokens::accept(std::string_view text) {
  const bool found = at(text);
  next_ += found ? 1 : 0;
  return found;
}

void Tokens::expect(std::string_view text) {
  if (!accept(text)) {
    expected(text == ";" ? "the end of the line" : fmt::format("`{}`", text));
  }
}

const Token& Tokens::name() {
  if (peek().kind != Token::Kind::Word || std::ranges::count(keywords, peek().text) != 0) {
    expected("a name");
  }
  return take();
}

std::string Tokens::text_since(std::size_t mark) const {
  const std::size_t start = tokens_[mark].offset;
  const std::size_t length = tokens_[next_ - 1].offset + tokens_[next_ - 1].text.size() - start;
  std::string text = text_.substr(start, std::min(length, longest_token));
  absl::RemoveExtraAsciiWhitespace(&text);
  return text;
}

void Tokens::refuse(const Token& token, const std::string& cause, const std::string& remedy) const {
  const std::string_view before = std::string_view(text_).substr(0, token.offset);
  const std::string_view lead = before.substr(before.rfind('\n') + 1);
  const std::string left = shown(lead.substr(lead.size() - std::min(lead.size(), context_bytes)));
  const std::string_view right = std::string_view(text_).substr(token.offset, context_bytes);
  throw Error(fmt::format("{}:{}:{}: {}\n{:5} | {}{}\n      | {}^", path_, token.line, width_of(lead) + 1, cause,
                          token.line, left, shown(right.substr(0, right.find('\n'))), std::string(width_of(left), ' ')),
              remedy.empty() ? "docs/futures.md has the notation" : remedy);
}

void Tokens::expected(std::string_view what) const {
  const Token& token = peek();
  refuse(token, fmt::format("expected {}, but found {}", what,
                            token.kind == Token::Kind::End                    ? "the end of the file"
                            : token.text == ";" && text_[token.offset] != ';' ? "the end of the line"
                                                                              : fmt::format("`{}`", token.text)));
}

}  // namespace chanwatch::futures
