#include "collector/runtime/runtime_layout.hpp"

#include <gmock/gmock.h>

#include "base/error.hpp"
#include "collector/arch/probe_points.hpp"
#include "tests/collector/live_target.hpp"

namespace chanwatch::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// A copy of the test program with one of the runtime's names misspelt throughout.
std::filesystem::path misspelling(const std::string& name) {
  std::string contents = read_file(live_target_program());
  for (auto at = contents.find(name); at != std::string::npos; at = contents.find(name, at)) {
    contents[at + name.size() - 1] = '_';
  }
  std::filesystem::path path = scratch_path("misspelt");
  write_file(path, contents);
  return path;
}

TEST(RuntimeLayout, FindsTheGlobalsThatTheSymbolTableNames) {
  for (const std::string& go : go_toolchains()) {
    const std::string program = live_target_program({go, {.go = go}});
    const std::string symbols = run_command({"nm", program});
    const auto address_of = [&](const std::string& name) {
      const std::size_t line = symbols.rfind('\n', symbols.find(" runtime." + name + "\n"));
      return std::stoull(symbols.substr(line + 1, 16), nullptr, 16);
    };
    const auto globals = read_runtime_layout(GoBinary(program)).globals;
    EXPECT_EQ(globals.allglen, address_of("allglen")) << go;
    EXPECT_EQ(globals.allgptr, address_of("allgptr")) << go;
    EXPECT_EQ(globals.allp, address_of("allp")) << go;
    EXPECT_EQ(globals.semtable, address_of("semtable")) << go;
    EXPECT_EQ(globals.allm, address_of("allm")) << go;
    EXPECT_EQ(globals.allfin, address_of("allfin")) << go;
    EXPECT_EQ(globals.mheap, address_of("mheap_")) << go;
    if (globals.all_cleanups) {
      EXPECT_EQ(*globals.all_cleanups, address_of("gcCleanups") + go_runtime::cleanup_queue_all) << go;
    }
  }
}

TEST(RuntimeLayout, RefusesARuntimeThatDiffers) {
  for (const std::string name :
       {"selectDone", "runtime.semrelease1", "chan send (nil chan)", "spanclass", "runtime.recordspan"}) {
    const GoBinary binary(misspelling(name));
    EXPECT_THAT([&] { read_runtime_layout(binary); }, ThrowsMessage<Error>(HasSubstr(name)));
  }
}

TEST(ProbePoints, RefuseARuntimeThatDiffers) {
  const GoBinary binary(misspelling("close of closed channel"));
  EXPECT_THAT([&] { find_probe_points(binary, read_runtime_layout(binary)); },
              ThrowsMessage<Error>(HasSubstr("runtime.closechan")));
}

}  // namespace
}  // namespace chanwatch::test
