#pragma once

#include <cstdint>
#include <string>

#include "base/scanner.hpp"

namespace chanwatch::data {

// The tokens of a Go expression. A name may end in @LINE. Throws Error.
class AtomTokens : public lex::TokenCursor {
 public:
  explicit AtomTokens(const std::string& atom);

  std::string content_of(const lex::Token& token) const;    // Its text, or what its quotes hold.
  std::uint64_t integer_of(const lex::Token& token) const;  // Of a number or a character.

 private:
  void inspect(lex::Token& token) const final;
  void throw_error(const lex::Token& place, const std::string& cause, const std::string& remedy) const final;
  void throw_unexpected(std::string_view wanted) const final;
};

[[noreturn]] void refuse_atom(std::string_view atom, std::size_t column, const std::string& complaint,
                              const std::string& remedy = {});

}  // namespace chanwatch::data
