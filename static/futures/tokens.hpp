#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace chanwatch::futures {

struct Token {
  enum class Kind : std::uint8_t { Word, Number, String, Symbol, End };

  Kind kind = Kind::End;
  std::string text;  // A line's end is ";" where Go would make it one.
  std::size_t offset = 0;
  std::uint32_t line = 1;
};

// A cursor over the tokens of a file. What refuses the text throws an Error that shows the line, with a caret.
class Tokens {
 public:
  Tokens(std::string path, std::string_view bytes);

  const Token& peek(std::size_t ahead = 0) const;
  const Token& take();
  bool at(std::string_view text) const { return peek().text == text; }
  bool accept(std::string_view text);
  void expect(std::string_view text);
  const Token& name();  // A word that is not a keyword.

  std::size_t mark() const { return next_; }
  void seek(std::size_t mark) { next_ = mark; }
  std::string text_since(std::size_t mark) const;

  [[noreturn]] void refuse(const Token& token, const std::string& cause, const std::string& remedy = {}) const;
  [[noreturn]] void expected(std::string_view what) const;

 private:
  void scan();
  Token token_at(std::size_t offset, std::uint32_t line) const;

  std::string path_;
  std::string text_;
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
};

}  // namespace chanwatch::futures
