#include "collector/postmortem/core.hpp"

#include <elf.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <bit>
#include <numbers>
#include <random>

#include "base/error.hpp"
#include "collector/binary/elf_image.hpp"
#include "tests/collector/live_target.hpp"

namespace chanwatch::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

const Variant stripped_pie{"core_pie", {.flags = {"-buildmode=pie", "-ldflags=-s -w"}}};

fs::path gcore(const LiveTarget& target) {
  fs::path core = scratch_path("core");
  run_command({"gdb", "-nx", "-batch", "-readnever", "-iex", "set debuginfod enabled off", "-iex", "set auto-load off",
               "-p", std::to_string(target.child.pid()), "-ex", "gcore " + core.string()});
  return core;
}

// Where the kernel writes the core of the scene "leak-crash".
fs::path kernel_dump(LiveTarget& target) {
  const fs::path folder = target.facts_path() + ".cores";
  fs::create_directory(folder);
  target.child.release();
  const int status = target.child.wait();
  if (!WCOREDUMP(status) || fs::is_empty(folder)) throw std::runtime_error("the kernel dumped no core");
  return fs::directory_iterator(folder)->path();
}

void expect_leak(const LiveTarget& target, const Core& core) {
  const Snapshot snapshot = look_at_core(core, Depth::Heap);
  ASSERT_TRUE(snapshot.consistent) << snapshot.defect;
  const auto leaked = std::ranges::find(snapshot.goroutines, GoroutineId(target.fact("leaked")), &Goroutine::id);
  ASSERT_NE(leaked, snapshot.goroutines.end());
  EXPECT_EQ(leaked->wait, Wait::Send);
  EXPECT_EQ(leaked->objects.at(0).address, Address(target.fact("never")));
  EXPECT_FALSE(snapshot.reach.empty()) << snapshot.reach_defect;
  EXPECT_TRUE(snapshot.stacks.at(leaked->stack).complete);
  EXPECT_EQ(core.load_bias(), target.process.load_bias());

  // Neither kind of dump has the code.
  const Pc code = core.binary().function_named("main.main")->entry;
  std::array<std::uint8_t, 16> read{};
  ASSERT_TRUE(core.read(core.loaded(code), std::as_writable_bytes(std::span(read))));
  EXPECT_TRUE(std::ranges::equal(read, core.binary().bytes_at(code.value(), read.size())));
  EXPECT_FALSE(core.read_word(Address()));

  // Go 1.27 keeps function values in the last page of the constants.
  for (const ElfImage::Segment& segment : core.binary().image().segments()) {
    const Address last_word = core.loaded(segment.address + segment.data.size() - 1).rounded_down(4096) + 4088;
    EXPECT_TRUE(core.read_word(last_word)) << std::hex << last_word;
  }
}

void expect_no_proof(const fs::path& core, const std::string& reason) {
  const Snapshot snapshot = look_at_core(Core(core, live_target_program()));
  EXPECT_FALSE(snapshot.consistent);
  EXPECT_THAT(snapshot.defect, HasSubstr(reason));
}

void expect_no_proof_when_cut(const fs::path& core) {
  const std::uintmax_t size = fs::file_size(core);
  for (const std::uintmax_t kept : {size - 1, size - 8192, size / 2, std::uintmax_t{8192}, std::uintmax_t{100}}) {
    fs::resize_file(core, kept);
    expect_no_proof(core, "truncated");
  }
}

class KernelCore : public testing::Test {
 protected:
  void SetUp() override {
    const std::string pattern = read_file("/proc/sys/kernel/core_pattern");
    // A runner may have lowered the hard limit, which root can raise again.
    const rlimit unlimited{0, RLIM_INFINITY};
    require({{.ok = pattern.size() > 1 && pattern.find_first_of("|@/") == std::string::npos,
              .detail = "kernel.core_pattern is " + pattern,
              .remedy = "make it name a file in the working directory"},
             {.ok = ::setrlimit(RLIMIT_CORE, &unlimited) == 0,
              .detail = "the hard limit on the size of a core cannot be lifted",
              .remedy = "run the tests as root"}});
  }
};

TEST_F(KernelCore, ShowsTheLeakOfACrashedProgram) {
  for (const Variant& variant : {Variant{}, stripped_pie}) {
    LiveTarget target("leak-crash", variant);
    expect_leak(target, Core(kernel_dump(target), live_target_program(variant)));
  }
}

TEST_F(KernelCore, ProvesNothingWhenTruncated) {
  LiveTarget target("leak-crash");
  expect_no_proof_when_cut(kernel_dump(target));
}

TEST_F(KernelCore, ProvesNothingWithoutPrivateMemory) {
  LiveTarget target("leak-crash");
  write_file("/proc/" + std::to_string(target.child.pid()) + "/coredump_filter", "0x10");
  expect_no_proof(kernel_dump(target), "coredump_filter");
}

// gdb is the target's sibling, which takes more rights than being its parent.
class Gcore : public testing::Test {
 protected:
  void SetUp() override {
    require(check_host());
    const bool installed = !run_command({"sh", "-c", "command -v gdb || true"}).empty();
    require({{.ok = installed, .detail = "gdb is missing", .remedy = "install it"}});
  }
};

