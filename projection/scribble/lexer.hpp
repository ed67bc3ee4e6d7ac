#pragma once

#include "projection/scribble/place.hpp"

namespace chanwatch::protocol {

struct Token {
  enum class Sort : std::uint8_t { Word, String, Symbol, End };

  Sort sort = Sort::End;
  std::string_view text;  // Into the source. A string has its quotes.
  std::size_t offset = 0;
};

// Skips the comments of both dialects. Throws IllFormed.
class Lexer {
 public:
  explicit Lexer(std::shared_ptr<const Source> source) : source_(std::move(source)), text_(source_->text) {}

  Token next();

 private:
  bool skip_comment();
  void skip_nested_comment();
  bool sees(std::string_view text) const { return text_.substr(at_).starts_with(text); }

  std::shared_ptr<const Source> source_;
  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace chanwatch::protocol
