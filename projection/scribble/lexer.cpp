#include "projection/scribble/lexer.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>

namespace chanwatch::protocol {
namespace {

bool is_of_word(char letter) { return absl::ascii_isalnum(letter) || letter == '_' || letter == '\''; }

}  // namespace

void Lexer::skip_nested_comment() {
  const Place start{source_, at_};
  std::size_t depth = 0;
  do {
    if (at_ == text_.size()) {
      throw IllFormed(start, "this comment has no end");
    }
    at_ += depth > 0 && sees("(*)") ? 2 : 0;  // It neither opens nor closes.
    const bool opens = sees("(*");
    const bool closes = sees("*)");
    depth = depth + (opens ? 1 : 0) - (closes ? 1 : 0);
    at_ += opens || closes ? 2 : 1;
  } while (depth > 0);
}

bool Lexer::skip_comment() {
  if (sees("//") || sees("(*)")) {
    at_ = std::min(text_.find('\n', at_), text_.size());
  } else if (sees("/*")) {
    const std::size_t end = text_.find("*/", at_ + 2);
    if (end == std::string_view::npos) {
      throw IllFormed({source_, at_}, "this comment has no end");
    }
    at_ = end + 2;
  } else if (sees("(*")) {
    skip_nested_comment();
  } else {
    return false;
  }
  return true;
}

Token Lexer::next() {
  do {
    at_ = std::min(text_.find_first_not_of(" \t\n\f", at_), text_.size());
  } while (skip_comment());
  const std::size_t start = at_;
  if (at_ == text_.size()) {
    const std::size_t last = text_.find_last_not_of(" \t\n\f");
    return {.offset = last + 1};
  }
  Token::Sort sort = Token::Sort::Symbol;
  if (is_of_word(text_[at_])) {
    sort = Token::Sort::Word;
    at_ = std::find_if_not(text_.begin() + at_, text_.end(), is_of_word) - text_.begin();
  } else if (sees("\"")) {
    sort = Token::Sort::String;
    at_ = text_.find_first_of("\"\n", at_ + 1);
    if (at_ == std::string_view::npos || text_[at_] != '"') {
      throw IllFormed({source_, start}, "this string has no end");
    }
    ++at_;
  } else if (!absl::ascii_isgraph(text_[at_++])) {
    throw IllFormed({source_, start}, "only a comment or a string may have this character");
  }
  return {sort, text_.substr(start, at_ - start), start};
}

}  // namespace chanwatch::protocol
