#pragma once

#include <capnp/common.h>

// Cap'n Proto 0.9 relies on reversed comparisons that C++20 has since ruled out (P2468), so clang, and with it
// clang-tidy, cannot read its other headers without these.
#if defined(__clang__) && CAPNP_VERSION < 10000
namespace kj {
inline bool operator==(const char* left, const StringPtr& right) { return right == StringPtr(left); }
inline bool operator!=(const char* left, const StringPtr& right) { return right != StringPtr(left); }
}  // namespace kj
#endif

#include <capnp/message.h>
#include <capnp/serialize-packed.h>
#include <capnp/serialize.h>

#include <string>
#include <vector>

// What the model file and the trace share.
namespace chanwatch {

template <typename Builder, typename Item, typename Write>
void write_each(Builder list, const std::vector<Item>& items, Write write) {
  for (unsigned index = 0; index < items.size(); ++index) {
    write(list[index], items[index]);
  }
}

template <typename Builder, typename Item>
void set_each(Builder list, const std::vector<Item>& items) {
  for (unsigned index = 0; index < items.size(); ++index) {
    list.set(index, items[index]);
  }
}

template <typename Reader, typename Read>
auto read_each(Reader list, Read read) {
  std::vector<decltype(read(list[0]))> items;
  items.reserve(list.size());
  for (const auto item : list) {
    items.push_back(read(item));
  }
  return items;
}

inline std::string read_text(capnp::Text::Reader text) { return {text.begin(), text.end()}; }

}  // namespace chanwatch
