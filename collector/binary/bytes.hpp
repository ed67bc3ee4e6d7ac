#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

// Reads of untrusted bytes that cannot go out of bounds.
namespace chanwatch::bytes {

using Span = std::span<const std::uint8_t>;

// Shorter than `size`, or empty, where `data` ends.
inline Span slice(Span data, std::uint64_t offset, std::uint64_t size = UINT64_MAX) {
  if (offset >= data.size()) return {};
  return data.subspan(offset, std::min<std::uint64_t>(size, data.size() - offset));
}

template <typename T>
std::optional<T> load(Span data, std::uint64_t offset = 0) {
  if (offset > data.size() || data.size() - offset < sizeof(T)) return std::nullopt;
  T value;
  std::memcpy(&value, data.data() + offset, sizeof(T));
  return value;
}

inline std::string_view text(Span data) { return {reinterpret_cast<const char*>(data.data()), data.size()}; }

// Empty if it has no terminator within a megabyte.
inline std::string_view c_string(Span data, std::uint64_t offset) {
  const std::string_view rest = text(slice(data, offset, 1 << 20));
  const std::size_t end = rest.find('\0');
  return end == std::string_view::npos ? std::string_view{} : rest.substr(0, end);
}

// Takes an LEB128 number off the front of `data`.
inline std::optional<std::uint64_t> take_varint(Span& data) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && !data.empty(); shift += 7) {
    const std::uint8_t byte = data.front();
    data = data.subspan(1);
    value |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

// Takes a string that its length precedes off the front of `data`.
inline std::optional<std::string_view> take_string(Span& data) {
  const auto size = take_varint(data);
  if (!size || *size > data.size()) return std::nullopt;
  const std::string_view value = text(data.first(*size));
  data = data.subspan(*size);
  return value;
}

}  // namespace chanwatch::bytes
