#pragma once

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>
#include <string>
#include <utility>

#include "base/strong_types.hpp"
#include "collector/recording/schema.hpp"

// Numbers of one kind, side by side. Most are small or repeat, so they compress far better than structs do.
namespace chanwatch::record {

class ColumnWriter {
 public:
  void add(std::uint64_t value) { protozero::add_varint_to_buffer(&bytes_, value); }
  void add_change(std::uint64_t value) { add_change(value, last_); }
  void add_change(std::uint64_t value, std::uint64_t& last) {
    add(protozero::encode_zigzag64(static_cast<std::int64_t>(value - std::exchange(last, value))));
  }

  template <typename Tag>
  void add_change(StrongNumber<Tag> number) {
    add_change(number.value());
  }
  capnp::Data::Reader data() const { return kj::arrayPtr(bytes_.data(), bytes_.size()).asBytes(); }

 private:
  std::string bytes_;
  std::uint64_t last_ = 0;
};

class ColumnReader {
 public:
  explicit ColumnReader(capnp::Data::Reader data) : at_(data.asChars().begin()), end_(data.asChars().end()) {}

  std::size_t most_left() const { return end_ - at_; }

  std::uint64_t next() {
    try {
      return protozero::decode_varint(&at_, end_);
    } catch (const protozero::exception&) {
      throw Malformed("a column of numbers is too short");
    }
  }
  std::uint64_t next_below(std::uint64_t limit) { return below(next(), limit); }
  std::uint64_t next_change() { return next_change(last_); }
  std::uint64_t next_change(std::uint64_t& last) {
    return last += static_cast<std::uint64_t>(protozero::decode_zigzag64(next()));
  }

  static std::uint64_t below(std::uint64_t value, std::uint64_t limit) {
    require(value < limit, "an index is out of range");
    return value;
  }

 private:
  const char* at_;
  const char* end_;
  std::uint64_t last_ = 0;
};

}  // namespace chanwatch::record
