#include "static/alias/meanings.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "tests/collector/go_build.hpp"

namespace chanwatch::alias {
namespace {

// Go never takes a function away, so the newest toolchain stands for the releases before it.
TEST(Meanings, EveryExportedFunctionOfEachReleaseHasOne) {
  const std::string lister = test::build_go(CHANWATCH_TESTS_DIR "/static/testdata/api");
  for (const std::string& go : test::go_toolchains()) {
    const std::string root(absl::StripAsciiWhitespace(
        test::run_command({"env", "-u", "GOROOT", "GOTOOLCHAIN=local", go, "env", "GOROOT"})));
    const std::vector<std::string> names =
        absl::StrSplit(test::run_command({lister, root, "reflect", "unsafe", "sync", "sync/atomic", "runtime"}), '\n',
                       absl::SkipEmpty());
    EXPECT_THAT(names,
                testing::IsSupersetOf({"reflect.NewAt", "reflect.Type.Field", "reflect.Value.Send", "unsafe.Add",
                                       "sync.(*Once).Do", "sync/atomic.(*Pointer).Load", "runtime.SetFinalizer"}));
    for (const std::string& name : names) {
      EXPECT_NE(meaning_of(name), Meaning::Unknown) << "classify " << name << " of " << root << " in meanings.cpp";
    }
  }
}

TEST(Meanings, WhatTheTableLacksIsUnknown) {
  for (const char* name : {"reflect.Value.Teleport", "reflect.(*rtype).Teleport", "runtime.Teleport", "unsafe.Teleport",
                           "sync/atomic.TeleportPointer", "example.com/reflect.ValueOf"}) {
    EXPECT_EQ(meaning_of(name), Meaning::Unknown) << name;
  }
  EXPECT_EQ(meaning_of({.name = "sync.(*Mutex).Teleport", .kind = ir::FunctionKind::Source}), Meaning::Unknown);
  EXPECT_EQ(meaning_of({.name = "sync.Teleport", .kind = ir::FunctionKind::Source}), Meaning::Source);
}

}  // namespace
}  // namespace chanwatch::alias
