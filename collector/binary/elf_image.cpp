#include "collector/binary/elf_image.hpp"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace chanwatch {
namespace {

constexpr std::size_t kMaxSegments = 64;
constexpr const char* kNameTheExecutable = "name the executable that `go build` wrote";
constexpr const char* kBuildForLinux = "build the program with GOOS=linux GOARCH=amd64";

std::string architecture(const Elf64_Ehdr& header) {
  const bool big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
  const unsigned machine = big_endian ? __builtin_bswap16(header.e_machine) : header.e_machine;
  switch (machine) {
    case EM_386:
      return "386";
    case EM_ARM:
      return "arm";
    case EM_AARCH64:
      return "arm64";
    case EM_RISCV:
      return "riscv";
    case EM_PPC64:
      return "ppc64";
    case EM_S390:
      return "s390x";
    case EM_MIPS:
      return "mips";
    default:
      return fmt::format("another architecture (ELF machine {})", machine);
  }
}

}  // namespace

ElfImage::MappedFile::~MappedFile() {
  if (!data.empty()) munmap(data.data(), data.size());
}

ElfImage::ElfImage(const std::filesystem::path& path, std::string name) : name_(std::move(name)) {
  map(path);
  check_format();
  relocate(read_program_headers());
}

void ElfImage::map(const std::filesystem::path& path) {
  file_.descriptor = open_to_read(path, name_, "check the path, or build the program first");
  struct stat status{};
  if (fstat(descriptor(), &status) != 0) throw system_error("cannot read " + name_);
  if (S_ISDIR(status.st_mode)) throw Error(name_ + " is a directory, not an executable", kNameTheExecutable);
  if (!S_ISREG(status.st_mode)) throw Error(name_ + " is not a regular file", kNameTheExecutable);
  if (status.st_size == 0) throw Error(name_ + " is empty", kNameTheExecutable);

  const auto size = static_cast<std::size_t>(status.st_size);
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor(), 0);
  if (data == MAP_FAILED) {
    throw system_error("cannot map " + name_,
                       errno == ENOMEM ? "free some memory" : "copy it to an ordinary file system");
  }
  file_.data = {static_cast<std::uint8_t*>(data), size};
}

void ElfImage::check_format() const {
  const std::string_view start = bytes::text(contents());
  if (start.starts_with("#!")) {
    throw Error(name_ + " is a script, not a Go executable",
                "name the Go program that the script starts, or attach to that program once it runs");
  }
  if (start.starts_with("MZ")) throw Error(name_ + " is a Windows executable", kBuildForLinux);
  if (start.starts_with("\xcf\xfa\xed\xfe")) throw Error(name_ + " is a macOS executable", kBuildForLinux);
  if (!start.starts_with(ELFMAG)) throw Error(name_ + " is not an ELF executable", kNameTheExecutable);

  const auto header = bytes::load<Elf64_Ehdr>(contents());
  if (!header) throw damaged("it ends inside its ELF header");
  if (header->e_machine != EM_X86_64 || header->e_ident[EI_CLASS] != ELFCLASS64) {
    throw Error(fmt::format("{} is built for {}, and chanwatch supports only amd64", name_, architecture(*header)),
                kBuildForLinux);
  }
  if (const unsigned abi = header->e_ident[EI_OSABI]; abi != ELFOSABI_SYSV && abi != ELFOSABI_GNU) {
    throw Error(name_ + " is built for another operating system than Linux", kBuildForLinux);
  }
  if (header->e_type != ET_EXEC && header->e_type != ET_DYN) {
    throw Error(name_ + (header->e_type == ET_CORE ? " is a core file" : " is an object file") + ", not an executable",
                kNameTheExecutable);
  }
}

// Returns the dynamic segment, if there is one.
bytes::Span ElfImage::read_program_headers() {
  const auto header = *bytes::load<Elf64_Ehdr>(contents());
  entry_point_ = header.e_entry;
  if (header.e_phentsize != sizeof(Elf64_Phdr)) throw damaged("its program headers have the wrong size");
  const bytes::Span table = bytes::slice(contents(), header.e_phoff);
  bytes::Span dynamic;
  for (std::size_t i = 0; i < header.e_phnum; ++i) {
    const auto entry = bytes::load<Elf64_Phdr>(table, i * sizeof(Elf64_Phdr));
    if (!entry) throw damaged("it ends inside its program headers");
    const bytes::Span data = bytes::slice(contents(), entry->p_offset, entry->p_filesz);
    if (entry->p_type == PT_DYNAMIC) dynamic = data;
    if (entry->p_type != PT_LOAD || entry->p_filesz == 0) continue;
    if (data.size() != entry->p_filesz) throw damaged("it is shorter than its program headers say");
    if (entry->p_vaddr + entry->p_filesz < entry->p_vaddr) throw damaged("a segment lies outside the address space");
    if (segments_.size() == kMaxSegments) throw damaged("it has too many segments");
    segments_.push_back({entry->p_vaddr, data, (entry->p_flags & PF_W) != 0});
  }
  if (segments_.empty()) throw damaged("it has nothing to load");
  return dynamic;
}

// Some linkers, such as lld, leave the pointers of a PIE zero in the file. Packed relocations are always in place.
void ElfImage::relocate(bytes::Span dynamic) {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
  for (std::size_t at = 0; const auto entry = bytes::load<Elf64_Dyn>(dynamic, at); at += sizeof(Elf64_Dyn)) {
    if (entry->d_tag == DT_NULL) break;
    if (entry->d_tag == DT_RELA) address = entry->d_un.d_ptr;
    if (entry->d_tag == DT_RELASZ) size = entry->d_un.d_val;
  }
  const bytes::Span table = bytes_at(address, size);
  for (std::size_t at = 0; const auto entry = bytes::load<Elf64_Rela>(table, at); at += sizeof(Elf64_Rela)) {
    if (ELF64_R_TYPE(entry->r_info) != R_X86_64_RELATIVE) continue;
    const bytes::Span slot = bytes_at(entry->r_offset, sizeof entry->r_addend);
    // Writing a value that is already there would copy the page for nothing.
    if (bytes::load<std::int64_t>(slot).value_or(entry->r_addend) == entry->r_addend) continue;
    std::memcpy(&file_.data[slot.data() - file_.data.data()], &entry->r_addend, sizeof entry->r_addend);
  }
}

bytes::Span ElfImage::bytes_at(std::uint64_t address, std::uint64_t size) const {
  for (const Segment& segment : segments_) {
    if (address - segment.address < segment.data.size()) {
      return bytes::slice(segment.data, address - segment.address, size);
    }
  }
  return {};
}

std::optional<std::uint64_t> ElfImage::file_offset(std::uint64_t address) const {
  const bytes::Span data = bytes_at(address, 1);
  if (data.empty()) return std::nullopt;
  return data.data() - file_.data.data();
}

Error ElfImage::damaged(const std::string& detail) const {
  return Error(name_ + " is damaged: " + detail, "build or copy it again, without a packer or an obfuscator");
}

}  // namespace chanwatch
