#include "collector/binary/go_binary.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>

#include "collector/arch/x86.hpp"
#include "tests/collector/go_build.hpp"

namespace chanwatch {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::Pair;

std::filesystem::path build_sample(const test::GoBuild& build = {}) {
  return test::build_go(test::testdata("binary_sample"), build);
}

const CompiledFunction& named(const GoBinary& binary, std::string_view name) {
  const CompiledFunction* function = binary.function_named(name);
  if (function == nullptr) throw std::runtime_error("no function " + std::string(name));
  return *function;
}

// The call in `function` to `callee`.
Pc call_site(const GoBinary& binary, std::string_view function, std::string_view callee) {
  for (const X86Instruction& instruction : disassemble(binary, named(binary, function))) {
    if (instruction.branch_target() == named(binary, callee).entry) return instruction.address;
  }
  return {};
}

void expect_frames_as_the_runtime_prints(const GoBinary& binary, const std::filesystem::path& path) {
  const CompiledFunction* main = binary.function_named("main.main");
  ASSERT_NE(main, nullptr);
  std::istringstream printed(test::run_command({path.string()}));
  int count = 0;
  for (std::string text; std::getline(printed, text); ++count) {
    const auto offset = std::stoll(text);
    const auto frames = binary.frames_at(main->entry + offset);
    ASSERT_FALSE(frames.empty()) << text;
    std::ostringstream read;
    read << offset << ' ' << frames[0].function << ' ' << frames[0].file << ' ' << frames[0].line;
    EXPECT_EQ(read.str(), text);
  }
  EXPECT_EQ(count, 7);
}

void expect_frame_sizes_as_the_code_makes(const GoBinary& binary) {
  const CompiledFunction& function = named(binary, "runtime.chansend1");
  std::uint32_t pushed = 0;
  for (const X86Instruction& instruction : disassemble(binary, function)) {
    EXPECT_EQ(binary.frame_size(function, instruction.address), pushed);
    if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CALL) break;
    if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_PUSH) pushed += 8;
    if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_SUB) pushed += instruction.operands[1].imm.value.u;
  }
  EXPECT_GT(pushed, 8U);
  EXPECT_EQ(binary.frame_size(function, function.end), std::nullopt);
}

void expect_runtime_structs(const GoBinary& binary) {
  const int minor = binary.build().go_minor;
  for (const char* name : {"runtime.g", "runtime.m", "runtime.sudog", "runtime.hchan", "runtime.moduledata"}) {
    ASSERT_NE(binary.runtime_struct(name), nullptr) << name;
  }
  const auto goid = binary.runtime_struct("runtime.g")->fields.at("goid");
  EXPECT_EQ(goid.offset, minor == 23 || minor == 24 ? 160U : 152U);
  EXPECT_EQ(goid.size, 8U);
  EXPECT_EQ(binary.runtime_struct("runtime.hchan")->fields.at("recvq").offset, minor < 23 ? 56U : 64U);
  EXPECT_EQ(binary.runtime_struct("runtime.absent"), nullptr);
}

void expect_readable(const test::GoBuild& build) {
  SCOPED_TRACE(build.go + " " + ::testing::PrintToString(build.flags));
  const auto path = build_sample(build);
  const GoBinary binary(path);
  EXPECT_THAT(test::run_command({build.go, "version", path.string()}),
              ::testing::HasSubstr(": " + binary.build().go_version + "\n"));
  EXPECT_EQ(binary.build().main_package, "example.com/sample");
  expect_frames_as_the_runtime_prints(binary, path);
  expect_frame_sizes_as_the_code_makes(binary);
  expect_runtime_structs(binary);

  const CompiledFunction& goexit = named(binary, "runtime.goexit");
  EXPECT_TRUE(goexit.top_frame && goexit.assembly);
  EXPECT_TRUE(named(binary, "runtime.mcall").writes_sp);
  EXPECT_TRUE(named(binary, "main.(*relay).forward").wrapper);
  EXPECT_FALSE(named(binary, "runtime.newproc").wrapper);  // It also has an ABI wrapper.

  const CompiledFunction* lookup = binary.function_named("runtime.findmoduledatap");  // Unless it is inlined.
  const auto code = disassemble(binary, lookup != nullptr ? *lookup : named(binary, "runtime.findfunc"));
  const auto names_module = [&](const X86Instruction& i) { return i.data_target() == binary.module_data(); };
  EXPECT_TRUE(std::ranges::any_of(code, names_module));
}

