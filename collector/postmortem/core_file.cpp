#include "collector/postmortem/core_file.hpp"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "collector/arch/registers.hpp"

namespace chanwatch {
namespace {

constexpr std::uint64_t max_segments = 1 << 22;
constexpr std::uint64_t max_note_bytes = 1 << 28;  // Go's limit of 10,000 threads takes less than half of this.
constexpr const char* name_the_core = "name a file that the kernel or gdb's gcore wrote";

void check_format(const std::string& name, bytes::Span start) {
  const std::string_view text = bytes::text(start);
  if (text.starts_with("\x28\xb5\x2f\xfd") || text.starts_with("\x1f\x8b") || text.starts_with("\x04\x22\x4d\x18") ||
      text.starts_with("\xfd\x37zXZ")) {
    throw Error(name + " is compressed", "decompress it first, or extract it with `coredumpctl dump -o FILE`");
  }
  const auto header = bytes::load<Elf64_Ehdr>(start);
  if (!header || !text.starts_with(ELFMAG)) throw Error(name + " is not a core file", name_the_core);
  if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64) {
    throw Error(name + " is from another architecture, and chanwatch supports only amd64",
                "give a core file of a linux/amd64 process");
  }
  if (header->e_type == ET_EXEC || header->e_type == ET_DYN) {
    throw Error(name + " is an executable, not a core file", "give the dump to --core and the executable to --exe");
  }
  if (header->e_type != ET_CORE) throw Error(name + " is not a core file", name_the_core);
}

std::uint64_t padded(std::uint64_t size) { return (size + 3) / 4 * 4; }

}  // namespace

CoreFile::CoreFile(const std::filesystem::path& path) : name_(path.string()) {
  open(path);
  read_segments();
  if (needed_size_ > size_) {
    defect_ = fmt::format("the core file is truncated: it has {} of at least {} bytes", size_, needed_size_);
  } else if (threads_.empty() || !entry_point_) {
    throw damaged("it does not describe a Linux process");
  } else if (!std::ranges::all_of(threads_, has_vector_registers)) {
    defect_ = "the core file lacks the vector registers of a thread";
  }
}

void CoreFile::open(const std::filesystem::path& path) {
  file_ = open_to_read(path, name_, "check the path");
  struct stat status{};
  if (::fstat(file_.get(), &status) != 0) throw system_error("cannot read " + name_);
  if (!S_ISREG(status.st_mode)) throw Error(name_ + " is not a regular file", name_the_core);
  if (status.st_size == 0) throw Error(name_ + " is empty", "dump it again after `ulimit -c unlimited`");
  size_ = status.st_size;
}

void CoreFile::read_segments() {
  const std::vector<std::uint8_t> start = bytes_at(0, sizeof(Elf64_Ehdr));
  check_format(name_, start);
  const auto header = *bytes::load<Elf64_Ehdr>(start);
  if (header.e_phentsize != sizeof(Elf64_Phdr)) throw damaged("its program headers have the wrong size");
  std::uint64_t count = header.e_phnum;
  if (count == PN_XNUM) {
    if (!has_bytes(header.e_shoff, sizeof(Elf64_Shdr))) return;
    count = bytes::load<Elf64_Shdr>(bytes_at(header.e_shoff, sizeof(Elf64_Shdr))).value_or(Elf64_Shdr{}).sh_info;
  }
  // gcore writes a section table last. It is not read, but a file that lacks it has been cut.
  if (header.e_shoff != 0) has_bytes(header.e_shoff, std::uint64_t{header.e_shnum} * header.e_shentsize);
  if (count > max_segments) throw damaged("it has too many segments");
  if (!has_bytes(header.e_phoff, count * sizeof(Elf64_Phdr))) return;

  const std::vector<std::uint8_t> table = bytes_at(header.e_phoff, count * sizeof(Elf64_Phdr));
  std::uint64_t note_bytes = 0;
  for (std::size_t at = 0; const auto entry = bytes::load<Elf64_Phdr>(table, at); at += sizeof(Elf64_Phdr)) {
    if ((entry->p_type != PT_LOAD && entry->p_type != PT_NOTE) || entry->p_filesz == 0) continue;
    const Segment segment{Address(entry->p_vaddr), entry->p_offset, entry->p_filesz};
    const bool whole = has_bytes(segment.offset, segment.size);
    if (entry->p_type == PT_LOAD) {
      if (segment.address + segment.size < segment.address) throw damaged("a segment lies outside the address space");
      segments_.push_back(segment);
    } else if (whole) {
      note_bytes += segment.size;
      if (note_bytes > max_note_bytes) throw damaged("its notes are too long");
      read_notes(segment);
    }
  }
  std::ranges::sort(segments_, {}, &Segment::address);
  const auto overlap = [](const Segment& low, const Segment& high) { return low.address + low.size > high.address; };
  if (std::ranges::adjacent_find(segments_, overlap) != segments_.end()) throw damaged("its segments overlap");
}

