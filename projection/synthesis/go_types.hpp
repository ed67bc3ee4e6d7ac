#pragma once

#include "projection/scribble/protocol.hpp"
#include "projection/synthesis/go_names.hpp"

namespace chanwatch::protocol {

// The Go types of a protocol's payloads, and the imports and declarations that they need.
class GoTypes {
 public:
  // Takes from `top`, the package's scope, the names that the types use. Throws Error.
  GoTypes(const Protocol& protocol, GoScope& top);

  const std::string& text_of(std::uint32_t type) const { return texts_.at(type); }
  std::string imports() const;  // The lines of an import block.
  const std::string& declarations() const { return declarations_; }

 private:
  std::string declared_text(const syntax::Declaration& declared, GoScope& top);

  std::map<std::uint32_t, std::string> texts_;
  std::map<std::string, std::string> packages_{{"sync", "sync"}, {"sync/atomic", "atomic"}};  // Names, by path.
  std::string declarations_;
};

}  // namespace chanwatch::protocol
