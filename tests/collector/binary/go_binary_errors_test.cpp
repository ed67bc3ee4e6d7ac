#include <elf.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <cstring>
#include <random>

#include "base/error.hpp"
#include "collector/binary/go_binary.hpp"
#include "collector/binary/module_data.hpp"
#include "tests/collector/go_build.hpp"

namespace chanwatch {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

const std::filesystem::path& sample_path() {
  static const auto path = test::build_go(test::testdata("binary_sample"), {.flags = {"-ldflags=-s -w"}});
  return path;
}

std::filesystem::path file_of(const std::string& contents) {
  auto path = test::scratch_path("file");
  test::write_file(path, contents);
  return path;
}

// The cause and the remedy.
std::string refusal(const std::filesystem::path& path) {
  try {
    const GoBinary binary(path);
  } catch (const Error& error) {
    EXPECT_THAT(error.what(), HasSubstr(path.string()));
    EXPECT_NE(error.remedy(), "");
    return std::string(error.what()) + "; " + error.remedy();
  }
  return "accepted";
}

template <typename T>
void patch(std::string& contents, std::size_t offset, T value) {
  std::memcpy(&contents.at(offset), &value, sizeof value);
}

template <typename T>
std::filesystem::path sample_with(std::size_t offset, T value) {
  std::string contents = test::read_file(sample_path());
  patch(contents, offset, value);
  return file_of(contents);
}

std::size_t offset_of(const GoBinary& binary, bytes::Span table) {
  return table.data() - binary.image().contents().data();
}

TEST(GoBinaryErrors, SaysWhatElseAFileIs) {
  EXPECT_THAT(refusal(test::scratch_path("absent")), HasSubstr("No such file"));
  EXPECT_THAT(refusal(test::testdata("binary_sample")), HasSubstr("is a directory"));
  EXPECT_THAT(refusal(file_of("")), HasSubstr("is empty"));
  EXPECT_THAT(refusal(file_of("package main\n")), HasSubstr("not an ELF executable"));
  EXPECT_THAT(refusal(file_of("#!/bin/sh\nexec ./service\n")), HasSubstr("is a script"));
  EXPECT_THAT(refusal(file_of("MZ")), HasSubstr("Windows"));
  EXPECT_THAT(refusal("/proc/self/exe"), HasSubstr("not a Go program"));

  const auto fifo = test::scratch_path("fifo");
  ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
  EXPECT_THAT(refusal(fifo), HasSubstr("not a regular file"));
}

TEST(GoBinaryErrors, NamesAnotherArchitecture) {
  EXPECT_THAT(refusal(sample_with<Elf64_Half>(offsetof(Elf64_Ehdr, e_machine), EM_AARCH64)),
              AllOf(HasSubstr("built for arm64"), HasSubstr("GOARCH=amd64")));
  EXPECT_THAT(refusal(sample_with<char>(EI_OSABI, ELFOSABI_FREEBSD)), HasSubstr("another operating system"));
}

TEST(GoBinaryErrors, NamesAnUnsupportedRelease) {
  const std::string contents = test::read_file(sample_path());
  const std::size_t minor = contents.find("go1.", contents.find("\xff Go buildinf:")) + 4;
  EXPECT_THAT(refusal(sample_with(minor, std::array{'2', '0'})),
              AllOf(HasSubstr("go1.20"), HasSubstr("too old"), HasSubstr("Go 1.21 to")));
  EXPECT_THAT(refusal(sample_with(minor, std::array{'9', '9'})),
              AllOf(HasSubstr("go1.99"), HasSubstr("too new"), HasSubstr("upgrade chanwatch")));
}

TEST(GoBinaryErrors, RefusesDamagedTables) {
  const GoBinary binary(sample_path());
  const std::size_t module = *binary.file_offset(binary.module_data());
  EXPECT_THAT(refusal(file_of(test::read_file(sample_path()).substr(0, module))), HasSubstr("shorter than"));
  EXPECT_THAT(refusal(sample_with<std::uint64_t>(module, 0)), HasSubstr("is missing"));
  EXPECT_THAT(refusal(sample_with<std::uint64_t>(module + 16, 1ULL << 40)), HasSubstr("outside the file"));
  EXPECT_THAT(refusal(sample_with<std::uint32_t>(offset_of(binary, binary.module().function_table) + 84, ~0U)),
              HasSubstr("inconsistent"));
}

TEST(GoBinary, NeedsNoSectionHeaders) {
  std::string contents = test::read_file(sample_path());
  patch<Elf64_Off>(contents, offsetof(Elf64_Ehdr, e_shoff), ~0ULL);
  patch<Elf64_Half>(contents, offsetof(Elf64_Ehdr, e_shnum), 0);
  EXPECT_EQ(GoBinary(file_of(contents)).functions().size(), GoBinary(sample_path()).functions().size());
}

TEST(GoBinary, AppliesRelocationsThatTheLinkerLeftZero) {
  const auto path = test::build_go(test::testdata("binary_sample"), {.flags = {"-buildmode=pie"}});
  const GoBinary intact(path);
  std::string contents = test::read_file(path);
  patch<std::uint64_t>(contents, *intact.file_offset(intact.module_data()), 0);
  const auto zeroed = file_of(contents);
  EXPECT_EQ(GoBinary(zeroed).module_data(), intact.module_data());
  EXPECT_TRUE(test::read_file(zeroed) == contents);
}

TEST(GoBinary, KeepsItsInvariantsUnderRandomDamage) {
  const GoBinary intact(sample_path());
  const ModuleData& module = intact.module();
  const std::vector<bytes::Span> targets{intact.image().contents().first(512),
                                         intact.bytes_at(module.address, 328),
                                         intact.bytes_at(module.types.begin, module.types.size()),
                                         intact.bytes_at(module.funcdata, 1 << 16),
                                         module.function_records,
                                         module.pc_values,
                                         module.units};
  const std::string original = test::read_file(sample_path());
  const auto path = test::scratch_path("damaged");
  std::mt19937_64 random(1);
  int accepted = 0;
  for (std::size_t round = 0; round < 140; ++round) {
    const bytes::Span target = targets[round % targets.size()];
    std::string contents = original;
    for (std::size_t i = 0; i <= std::min(target.size() / 200, round * round / 8); ++i) {
      patch<std::uint8_t>(contents, offset_of(intact, target) + random() % target.size(), random());
    }
    test::write_file(path, contents);
    try {
      const GoBinary binary(path);
      ++accepted;
      for (const CompiledFunction& function : binary.functions()) {
        ASSERT_LE(function.entry, function.end);
        const auto frames = binary.frames_at(function.entry + (function.end - function.entry) / 2);
        ASSERT_TRUE(frames.empty() || frames.back().function == function.name);
      }
      if (const StructLayout* g = binary.runtime_struct("runtime.g")) {
        for (const auto& [name, field] : g->fields) ASSERT_LE(field.offset + field.size, g->size) << name;
      }
    } catch (const Error& error) {
      EXPECT_NE(error.remedy(), "");
    }
  }
  EXPECT_GT(accepted, 50);
}

}  // namespace
}  // namespace chanwatch
