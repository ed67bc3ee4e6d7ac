#pragma once

#include <map>
#include <set>
#include <string>

namespace chanwatch::protocol {

// Gives out Go identifiers, each once.
class GoScope {
 public:
  GoScope(std::initializer_list<std::string> reserved = {}) : taken_(reserved) {}

  void reserve(const std::string& name) { taken_.insert(name); }
  std::string exported(std::string_view words);    // "price_list" is PriceList.
  std::string unexported(std::string_view words);  // And here priceList.

 private:
  std::string unique(const std::string& wanted);

  std::set<std::string> taken_;
  std::map<std::string, std::size_t> clashes_;
};

bool has_only(std::string_view text, std::string_view signs);  // Besides those of a name.
std::string camel_case(std::string_view words);
bool is_go_package_name(const std::string& name);
std::string go_package_for(std::string_view protocol_name);

}  // namespace chanwatch::protocol