TEST_F(Gcore, ShowsTheLeakAndRegistersOfARunningProgram) {
  for (const Variant& variant : {Variant{}, stripped_pie}) {
    LiveTarget target("leak-linger", variant);
    target.run_until("ready");
    // A dump may find the spinning goroutine preempted.
    EXPECT_TRUE(eventually([&] {
      const Core core(gcore(target), live_target_program(variant));
      expect_leak(target, core);
      return HasFailure() || std::ranges::any_of(core.threads(), [](const StoppedThread& thread) {
               return std::ranges::count(thread.registers, std::bit_cast<std::uint64_t>(std::numbers::pi)) != 0;
             });
    }));
  }
}

TEST_F(Gcore, ProvesNothingWhenTruncated) {
  LiveTarget target("leak-linger");
  target.run_until("ready");
  expect_no_proof_when_cut(gcore(target));
}

TEST_F(Gcore, RefusesAnotherExecutable) {
  LiveTarget target("leak-linger");
  target.run_until("ready");
  const fs::path core = gcore(target);
  // The first differs in nothing but its build id.
  const Variant renamed{"core_renamed", {.flags = {"-ldflags=-buildid=" + std::string(83, 'x')}}};
  for (const std::string& other :
       {live_target_program(renamed), live_target_program(stripped_pie), build_go(testdata("binary_edits")).string()}) {
    EXPECT_THAT([&] { Core(core, other); }, ThrowsMessage<Error>(HasSubstr("is not a core file of")));
  }
}

TEST_F(Gcore, RefusesAnotherBuildWithoutBuildIds) {
  const Variant nameless{"core_nameless", {.flags = {"-ldflags=-buildid="}}};
  const Variant trimmed{"core_trimmed", {.flags = {"-ldflags=-buildid=", "-trimpath"}}};
  LiveTarget target("leak-linger", nameless);
  target.run_until("ready");
  const fs::path core = gcore(target);
  expect_leak(target, Core(core, live_target_program(nameless)));
  EXPECT_THAT([&] { Core(core, live_target_program(trimmed)); }, ThrowsMessage<Error>(HasSubstr("not a core file of")));
}

TEST_F(Gcore, SurvivesDamageToItsHeadersAndNotes) {
  LiveTarget target("leak-linger");
  target.run_until("ready");
  const fs::path core = gcore(target);
  std::fstream file(core, std::ios::in | std::ios::out | std::ios::binary);
  Elf64_Phdr notes{};
  file.seekg(sizeof(Elf64_Ehdr)).read(reinterpret_cast<char*>(&notes), sizeof notes);
  ASSERT_EQ(notes.p_type, PT_NOTE);
  std::mt19937 random(1);
  int refused = 0;
  int read = 0;
  for (int round = 0; round < 300; ++round) {
    const auto at = static_cast<std::streamoff>((round % 2 == 0 ? 0 : notes.p_offset) + random() % 512);
    const auto original = static_cast<char>(file.seekg(at).get());
    file.seekp(at).put(static_cast<char>(random())).flush();
    try {
      const Snapshot snapshot = look_at_core(Core(core, live_target_program()));
      EXPECT_EQ(snapshot.consistent, snapshot.defect.empty());
      ++read;
    } catch (const Error& error) {
      EXPECT_NE(error.remedy(), "");
      ++refused;
    }
    file.seekp(at).put(original).flush();
  }
  EXPECT_GT(refused, 0);
  EXPECT_GT(read, 0);
}

TEST(Core, SaysWhyAFileWillNotDo) {
  const auto refusal = [](const fs::path& core) -> std::string {
    try {
      const Core opened(core, live_target_program());
    } catch (const Error& error) {
      EXPECT_NE(error.remedy(), "");
      return error.what();
    }
    return "";
  };
  const auto file_with = [](const std::string& contents) {
    fs::path path = scratch_path("file");
    write_file(path, contents);
    return path;
  };
  const auto bare_core_of = [&](Elf64_Half machine) {
    const Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                            .e_type = ET_CORE,
                            .e_machine = machine,
                            .e_phentsize = sizeof(Elf64_Phdr)};
    return file_with({reinterpret_cast<const char*>(&header), sizeof header});
  };
  EXPECT_THAT(refusal(scratch_path("missing")), HasSubstr("cannot open"));
  EXPECT_THAT(refusal(testdata("live_target")), HasSubstr("not a regular file"));
  EXPECT_THAT(refusal(file_with("")), HasSubstr("is empty"));
  EXPECT_THAT(refusal(file_with("some text\n")), HasSubstr("is not a core file"));
  EXPECT_THAT(refusal(file_with("\x28\xb5\x2f\xfd...")), HasSubstr("is compressed"));
  EXPECT_THAT(refusal(live_target_program()), HasSubstr("is an executable"));
  EXPECT_THAT(refusal(bare_core_of(EM_AARCH64)), HasSubstr("another architecture"));
  EXPECT_THAT(refusal(bare_core_of(EM_X86_64)), HasSubstr("does not describe a Linux process"));
}

}  // namespace
}  // namespace chanwatch::test
