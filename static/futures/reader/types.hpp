#pragma once

#include "static/futures/reader/scopes.hpp"

namespace chanwatch::futures::reader {

inline constexpr std::size_t most_leaves = 64;

// Reads types into a table that holds each once.
class TypeReader {
 public:
  TypeReader(Tokens& tokens, const Scopes& scopes, std::vector<Type>& types);

  TypeId type();
  std::pair<std::vector<Token>, TypeId> typed_names() { return {tokens_.names(), type()}; }

 private:
  TypeId struct_type();
  TypeId intern(Type type, const Token& at);

  Tokens& tokens_;
  const Scopes& scopes_;
  std::vector<Type>& types_;
};

}  // namespace chanwatch::futures::reader
