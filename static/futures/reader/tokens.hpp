#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "base/scanner.hpp"

// Reads a file of futures. It parses, checks types and emits nodes, all in one descent.
namespace chanwatch::futures::reader {

using lex::Token;

// What refuses the text throws an Error that shows the line, with a caret.
class Tokens final : public lex::TokenCursor {
 public:
  static std::string text_of(std::string_view bytes);  // What the constructor takes.
  Tokens(std::string path, std::string_view text);

  Token name();                // A word that is not a keyword.
  std::vector<Token> names();  // With commas between them.
  std::string text_since(std::size_t first) const;

  // After an item of a list, whose last may do without the separator.
  void end_item(std::string_view separator, std::string_view closing);

  template <typename... Parts>
  void require(bool condition, const Token& place, fmt::format_string<Parts...> cause, Parts&&... parts) const {
    if (!condition) {
      refuse_at(place, fmt::format(cause, std::forward<Parts>(parts)...));
    }
  }

 private:
  void inspect(Token& token) const override;
  void throw_error(const Token& place, const std::string& cause, const std::string& remedy) const override;
  void throw_unexpected(std::string_view wanted) const override;

  std::string path_;
};

}  // namespace chanwatch::futures::reader
