#include "base/scanner.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <stdexcept>

#include "base/source_text.hpp"

namespace chanwatch::lex {

bool is_ascii_letter(char byte) { return absl::ascii_isalnum(byte) || byte == '_'; }
bool is_go_letter(char byte) { return is_ascii_letter(byte) || (byte & 0x80) != 0; }

std::string unescaped(std::string_view quoted) {
  std::string text;
  for (std::size_t at = 1; at + 1 < quoted.size(); ++at) {
    at += quoted[at] == '\\' ? 1 : 0;
    text += quoted[at];
  }
  return text;
}

Scanner::Nesting Scanner::nest_at(const Token& place) {
  if (depth_ == lexicon_.deepest) {
    refuse_at(place, lexicon_.too_deep.cause, lexicon_.too_deep.remedy);
  }
  return Nesting(depth_);
}

void Scanner::refuse_at(const Token& place, const std::string& cause, const std::string& remedy) const {
  throw_error(place, cause, remedy);
  throw std::logic_error("a grammar did not throw its error: " + cause);
}

void Scanner::skip(std::size_t bytes) {
  line_ += std::ranges::count(text_.substr(offset_, bytes), '\n');
  offset_ += bytes;
}

bool Scanner::skip_gap() {
  const auto comment =
      std::ranges::find_if(lexicon_.comments, [&](auto& each) { return rest().starts_with(each.opening); });
  const bool is_space = !rest().empty() && lexicon_.spaces.find(rest()[0]) != std::string_view::npos;
  const std::size_t length = comment != lexicon_.comments.end() ? comment_length(*comment) : is_space ? 1 : 0;
  skip(length);
  return length > 0;
}

std::size_t Scanner::comment_length(const Lexicon::Comment& comment) const {
  const std::string_view text = rest();
  if (comment.closing.empty()) {
    return std::min(text.find('\n'), text.size());
  }
  std::size_t length = comment.opening.size();
  for (std::size_t open = 1; open > 0;) {
    const std::string_view after = text.substr(length);
    const auto inner =
        std::ranges::find_if(lexicon_.comments, [&](auto& each) { return after.starts_with(each.opening); });
    if (after.empty()) {
      refuse_at(position(), lexicon_.open_comment.cause, lexicon_.open_comment.remedy);
    } else if (after.starts_with(comment.closing)) {
      --open;
      length += comment.closing.size();
    } else if (comment.nests && inner != lexicon_.comments.end() && inner->opening.starts_with(comment.opening)) {
      open += &*inner == &comment ? 1 : 0;  // A longer spelling, such as Scribble's (*), neither opens nor closes.
      length += inner->opening.size();
    } else {
      ++length;
    }
  }
  return length;
}

std::size_t Scanner::string_length() const {
  const std::string_view text = rest();
  const bool has_escapes = lexicon_.escaping_quotes.find(text[0]) != std::string_view::npos;
  std::size_t end = 1;
  while (end < text.size() && text[end] != text[0] &&
         (lexicon_.in_string == nullptr || lexicon_.in_string(text[end]))) {
    end += has_escapes && text[end] == '\\' ? 2 : 1;
  }
  if (end >= text.size() || text[end] != text[0]) {
    refuse_at({.offset = offset_ + (lexicon_.blames_end_of_string ? end : 0), .line = line_},
              lexicon_.open_string.cause, lexicon_.open_string.remedy);
  }
  return end + 1;
}

Token Scanner::token_ahead() const {
  const std::string_view text = rest();
  const auto token = [&](Token::Kind kind, std::size_t length) {
    return Token{kind, text.substr(0, length), offset_, line_};
  };
  const auto run_of = [&](Lexicon::Test test) { return std::ranges::find_if_not(text.substr(1), test) - text.begin(); };
  if (text.empty()) {
    return position();
  }
  if (lexicon_.quotes.find(text[0]) != std::string_view::npos) {
    return token(Token::Kind::String, string_length());
  }
  if (lexicon_.in_number != nullptr && absl::ascii_isdigit(text[0])) {
    return token(Token::Kind::Number, run_of(lexicon_.in_number));
  }
  if (lexicon_.starts_word(text[0])) {
    return token(Token::Kind::Word, run_of(lexicon_.in_word));
  }
  for (const std::string_view symbol : lexicon_.long_symbols) {
    if (text.starts_with(symbol)) {
      return token(Token::Kind::Symbol, symbol.size());
    }
  }
  return token(Token::Kind::Symbol,
               absl::ascii_isascii(text[0]) ? 1 : run_of([](char byte) { return !starts_character(byte); }));
}

// False if the End has been scanned already.
bool TokenCursor::scan() {
  if (!tokens_.empty() && tokens_.back().kind == Token::Kind::End) {
    return false;
  }
  const Token after_last = position();
  const bool may_end =
      lexicon().ends_statement != nullptr && !tokens_.empty() && lexicon().ends_statement(tokens_.back());
  for (Token gap = position(); skip_gap(); gap = position()) {
    if (may_end && position().line != gap.line) {
      tokens_.push_back({Token::Kind::Symbol, ";", gap.offset, gap.line});
      return true;
    }
  }
  Token token = rest().empty() ? after_last : token_ahead();
  inspect(token);
  skip(token.text.size());
  tokens_.push_back(token);
  return true;
}

void TokenCursor::scan_ahead(std::size_t count) {
  while (tokens_.size() < count && scan()) {
  }
}

void TokenCursor::scan_all() {
  keeps_all_ = true;
  scan_ahead(SIZE_MAX);
}

Token TokenCursor::take() {
  taken_ = peek();
  if (taken_.kind != Token::Kind::End && keeps_all_) {
    ++next_;
  } else if (taken_.kind != Token::Kind::End) {
    scan();
    tokens_.erase(tokens_.begin());
  }
  return taken_;
}

bool TokenCursor::accept(std::string_view text) {
  const bool found = sees(text);
  if (found) {
    take();
  }
  return found;
}

void TokenCursor::expect(std::string_view text) {
  if (!accept(text)) {
    unexpected(fmt::format("`{}`", text));
  }
}

void TokenCursor::refuse(const std::string& cause, const std::string& remedy) const {
  refuse_at(peek(), cause, remedy);
}

void TokenCursor::unexpected(std::string_view wanted) const {
  throw_unexpected(wanted);
  refuse(fmt::format("expected {}", wanted));
}

}  // namespace chanwatch::lex
