#include "static/go/library.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include <set>

#include "static/go/library_table.hpp"
#include "tests/collector/go_build.hpp"

namespace chanwatch::stdlib {
namespace {

std::vector<std::string> words_of(std::string_view list) { return absl::StrSplit(std::string(list), ' '); }

std::vector<std::string> exported_by(const std::string& go, const std::set<std::string>& packages) {
  static const std::string lister = test::build_go(CHANWATCH_TESTS_DIR "/static/testdata/api");
  std::vector<std::string> command{lister, std::string(absl::StripAsciiWhitespace(test::run_command(
                                               {"env", "-u", "GOROOT", "GOTOOLCHAIN=local", go, "env", "GOROOT"})))};
  command.insert(command.end(), packages.begin(), packages.end());
  return absl::StrSplit(test::run_command(command), '\n', absl::SkipEmpty());
}

// Go never takes a function away, so the newest toolchain stands for the releases before it.
TEST(Library, ListsEveryExportedFunctionThatIsBeyondTheTypeSystem) {
  for (const std::string& go : test::go_toolchains()) {
    const std::vector<std::string> names = exported_by(go, {"reflect", "unsafe", "sync", "sync/atomic", "runtime"});
    EXPECT_THAT(names,
                testing::IsSupersetOf({"reflect.NewAt", "reflect.Type.Field", "reflect.Value.Send", "unsafe.Add",
                                       "sync.(*Once).Do", "sync/atomic.(*Pointer).Load", "runtime.SetFinalizer"}));
    for (const std::string& name : names) {
      EXPECT_TRUE(function_named(name).is_listed) << "classify " << name << " of " << go << " in library_table.cpp";
    }
  }
}

// A misspelt name would be unknown, and nothing else would tell.
TEST(Library, GoHasEveryExportedName) {
  const auto is_public = [](const std::string& owner) {
    return owner != "C" && owner != "arena" && owner != "runtime/cgo" && !owner.starts_with("runtime/cgo.") &&
           !owner.starts_with("golang.org") && owner.find("internal") == std::string::npos &&
           owner.find("(*common)") == std::string::npos;
  };
  std::set<std::string> packages;
  for (const FunctionRow& row : function_rows()) {
    for (const std::string& owner : words_of(row.owners)) {
      if (is_public(owner)) {
        packages.insert(owner.substr(0, owner.find('.')));
      }
    }
  }
  const std::vector<std::string> listed = exported_by("go", packages);
  const std::set<std::string> names(listed.begin(), listed.end());
  for (const FunctionRow& row : function_rows()) {
    const std::vector<std::string> owners = words_of(row.owners);
    for (const std::string& member : words_of(row.names)) {
      const auto declares = [&](const std::string& owner) {
        const std::string name = owner + "." + member.substr(0, member.find('*'));
        const auto next = names.lower_bound(name);
        return !is_public(owner) ||
               (next != names.end() && (member.ends_with('*') ? next->starts_with(name) : *next == name));
      };
      if (absl::ascii_isupper(member[0]) && !member.ends_with("$bound")) {
        EXPECT_TRUE(std::ranges::any_of(owners, declares)) << row.owners << ": " << member;
      }
    }
  }
}

TEST(Library, WhatItLacksIsUnknown) {
  for (const char* name : {"reflect.Value.Teleport", "reflect.(*rtype).Teleport", "runtime.Teleport", "unsafe.Teleport",
                           "sync/atomic.TeleportPointer", "example.com/reflect.ValueOf", "log.Printf$bound", "sync"}) {
    EXPECT_FALSE(function_named(name).is_listed) << name;
  }
}

TEST(Library, TheMostSpecificRowWins) {
  EXPECT_TRUE(function_named("math/bits.Len").has(SelfContained));
  EXPECT_FALSE(function_named("math/bits.Div64").has(SelfContained));
  EXPECT_TRUE(function_named("internal/abi.(*Type).Kind").has(Keeps));
  EXPECT_FALSE(function_named("internal/abi.TypeOf").has(Keeps));
  EXPECT_TRUE(function_named("reflect.Value.Len").has(NoCallback));
  EXPECT_FALSE(function_named("reflect.Value.Call").has(NoCallback));
  EXPECT_TRUE(function_named("log.(*Logger).Fatalf").has(TakesFormat));
  EXPECT_EQ(function_named("sync/atomic.(*Int32).Add").receiver, Type::AtomicInteger);
  EXPECT_EQ(method(Type::RWMutex, "RLock").operation, Operation::ReadLock);
  EXPECT_EQ(method(Type::Context, "Done").operation, Operation::ContextDone);
  EXPECT_TRUE(is_named_like_an_end("SkipNow"));
  EXPECT_FALSE(is_named_like_an_end("Print"));
}

TEST(Library, APackageOfTheProgramMayShareAName) {
  ir::Program program{.packages = {{.path = "log"}}, .types = {{.name = "log.Logger"}}};
  const ir::Function fatal{.name = "log.Fatal", .package = 0};
  EXPECT_TRUE(lookup(program, fatal).never_returns());
  EXPECT_EQ(type_of(program, 0), Type::Logger);
  EXPECT_FALSE(lookup(program, {.name = "log.Fatal", .kind = ir::FunctionKind::Wrapper, .package = 0}).is_listed);

  program.packages[0].origin = ir::Origin::Main;
  EXPECT_EQ(lookup(program, fatal).traits, 0);
  EXPECT_FALSE(lookup(program, fatal).never_returns());
  EXPECT_EQ(type_of(program, 0), Type::None);
  EXPECT_EQ(package_of(program, 0), Package::None);
  EXPECT_EQ(lookup(program, {.name = "log._Cfunc_puts", .package = 0}).operation, Operation::CallC);
}

}  // namespace
}  // namespace chanwatch::stdlib
