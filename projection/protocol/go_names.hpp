#pragma once

#include <set>

#include "projection/protocol/protocol.hpp"

namespace chanwatch::protocol {

// Gives out Go identifiers, each once.
class GoScope {
 public:
  GoScope(std::initializer_list<std::string> reserved = {}) : taken_(reserved) {}

  std::string exported(std::string_view words);    // "price_list" is PriceList.
  std::string unexported(std::string_view words);  // And here priceList.

 private:
  std::string unique(const std::string& wanted);

  std::set<std::string> taken_;
};

std::string camel_case(std::string_view words);
bool is_go_package_name(const std::string& name);
std::string go_package_for(std::string_view protocol_name);

struct GoType {
  std::string text;
  std::string import_path;  // May be empty.
};

std::optional<GoType> go_type_of(const Type& type);  // Nothing if it has no counterpart. Throws Error.

}  // namespace chanwatch::protocol
