#include "static/ltl/program/atom_tokens.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/error.hpp"

namespace chanwatch::data {
namespace {

constexpr std::size_t longest_atom = 4096;

bool is_in_word(char letter) { return absl::ascii_isalnum(letter) || letter == '_' || (letter & 0x80) != 0; }

std::optional<std::uint64_t> parse_number(std::string digits) {
  std::erase(digits, '_');
  const char mark = digits.size() > 1 && digits[0] == '0' ? absl::ascii_tolower(digits[1]) : 'd';
  const int base = mark == 'd' ? 10 : mark == 'x' ? 16 : mark == 'b' ? 2 : 8;
  const char* end = digits.data() + digits.size();
  std::uint64_t value = 0;
  const auto read =
      std::from_chars(digits.data() + (mark == 'x' || mark == 'b' || mark == 'o' ? 2 : 0), end, value, base);
  return read.ec == std::errc() && read.ptr == end ? std::optional(value) : std::nullopt;
}

// Returns where the literal ends.
std::size_t read_quoted(const std::string& atom, Token& token) {
  const char quote = atom[token.column];
  std::size_t end = token.column + 1;
  while (end < atom.size() && atom[end] != quote) {
    end += atom[end] == '\\' && quote != '`' ? 2 : 1;
  }
  const std::string raw = token.text = atom.substr(token.column + 1, end - token.column - 1);
  if (end >= atom.size() || (quote != '`' && !absl::CUnescape(raw, &token.text))) {
    refuse_atom(atom, token.column, "this literal is not well formed");
  }
  if (quote == '\'' && token.text.size() != 1) {
    refuse_atom(atom, token.column, "a character must be one byte", "write a string in backquotes, or a number");
  }
  token.kind = quote == '\'' ? Token::Kind::Number : Token::Kind::Text;
  token.number = static_cast<std::uint8_t>(token.text[0]);
  return end + 1;
}

}  // namespace

void refuse_atom(const std::string& atom, std::size_t column, const std::string& complaint, const std::string& remedy) {
  throw Error(fmt::format("in the atom \"{}\", at column {}: {}", atom, column + 1, complaint), remedy);
}

std::vector<Token> tokens_of(const std::string& atom) {
  static constexpr std::array<std::string_view, 9> pairs{"&&", "||", "==", "!=", "<=", ">=", "<<", ">>", "&^"};
  if (atom.size() > longest_atom) {
    throw Error(fmt::format("an atom has more than {} bytes", longest_atom));
  }
  std::vector<Token> tokens;
  for (std::size_t at = 0; at < atom.size();) {
    if (absl::ascii_isspace(atom[at])) {
      ++at;
      continue;
    }
    Token& token = tokens.emplace_back(Token{Token::Kind::Symbol, {}, 0, at});
    if (atom[at] == '"' || atom[at] == '`' || atom[at] == '\'') {
      at = read_quoted(atom, token);
      continue;
    }
    std::size_t end = at + (std::ranges::count(pairs, atom.substr(at, 2)) != 0 ? 2 : 1);
    while (is_in_word(atom[at]) && end < atom.size() && (is_in_word(atom[end]) || atom[end] == '@')) {
      ++end;
    }
    token.text = atom.substr(at, end - at);
    if (absl::ascii_isdigit(atom[at])) {
      const std::optional<std::uint64_t> number = parse_number(token.text);
      if (!number) {
        refuse_atom(atom, at, token.text + " is not an integer of 64 bits");
      }
      token.kind = Token::Kind::Number;
      token.number = *number;
    } else if (is_in_word(atom[at])) {
      token.kind = Token::Kind::Name;
    }
    at = end;
  }
  tokens.push_back({Token::Kind::End, {}, 0, atom.size()});
  return tokens;
}

}  // namespace chanwatch::data