TEST(GoBinary, ReadsEveryRelease) {
  for (const std::string& go : test::go_toolchains()) expect_readable({.go = go});
}

TEST(GoBinary, ReadsStrippedPieWithTrimmedPaths) {
  for (const std::string& go : test::go_toolchains()) {
    expect_readable({.go = go, .flags = {"-buildmode=pie", "-trimpath", "-ldflags=-s -w"}});
  }
}

TEST(GoBinary, ReadsExternallyLinkedCgo) {
  for (const std::string& go : test::go_toolchains()) {
    expect_readable({.go = go, .flags = {"-ldflags=-s -linkmode=external"}, .env = {"CGO_ENABLED=1"}});
  }
  expect_readable({.flags = {"-buildmode=pie"}, .env = {"CGO_ENABLED=1"}});
}

TEST(GoBinary, ReadsRaceAndUnoptimisedBuilds) {
  expect_readable({.flags = {"-race"}, .env = {"CGO_ENABLED=1"}});
  expect_readable({.flags = {"-gcflags=all=-N -l"}});
}

TEST(GoBinary, GivesInlinedFramesInnermostFirst) {
  const auto frame = [](std::string_view function, std::uint32_t line, bool wrapper) {
    return AllOf(Field(&SourceFrame::function, function), Field(&SourceFrame::function_line, line),
                 Field(&SourceFrame::wrapper, wrapper));
  };
  for (const std::string& go : test::go_toolchains()) {
    const GoBinary binary(build_sample({.go = go}));
    EXPECT_THAT(binary.frames_at(call_site(binary, "main.(*relay).forward", "main.report")),
                ElementsAre(frame("main.inner", 19, false), frame("main.middle", 17, false),
                            frame("main.relay.forward", 11, false), frame("main.(*relay).forward", 1, true)));
    EXPECT_THAT(binary.frames_at(Pc()), ::testing::IsEmpty());
    EXPECT_EQ(binary.function_at(Pc(binary.module_data())), nullptr);
  }
}

TEST(GoBinary, ReadsBuildSettings) {
  const GoBinary binary(build_sample({.flags = {"-tags=one,two", R"(-ldflags=-X "main.note=a b")"}}));
  EXPECT_THAT(binary.build().settings, Contains(Pair("-tags", "one,two")));
  EXPECT_THAT(binary.build().settings, Contains(Pair("-ldflags", R"(-X "main.note=a b")")));
  EXPECT_THAT(binary.build().settings, Contains(Pair("CGO_ENABLED", "0")));
}

TEST(GoBinary, OutlivesItsFile) {
  const auto path = build_sample();
  const GoBinary binary(path, "the service");
  std::filesystem::remove(path);
  EXPECT_EQ(binary.name(), "the service");
  std::array<std::uint8_t, 16> code{};
  ASSERT_EQ(pread(binary.descriptor(), code.data(), code.size(), *binary.file_offset(binary.entry_point().value())),
            16);
  EXPECT_TRUE(std::ranges::equal(code, binary.bytes_at(binary.entry_point().value(), code.size())));
  EXPECT_EQ(binary.file_offset(0), std::nullopt);
}

TEST(Disassemble, CoversEachCompiledFunctionUpToItsPadding) {
  const GoBinary binary(build_sample());
  for (const CompiledFunction& function : binary.functions()) {
    if (function.assembly || binary.frames_at(function.entry).empty()) continue;
    const auto code = disassemble(binary, function);
    ASSERT_FALSE(code.empty()) << function.name;
    EXPECT_NE(code.back().decoded.mnemonic, ZYDIS_MNEMONIC_INT3) << function.name;
    const auto rest = binary.bytes_at(code.back().next().value(), function.end - code.back().next());
    EXPECT_EQ(std::ranges::count(rest, 0xcc), std::ssize(rest)) << function.name;
  }
}

}  // namespace
}  // namespace chanwatch
