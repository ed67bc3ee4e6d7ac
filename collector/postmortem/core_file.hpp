#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "collector/binary/bytes.hpp"
#include "collector/process/target.hpp"

namespace chanwatch {

// An ELF core file of a linux/amd64 process. It is read, not mapped, so a file that shrinks only fails the reads.
class CoreFile {
 public:
  explicit CoreFile(const std::filesystem::path& path);  // Throws Error unless it is such a file, or the start of one.

  const std::string& name() const { return name_; }
  const std::string& defect() const { return defect_; }
  const std::vector<StoppedThread>& threads() const { return threads_; }
  std::optional<Address> entry_point() const { return entry_point_; }  // As loaded. Missing only with a defect.

  // Copies from one segment, and returns how many bytes that gave.
  std::size_t read_some(Address from, std::span<std::byte> to) const;
  std::uint64_t gap_at(Address from) const;  // How far it is to the next byte that the dump has; 0 if it has this one.

 private:
  struct Segment {
    Address address;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  void open(const std::filesystem::path& path);
  void read_segments();
  void read_notes(const Segment& notes);
  void read_note(std::string_view owner, std::uint32_t type, bytes::Span content);
  bool has_bytes(std::uint64_t offset, std::uint64_t size);
  std::vector<std::uint8_t> bytes_at(std::uint64_t offset, std::uint64_t size) const;
  std::vector<Segment>::const_iterator first_ending_after(Address address) const;
  Error damaged(const std::string& detail) const;

  std::string name_;
  Descriptor file_;
  std::uint64_t size_ = 0;
  std::uint64_t needed_size_ = 0;
  std::vector<Segment> segments_;  // By address; none is empty.
  std::vector<StoppedThread> threads_;
  std::optional<Address> entry_point_;
  std::string defect_;
};

}  // namespace chanwatch
