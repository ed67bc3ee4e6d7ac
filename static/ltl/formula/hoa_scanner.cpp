#include "static/ltl/formula/hoa_scanner.hpp"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "base/printable.hpp"

namespace chanwatch::ltl {
namespace {

bool in_name(char letter) { return absl::ascii_isalnum(letter) || letter == '_' || letter == '-' || letter == '.'; }
bool continues_character(char byte) { return (byte & 0xc0) == 0x80; }

}  // namespace

HoaScanner::HoaScanner(std::string_view text, std::string path)
    : rest_(text.substr(text.starts_with("\ufeff") ? 3 : 0)), path_(std::move(path)) {
  advance();
}

void HoaScanner::skip(std::size_t bytes) {
  line_ += std::ranges::count(rest_.substr(0, bytes), '\n');
  rest_.remove_prefix(bytes);
}

void HoaScanner::skip_space() {
  std::size_t open_comments = 0;
  std::size_t opened_on = 0;
  while (!rest_.empty()) {
    if (rest_.starts_with("/*")) {
      opened_on = open_comments == 0 ? line_ : opened_on;
      ++open_comments;
      skip(2);
    } else if (open_comments > 0 && rest_.starts_with("*/")) {
      --open_comments;
      skip(2);
    } else if (open_comments > 0 || absl::ascii_isspace(rest_.front())) {
      skip(1);
    } else {
      return;
    }
  }
  if (open_comments > 0) {
    fail(opened_on, "this comment is never closed", "end it, and each comment inside it, with */");
  }
}

std::size_t HoaScanner::string_length() const {
  for (std::size_t end = 1; end < rest_.size(); end += rest_[end] == '\\' ? 2 : 1) {
    if (rest_[end] == '"') {
      return end + 1;
    }
  }
  fail(line_, "this quote is never closed", "end the string with a double quote");
}

void HoaScanner::advance() {
  skip(token_.size());
  const std::size_t last_line = line_;
  skip_space();
  const auto run_of = [&](auto test) -> std::size_t {
    return std::find_if_not(rest_.begin() + 1, rest_.end(), test) - rest_.begin();
  };
  const auto found = [&](Kind kind, std::size_t length) {
    kind_ = kind;
    token_ = rest_.substr(0, length);
  };
  if (rest_.empty()) {
    line_ = last_line;
    found(Kind::End, 0);
  } else if (rest_.front() == '"') {
    found(Kind::String, string_length());
  } else if (absl::ascii_isdigit(rest_.front())) {
    found(Kind::Number, run_of(absl::ascii_isdigit));
  } else if (rest_.front() == '@') {
    found(Kind::Alias, run_of(in_name));
  } else if (absl::ascii_isalpha(rest_.front()) || rest_.front() == '_') {
    const std::size_t length = run_of(in_name);
    const bool is_header = rest_.substr(length).starts_with(':');
    found(is_header ? Kind::Header : Kind::Name, length + (is_header ? 1 : 0));
  } else {
    found(Kind::Symbol, run_of(continues_character));
    for (const std::string_view divider : {"--BODY--", "--END--", "--ABORT--"}) {
      token_ = rest_.starts_with(divider) ? divider : token_;
    }
  }
  if (sees("--ABORT--")) {
    fail(line_, "the tool that wrote this automaton gave it up, with --ABORT--", "write it again");
  }
}

bool HoaScanner::take(std::string_view text) {
  if (!sees(text)) {
    return false;
  }
  advance();
  return true;
}

void HoaScanner::expect(std::string_view text) {
  if (!take(text)) {
    unexpected(fmt::format("`{}`", text));
  }
}

std::uint32_t HoaScanner::number(std::string_view wanted) {
  if (!sees(Kind::Number)) {
    unexpected(wanted);
  }
  std::uint32_t value = 0;
  if (std::from_chars(token_.data(), token_.data() + token_.size(), value).ec != std::errc()) {
    fail(line_, fmt::format("the number {} is too large", shown()), "correct it");
  }
  advance();
  return value;
}

std::string HoaScanner::string() {
  std::string text;
  for (std::size_t at = 1; at + 1 < token_.size(); ++at) {
    at += token_[at] == '\\' ? 1 : 0;
    text += token_[at];
  }
  advance();
  return text;
}

std::string HoaScanner::shown() const {
  constexpr std::size_t longest = 40;
  return fmt::format("`{}{}`", printable(token_.substr(0, longest)), token_.size() > longest ? "..." : "");
}

void HoaScanner::fail(std::size_t line, std::string_view cause, std::string remedy) const {
  throw Error(fmt::format("{}:{}: {}", path_, line, cause), std::move(remedy));
}

void HoaScanner::unexpected(std::string_view wanted) const {
  if (sees(Kind::End)) {
    fail(line_, fmt::format("expected {}, but the file ends", wanted), "check that the file is whole");
  }
  fail(line_, fmt::format("expected {}, but found {}", wanted, shown()), "write the automaton in HOA, version 1");
}

}  // namespace chanwatch::ltl
