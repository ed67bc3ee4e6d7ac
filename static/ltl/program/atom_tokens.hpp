#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace chanwatch::data {

struct Token {
  enum class Kind : std::uint8_t { Name, Number, Text, Symbol, End };

  Kind kind = Kind::End;
  std::string text;  // Of a string, its content.
  std::uint64_t number = 0;
  std::size_t column = 0;
};

// Splits a Go expression. A name may end in @LINE. The last token is the end. Throws Error.
std::vector<Token> tokens_of(const std::string& atom);

[[noreturn]] void refuse_atom(const std::string& atom, std::size_t column, const std::string& complaint,
                              const std::string& remedy = {});

}  // namespace chanwatch::data
