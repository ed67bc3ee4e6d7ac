#include "collector/fingerprint/fingerprint.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "base/error.hpp"
#include "collector/binary/go_binary.hpp"
#include "collector/fingerprint/format.hpp"
#include "tests/collector/go_build.hpp"

namespace chanwatch {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;
using ::testing::Not;
using ::testing::Pair;
using ::testing::ThrowsMessage;
using Blob = std::vector<std::uint8_t>;

const std::string kStamps = "-X main.version=v1.2.3 -X main.commit=0123456789abcdef";

Blob fingerprint_of(const std::string& program, test::GoBuild build = {}) {
  build.flags.emplace_back("-ldflags=-w");
  return take_fingerprint(GoBinary(test::build_go(test::testdata(program), build)));
}

CodeMatch match(const Blob& fingerprint, const std::filesystem::path& source, const test::GoBuild& build) {
  return match_fingerprint(fingerprint, GoBinary(test::build_go(source, build)));
}

const Blob& original(const std::string& go = "go") {
  static std::map<std::string, Blob> by_toolchain;
  Blob& blob = by_toolchain[go];
  if (blob.empty()) blob = fingerprint_of("binary_edits", {.go = go});
  return blob;
}

std::filesystem::path copy_of(const std::string& program) {
  auto copy = test::scratch_path("checkout");
  std::filesystem::copy(test::testdata(program), copy);
  return copy;
}

std::filesystem::path edited(const std::string& from, const std::string& to) {
  auto copy = copy_of("binary_edits");
  std::string source = test::read_file(copy / "main.go");
  test::write_file(copy / "main.go", source.replace(source.find(from), from.size(), to));
  return copy;
}

TEST(Fingerprint, SurvivesEveryWayOfBuildingTheSameSource) {
  const std::vector<std::vector<std::string>> variants{
      {"-ldflags=-s -w " + kStamps},
      {"-buildmode=pie", "-trimpath", "-ldflags=-s -w -X main.version="},
      {"-ldflags=-s -w -linkmode=external"},
      {"-buildmode=pie", "-trimpath", "-ldflags=-s -w -linkmode=external " + kStamps}};
  for (const std::string& go : test::go_toolchains()) {
    for (const char* program : {"binary_edits", "binary_library"}) {
      const Blob reference = fingerprint_of(program, {.go = go, .env = {"CGO_ENABLED=1"}});
      const auto checkout = copy_of(program);
      for (const auto& flags : variants) {
        EXPECT_THAT(match(reference, checkout, {go, flags, {"CGO_ENABLED=1"}}).differing, IsEmpty())
            << go << ' ' << program << ' ' << ::testing::PrintToString(flags);
      }
    }
  }
}

TEST(Fingerprint, MatchesCgoHoweverItIsLinked) {
  for (const std::string& go : test::go_toolchains()) {
    const Blob reference = fingerprint_of("binary_sample", {.go = go, .env = {"CGO_ENABLED=1"}});
    const test::GoBuild build{go, {"-buildmode=pie", "-trimpath", "-ldflags=-s"}, {"CGO_ENABLED=1"}};
    EXPECT_THAT(match(reference, copy_of("binary_sample"), build).differing, IsEmpty()) << go;
  }
}

TEST(Fingerprint, MatchesAReferenceWithTheSameSettings) {
  for (const char* flag : {"-buildmode=pie", "-race", "-gcflags=all=-N -l"}) {
    const Blob reference = fingerprint_of("binary_edits", {.flags = {flag}, .env = {"CGO_ENABLED=1"}});
    const test::GoBuild build{.flags = {flag, "-ldflags=-s " + kStamps}, .env = {"CGO_ENABLED=1"}};
    EXPECT_THAT(match(reference, copy_of("binary_edits"), build).differing, IsEmpty()) << flag;
    EXPECT_THAT(match(reference, edited("hook     = produce", "hook = consume"), build).differing,
                ElementsAre("main.useHook"))
        << flag;
  }
}

TEST(Fingerprint, ComparesTheProgramsOwnAssembly) {
  const Blob reference = fingerprint_of("binary_assembly");
  for (const std::vector<std::string>& flags : {std::vector<std::string>(), {"-buildmode=pie", "-trimpath"}}) {
    const auto checkout = copy_of("binary_assembly");
    EXPECT_THAT(match(reference, checkout, {.flags = flags}).differing, IsEmpty());
    std::string source = test::read_file(checkout / "relay_amd64.s");
    test::write_file(checkout / "relay_amd64.s", source.replace(source.find("produce"), 7, "consume"));
    EXPECT_THAT(match(reference, checkout, {.flags = flags}).differing, Contains("main.relay"));
  }
}

TEST(Fingerprint, PairsFilesAcrossCheckouts) {
  const std::string source = test::testdata("binary_edits") / "main.go";
  const auto checkout = edited("return 7", "return 8");
  EXPECT_THAT(match(original(), checkout, {}).files, Contains(Pair((checkout / "main.go").string(), source)));
  EXPECT_THAT(match(original(), checkout, {.flags = {"-buildmode=pie", "-trimpath"}}).files,
              AllOf(Contains(Pair("example.com/edits/main.go", source)),
                    Contains(Pair("runtime/chan.go", ::testing::EndsWith("/src/runtime/chan.go")))));
}

TEST(Fingerprint, RemembersAMatchForThatBinaryAlone) {
  const GoBinary same(test::build_go(test::testdata("binary_edits")));
  const GoBinary other(test::build_go(edited("hook     = produce", "hook = consume")));
  for (const GoBinary* known : {&same, &other}) {
    const Blob remembering = remember_match(original(), *known);
    EXPECT_THAT(match_fingerprint(remembering, same).differing, IsEmpty());
    EXPECT_THAT(match_fingerprint(remembering, other).differing, ElementsAre("main.useHook"));
    EXPECT_EQ(match_fingerprint(remembering, *known).files, match_fingerprint(original(), *known).files);
  }

  const Blob remembering = remember_match(original(), same);
  fingerprint::Fingerprint emptied = fingerprint::decode(remembering);
  emptied.functions.clear();
  EXPECT_THAT(match_fingerprint(encode(emptied), same).differing, IsEmpty()) << "it was compared again";
}

TEST(Fingerprint, ComparesTheRuntimeOfAnotherRelease) {
  const GoBinary binary(test::build_go(test::testdata("binary_edits")));
  fingerprint::Fingerprint changed = fingerprint::decode(original());
  ++std::ranges::find(changed.functions, "runtime.closechan", &fingerprint::Function::name)->digest;
  EXPECT_THAT(match_fingerprint(encode(changed), binary).differing, IsEmpty());
  changed.go_version = "go1.21.0";
  EXPECT_THAT(match_fingerprint(encode(changed), binary).differing, Contains("runtime.closechan"));
}

TEST(Fingerprint, DoesNotTakeAModuleForTheRuntimeByItsName) {
  const auto build = [](const std::string& value) {
    const auto module = test::scratch_path("module");
    std::filesystem::create_directories(module / "api");
    test::write_file(module / "go.mod", "module runtime.example\n");
    test::write_file(module / "main.go", "package main\nimport \"runtime.example/api\"\nfunc main() { api.Show() }\n");
    test::write_file(module / "api/api.go", "package api\n//go:noinline\nfunc Show() { println(" + value + ") }\n");
    return test::build_go(module);
  };
  EXPECT_THAT(match_fingerprint(take_fingerprint(GoBinary(build("1"))), GoBinary(build("2"))).differing,
              ElementsAre("runtime.example/api.Show"));
}

struct Edit {
  std::string name, from, to;
  std::vector<std::string> differing;  // At least these.
};

void PrintTo(const Edit& edit, std::ostream* out) { *out << edit.name; }

class FingerprintEdit : public ::testing::TestWithParam<Edit> {};

TEST_P(FingerprintEdit, ShowsInTheFunctionsThatItAffects) {
  const auto checkout = edited(GetParam().from, GetParam().to);
  for (const std::string& go : test::go_toolchains()) {
    for (const char* mode : {"-buildmode=exe", "-buildmode=pie"}) {
      const std::string paths = mode == std::string("-buildmode=pie") ? "-trimpath" : "-trimpath=false";
      const auto differing = match(original(go), checkout, {go, {mode, paths, "-ldflags=-s -w"}}).differing;
      EXPECT_THAT(differing, IsSupersetOf(GetParam().differing)) << go << ' ' << mode;
      EXPECT_THAT(differing, Not(Contains("main.call"))) << go << ' ' << mode;
      EXPECT_TRUE(std::ranges::is_sorted(differing));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    , FingerprintEdit,
    ::testing::Values(
        Edit{"GlobalChannel", "{ requests <- 1 }", "{ replies <- 1 }", {"main.produce"}},
        Edit{"TwoGlobalsExchanged", "replies <- <-requests", "requests <- <-replies", {"main.forward"}},
        Edit{"FieldOfGlobal", "<-pair.left", "<-pair.right", {"main.drainLeft"}},
        Edit{"FuncValue", "call(produce)", "call(consume)", {"main.start"}},
        Edit{"Callee", "direct() { consume() }", "direct() { produce() }", {"main.direct"}},
        Edit{"Type", "sink = new(job)", "sink = new(task)", {"main.allocate"}},
        Edit{"UncalledMethod", "(job) started", "(job) stopped", {"main.allocate"}},
        Edit{"TypeSwitchCase", "interface{ started() }", "interface{ open() }", {"main.classify"}},
        Edit{"Itab", "return sender{}", "return receiver{}", {"main.choose"}},
        Edit{"TypeArgument", "generic() { box[*job]", "generic() { box[*task]", {"main.generic"}},
        Edit{"InlinedCode", "return 7", "return 8", {"main.inlining"}},
        Edit{"JumpTable",
             "4, 6, 9:\n\t\tproduce()\n\tcase 1, 3, 5, 7",
             "4, 7, 9:\n\t\tproduce()\n\tcase 1, 3, 5, 6",
             {"main.dispatch"}},
        Edit{"Lines", "func main() {", "func main() {\n", {"main.main"}},
        Edit{"AddedFunction",
             "func (receiver) run() { consume() }",
             "func (receiver) run() { go func() { consume() }() }",
             {"main.receiver.run.func1"}},
        Edit{"StaticFunc", "hook     = produce", "hook = consume", {"main.useHook"}},
        Edit{"StaticFuncSet", "unset    func()", "unset = consume", {"main.useUnset"}},
        Edit{"StaticSlice", "{produce, consume}", "{produce, produce}", {"main.useHandlers"}},
        Edit{"StaticPointer", "= &requests", "= &replies", {"main.useChosen"}},
        Edit{"StaticField", "{first: produce}", "{first: consume}", {"main.useRoutes"}},
        Edit{"StaticLastFieldSet", "{first: produce}", "{first: produce, second: consume}", {"main.useRoutes"}},
        Edit{"FieldOfTemporary", "{idle: make", "{spare: make", {"main.init"}},
        Edit{"StaticInterface", "runner = sender{}", "runner = receiver{}", {"main.useWorker"}},
        Edit{"StaticInterfaceSet", "absent runner", "absent runner = (*sender)(nil)", {"main.useAbsent"}},
        Edit{"StaticNumber", "5_000_000", "5_000_008", {"main.useLimit"}}),
    ::testing::PrintToStringParamName());

TEST(Fingerprint, NamesTheVariablesOfAStrippedBinary) {
  const Blob reference = fingerprint_of("live_target", {.env = {"CGO_ENABLED=1"}});
  const GoBinary binary(test::build_go(test::testdata("live_target"),
                                       {.flags = {"-buildmode=pie", "-ldflags=-s -w"}, .env = {"CGO_ENABLED=1"}}));
  for (const Blob& blob : {reference, remember_match(reference, binary)}) {
    const std::vector<ProgramVariable> variables = match_fingerprint(blob, binary).variables;
    EXPECT_TRUE(std::ranges::is_sorted(variables, {}, &ProgramVariable::address));
    std::map<std::string, std::uint64_t> sizes;
    for (const ProgramVariable& variable : variables) sizes[variable.name] = variable.size;
    EXPECT_EQ(sizes["main.large"], 24);
    EXPECT_GT(sizes["runtime/cgo.handles"], 0);
  }
}

TEST(Fingerprint, NeedsSymbolsInTheReference) {
  const GoBinary stripped(test::build_go(test::testdata("binary_edits"), {.flags = {"-ldflags=-s"}}));
  EXPECT_THAT([&] { take_fingerprint(stripped); }, ThrowsMessage<Error>(HasSubstr("no symbol table")));
}

TEST(Fingerprint, RefusesADamagedMessage) {
  const GoBinary binary(test::build_go(test::testdata("binary_edits")));
  const auto expect_refused = [&](const Blob& blob, const char* cause) {
    EXPECT_THAT([&] { match_fingerprint(blob, binary); }, ThrowsMessage<Error>(HasSubstr(cause)));
  };
  expect_refused({}, "damaged");
  expect_refused({original().begin(), original().end() - 1}, "damaged");

  Blob blob = original();
  blob[blob.size() / 2] ^= 1;
  expect_refused(blob, "damaged");

  blob = original();
  ++*std::next(std::ranges::find(blob, '\n'));
  expect_refused(blob, "another version");

  fingerprint::Fingerprint inconsistent = fingerprint::decode(original());
  inconsistent.objects.resize(1);
  expect_refused(encode(inconsistent), "damaged");
}

TEST(Fingerprint, FindsDifferencesInAWellFormedMessageOfNonsense) {
  const GoBinary binary(test::build_go(test::testdata("binary_edits")));
  std::mt19937_64 random(1);
  for (int round = 0; round < 10; ++round) {
    fingerprint::Fingerprint nonsense = fingerprint::decode(original());
    for (fingerprint::Object& object : nonsense.objects) {
      if (random() % 4 == 0) object.kind = static_cast<fingerprint::Object::Kind>(random() % 8);
      if (random() % 4 == 0) object.size += random() >> (25 + random() % 39);
      for (auto& pointer : object.pointers) pointer.target.object = random() % nonsense.objects.size();
    }
    EXPECT_THAT(match_fingerprint(encode(nonsense), binary).differing, Not(IsEmpty()));
  }
}

}  // namespace
}  // namespace chanwatch
