#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace chanwatch::ltl {

// The tokens of a file in HOA, with one in view.
class HoaScanner {
 public:
  enum class Kind : std::uint8_t { End, Header, Name, Alias, Number, String, Symbol };

  HoaScanner(std::string_view text, std::string path);

  bool sees(Kind kind) const { return kind_ == kind; }
  bool sees(std::string_view text) const { return token_ == text; }
  std::string_view token() const { return token_; }  // As written: with its colon, its @ or its quotes.
  std::size_t line() const { return line_; }
  std::string shown() const;  // The token, for a message.

  void advance();
  bool take(std::string_view text);
  void expect(std::string_view text);
  std::uint32_t number(std::string_view wanted);
  std::string string();

  [[noreturn]] void fail(std::size_t line, std::string_view cause, std::string remedy) const;
  [[noreturn]] void unexpected(std::string_view wanted) const;

 private:
  void skip(std::size_t bytes);
  void skip_space();
  std::size_t string_length() const;

  std::string_view rest_;  // From the token on.
  std::string path_;
  std::string_view token_;
  Kind kind_ = Kind::End;
  std::size_t line_ = 1;
};

}  // namespace chanwatch::ltl