void CoreFile::read_notes(const Segment& notes) {
  const std::vector<std::uint8_t> all = bytes_at(notes.offset, notes.size);
  if (all.size() != notes.size) throw damaged("its notes cannot be read");
  for (bytes::Span rest = all; const auto note = bytes::load<Elf64_Nhdr>(rest);) {
    const std::uint64_t content_at = sizeof *note + padded(note->n_namesz);
    if (content_at + note->n_descsz > rest.size()) throw damaged("a note runs past the end of its segment");
    read_note(bytes::c_string(bytes::slice(rest, sizeof *note, note->n_namesz), 0), note->n_type,
              bytes::slice(rest, content_at, note->n_descsz));
    rest = bytes::slice(rest, content_at + padded(note->n_descsz));
  }
}

void CoreFile::read_note(std::string_view owner, std::uint32_t type, bytes::Span content) {
  if (owner != "CORE" && owner != "LINUX") return;
  if (!read_register_note(threads_, type, content)) throw damaged("a thread's registers are cut short");
  if (type == NT_AUXV) {
    for (std::size_t at = 0; const auto entry = bytes::load<Elf64_auxv_t>(content, at); at += sizeof(Elf64_auxv_t)) {
      if (entry->a_type == AT_ENTRY) entry_point_ = Address(entry->a_un.a_val);
    }
  }
}

bool CoreFile::has_bytes(std::uint64_t offset, std::uint64_t size) {
  if (offset > INT64_MAX || size > INT64_MAX - offset) throw damaged("a part of it lies beyond any file's end");
  needed_size_ = std::max(needed_size_, offset + size);
  return offset + size <= size_;
}

std::vector<std::uint8_t> CoreFile::bytes_at(std::uint64_t offset, std::uint64_t size) const {
  std::vector<std::uint8_t> data(size);
  data.resize(std::max<ssize_t>(TEMP_FAILURE_RETRY(::pread(file_.get(), data.data(), size, offset)), 0));
  return data;
}

std::vector<CoreFile::Segment>::const_iterator CoreFile::first_ending_after(Address address) const {
  return std::ranges::partition_point(segments_, [&](const Segment& one) { return one.address + one.size <= address; });
}

std::size_t CoreFile::read_some(Address from, std::span<std::byte> to) const {
  const auto segment = first_ending_after(from);
  if (segment == segments_.end() || segment->address > from) return 0;
  const std::uint64_t skipped = from - segment->address;
  const std::size_t size = std::min(to.size(), segment->size - skipped);
  return std::max<ssize_t>(TEMP_FAILURE_RETRY(::pread(file_.get(), to.data(), size, segment->offset + skipped)), 0);
}

std::uint64_t CoreFile::gap_at(Address from) const {
  const auto segment = first_ending_after(from);
  if (segment == segments_.end()) return UINT64_MAX;
  return segment->address > from ? segment->address - from : 0;
}

Error CoreFile::damaged(const std::string& detail) const {
  return Error(name_ + " is damaged: " + detail, "copy or dump it again");
}

}  // namespace chanwatch
