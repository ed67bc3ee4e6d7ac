#include "static/go/reader.hpp"

#include <absl/strings/escaping.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>
#include <deque>
#include <memory>
#include <stdexcept>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "static/go/linker.hpp"

namespace chanwatch {
namespace {

// The linker reads a row many times, which by default counts against a limit.
constexpr capnp::ReaderOptions unlimited_reads{.traversalLimitInWords = UINT64_MAX};

struct Unmap {
  std::size_t size = 0;
  void operator()(kj::byte* start) const { munmap(start, size); }
};
using MappedEntry = std::unique_ptr<kj::byte, Unmap>;

MappedEntry map_entry(const char* path) {
  const Descriptor file(open(path, O_RDONLY | O_CLOEXEC));
  const std::size_t size = lseek(file.get(), 0, SEEK_END);
  void* const start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  return {start == MAP_FAILED ? nullptr : static_cast<kj::byte*>(start), {size}};
}

Error unreadable_entry(const std::string& why) {
  return Error("cannot read what chanwatch-frontend wrote: " + why,
               "install chanwatch and chanwatch-frontend from the same build");
}

}  // namespace

std::optional<ir::Program> read_manifest(std::string_view manifest, std::string* records) try {
  auto aligned = kj::heapArray<capnp::word>(manifest.size() / sizeof(capnp::word));
  std::memcpy(aligned.asBytes().begin(), manifest.data(), aligned.asBytes().size());
  capnp::FlatArrayMessageReader message(aligned, unlimited_reads);
  const auto root = message.getRoot<exported::Manifest>();
  capnp::MallocMessageBuilder whole;
  if (records != nullptr) {
    whole.setRoot(root);
  }
  std::vector<MappedEntry> mapped;
  std::deque<capnp::FlatArrayMessageReader> readers;
  std::vector<exported::Entry::Reader> entries;
  for (const auto package : root.getPackages()) {
    capnp::Data::Reader bytes = package.getEntry();
    if (!package.hasEntry()) {
      const MappedEntry& file = mapped.emplace_back(map_entry(package.getFile().cStr()));
      if (file == nullptr) {
        return std::nullopt;
      }
      bytes = {file.get(), file.get_deleter().size};
      if (records != nullptr) {
        whole.getRoot<exported::Manifest>().getPackages()[entries.size()].setEntry(bytes);
      }
    }
    const auto words =
        kj::arrayPtr(reinterpret_cast<const capnp::word*>(bytes.begin()), bytes.size() / sizeof(capnp::word));
    entries.push_back(readers.emplace_back(words, unlimited_reads).getRoot<exported::Entry>());
  }
  if (records != nullptr) {
    const kj::Array<capnp::word> flat = capnp::messageToFlatArray(whole);
    *records = absl::Base64Escape({flat.asChars().begin(), flat.asChars().size()});
  }
  return linking::link(root, entries);
} catch (const kj::Exception& error) {
  throw unreadable_entry(error.getDescription().cStr());
} catch (const std::out_of_range& error) {
  throw unreadable_entry(error.what());
}

ir::Program read_records(std::string_view records) {
  std::string manifest;
  absl::Base64Unescape({records.data(), records.size()}, &manifest);
  return read_manifest(manifest).value();
}

}  // namespace chanwatch
