#include "collector/postmortem/core.hpp"

#include <elf.h>

#include <algorithm>

#include "collector/binary/elf_image.hpp"
#include "collector/postmortem/core_file.hpp"

namespace chanwatch {
namespace {

// The module data begins with the bounds of every table and section, which never change.
constexpr std::uint64_t constant_module_bytes = 320;
constexpr const char* lacks_variables =
    "the core file lacks the program's variables; /proc/PID/coredump_filter must include private memory";

// Only a read-only segment is sure to be as it is in the file. Any other that the dump leaves out is unknown.
// The loader maps whole pages, and a look reads whole pages, so a segment comes with the bytes around it.
bytes::Span constant_bytes(const GoBinary& binary, std::uint64_t address, std::uint64_t size) {
  const bytes::Span file = binary.image().contents();
  for (const ElfImage::Segment& segment : binary.image().segments()) {
    const std::uint64_t before = segment.address % system_page_size;
    const bytes::Span pages =
        bytes::slice(file, segment.data.data() - file.data() - before,
                     (before + segment.data.size() + system_page_size - 1) / system_page_size * system_page_size);
    if (const std::uint64_t offset = address - (segment.address - before); !segment.writable && offset < pages.size()) {
      return bytes::slice(pages, offset, size);
    }
  }
  return {};
}

// Dumps keep the first page of an executable, where its notes hold the build ids.
bool notes_differ(const CoreFile& file, const Core& core) {
  const ElfImage& image = core.binary().image();
  const auto header = *bytes::load<Elf64_Ehdr>(image.contents());
  for (std::size_t i = 0; i < header.e_phnum; ++i) {
    const auto entry = bytes::load<Elf64_Phdr>(image.contents(), header.e_phoff + i * sizeof(Elf64_Phdr));
    if (!entry || entry->p_type != PT_NOTE) continue;
    const bytes::Span expected = image.bytes_at(entry->p_vaddr, std::min(entry->p_filesz, system_page_size));
    std::vector<std::uint8_t> dumped(expected.size());
    dumped.resize(file.read_some(core.loaded(entry->p_vaddr), std::as_writable_bytes(std::span(dumped))));
    if (!std::ranges::equal(dumped, expected.first(dumped.size()))) return true;
  }
  return false;
}

// Nothing if the dump lacks the module data.
std::optional<bool> layout_differs(const Core& core) {
  const GoBinary& binary = core.binary();
  for (std::uint64_t at = binary.module_data(); at < binary.module_data() + constant_module_bytes; at += 8) {
    const std::uint64_t linked = binary.image().value_at(at);
    const auto loaded = core.read_word(core.loaded(at));
    if (!loaded) return std::nullopt;
    if (*loaded != linked && *loaded != linked + core.load_bias()) return true;
  }
  return false;
}

}  // namespace

Core::Core(const std::filesystem::path& core, const std::filesystem::path& executable)
    : file_(std::make_unique<const CoreFile>(core)),
      binary_(std::make_unique<const GoBinary>(executable)),
      threads_(file_->threads()),
      defect_(file_->defect()) {
  if (!file_->entry_point()) return;
  load_bias_ = file_->entry_point()->value() - binary_->entry_point().value();
  const std::optional<bool> differs = layout_differs(*this);
  // A whole dump that has the stacks has the variables too, so if they are not there, they are somewhere else.
  const auto has_stack = [&](const StoppedThread& thread) { return file_->gap_at(thread.sp) == 0; };
  const bool misplaced = defect_.empty() && std::ranges::any_of(threads_, has_stack);
  if (load_bias_ % system_page_size != 0 || notes_differ(*file_, *this) || differs.value_or(misplaced)) {
    throw Error(file_->name() + " is not a core file of " + binary_->name(),
                "give the very executable that was running, not another build of it");
  }
  if (!differs && defect_.empty()) defect_ = lacks_variables;
}

Core::~Core() = default;

bool Core::read(Address from, std::span<std::byte> to) const {
  // Without its notes, there is no telling whether this is the executable's core.
  if (!file_->entry_point() || from + to.size() < from) return false;
  while (!to.empty()) {
    std::size_t copied = 0;
    if (const std::uint64_t gap = file_->gap_at(from); gap == 0) {
      copied = file_->read_some(from, to);
    } else {
      const bytes::Span constant = constant_bytes(*binary_, link_time(from), std::min(gap, to.size()));
      std::ranges::copy(std::as_bytes(constant), to.begin());
      copied = constant.size();
    }
    if (copied == 0) return false;
    from += copied;
    to = to.subspan(copied);
  }
  return true;
}

std::size_t Core::read(std::span<const Transfer> transfers) const {
  std::size_t failures = 0;
  for (const Transfer& transfer : transfers) {
    if (read(transfer.from, transfer.to)) continue;
    std::ranges::fill(transfer.to, std::byte{0});
    ++failures;
  }
  return failures;
}

}  // namespace chanwatch
