#include "static/ltl/program/atom_tokens.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include <charconv>

#include "base/error.hpp"

namespace chanwatch::data {
namespace {

constexpr std::size_t longest_atom = 4096;

const lex::Lexicon& atom_lexicon() {
  constexpr auto in_word = [](char byte) { return lex::is_go_letter(byte) || byte == '@'; };
  static const lex::Lexicon lexicon{.starts_word = lex::is_go_letter,
                                    .in_word = in_word,
                                    .in_number = in_word,
                                    .long_symbols = {"&&", "||", "==", "!=", "<=", ">=", "<<", ">>", "&^"},
                                    .quotes = "\"'`",
                                    .escaping_quotes = "\"'",
                                    .open_string = {"this literal is not well formed"},
                                    .deepest = 200,
                                    .too_deep = {"it is nested too deeply"}};
  return lexicon;
}

}  // namespace

void refuse_atom(std::string_view atom, std::size_t column, const std::string& complaint, const std::string& remedy) {
  throw Error(fmt::format("in the atom \"{}\", at column {}: {}", atom, column + 1, complaint), remedy);
}

AtomTokens::AtomTokens(const std::string& atom) : TokenCursor(atom, atom_lexicon()) {
  if (atom.size() > longest_atom) {
    throw Error(fmt::format("an atom has more than {} bytes", longest_atom));
  }
  scan_all();
}

std::string AtomTokens::content_of(const lex::Token& token) const {
  if (token.kind != lex::Token::Kind::String) {
    return std::string(token.text);
  }
  const std::string raw(token.text.substr(1, token.text.size() - 2));
  std::string content = raw;
  if (token.text[0] != '`' && !absl::CUnescape(raw, &content)) {
    refuse_at(token, lexicon().open_string.cause);
  }
  if (token.text[0] == '\'' && content.size() != 1) {
    refuse_at(token, "a character must be one byte", "write a string in backquotes, or a number");
  }
  return content;
}

std::uint64_t AtomTokens::integer_of(const lex::Token& token) const {
  std::string digits = content_of(token);
  if (token.kind == lex::Token::Kind::String) {
    return static_cast<std::uint8_t>(digits[0]);
  }
  std::erase(digits, '_');
  const char form = digits.size() > 1 && digits[0] == '0' ? absl::ascii_tolower(digits[1]) : 'd';
  const int base = form == 'd' ? 10 : form == 'x' ? 16 : form == 'b' ? 2 : 8;
  const char* end = digits.data() + digits.size();
  std::uint64_t value = 0;
  const auto read =
      std::from_chars(digits.data() + (form == 'x' || form == 'b' || form == 'o' ? 2 : 0), end, value, base);
  if (read.ec != std::errc() || read.ptr != end) {
    refuse_at(token, fmt::format("{} is not an integer of 64 bits", token.text));
  }
  return value;
}

// A bad literal is refused before anything is parsed.
void AtomTokens::inspect(lex::Token& token) const {
  if (token.kind == lex::Token::Kind::Number) {
    integer_of(token);
  } else if (token.kind == lex::Token::Kind::String) {
    content_of(token);
  } else if (token.kind == lex::Token::Kind::End) {
    token.offset = whole_text().size();
  }
}

void AtomTokens::throw_error(const lex::Token& place, const std::string& cause, const std::string& remedy) const {
  refuse_atom(whole_text(), place.offset, cause, remedy);
}

void AtomTokens::throw_unexpected(std::string_view wanted) const {
  refuse("expected " + absl::StrReplaceAll(std::string(wanted), {{"`", ""}}));
}

}  // namespace chanwatch::data
