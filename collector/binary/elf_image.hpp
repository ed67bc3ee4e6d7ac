#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "collector/binary/bytes.hpp"

namespace chanwatch {

// An x86-64 ELF executable as the loader sees it: by its program headers, at its link-time addresses.
class ElfImage {
 public:
  struct Segment {
    std::uint64_t address = 0;
    bytes::Span data;  // Without the zeroes that the loader adds.
    bool writable = false;
  };

  // Throws Error unless this is such an executable. Messages call it `name`.
  ElfImage(const std::filesystem::path& path, std::string name);

  const std::string& name() const { return name_; }
  int descriptor() const { return file_.descriptor.get(); }
  std::uint64_t entry_point() const { return entry_point_; }
  bytes::Span contents() const { return file_.data; }
  const std::vector<Segment>& segments() const { return segments_; }

  bytes::Span bytes_at(std::uint64_t address, std::uint64_t size = UINT64_MAX) const;
  std::optional<std::uint64_t> file_offset(std::uint64_t address) const;

  // Zero where the file has no bytes, as in the bss.
  template <typename T = std::uint64_t>
  T value_at(std::uint64_t address) const {
    return bytes::load<T>(bytes_at(address, sizeof(T))).value_or(T{});
  }

  Error damaged(const std::string& detail) const;

 private:
  // A private mapping: writing to it never changes the file.
  struct MappedFile {
    MappedFile() = default;
    MappedFile(const MappedFile&) = delete;
    MappedFile& operator=(const MappedFile&) = delete;
    ~MappedFile();

    Descriptor descriptor;
    std::span<std::uint8_t> data;
  };

  void map(const std::filesystem::path& path);
  void check_format() const;
  bytes::Span read_program_headers();
  void relocate(bytes::Span dynamic);

  std::string name_;
  MappedFile file_;
  std::uint64_t entry_point_ = 0;
  std::vector<Segment> segments_;
};

}  // namespace chanwatch
