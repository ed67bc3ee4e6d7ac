#include "static/go/source.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <fstream>
#include <future>
#include <sstream>

#include "base/error.hpp"
#include "static/go/instructions.hpp"
#include "static/go/sanity.hpp"
#include "tests/static/go/packages.hpp"

namespace chanwatch {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// It shows every id, so two programs with one digest are numbered alike.
std::size_t digest_of(const ir::Program& program) {
  std::string text = fmt::format("{} {} {} {} {} {}", fmt::join(program.files, " "), fmt::join(program.exported, " "),
                                 fmt::join(program.foreign, " "), fmt::join(program.exposed_globals, " "),
                                 fmt::join(program.unread, " "), program.stale_ticks);
  for (const ir::Type& type : program.types) {
    text += fmt::format("{} {} {} {} {}\n", type.name, type.underlying, type.elem, type.pointer, type.fields.size());
    for (const auto& [selector, function] : type.methods) {
      text += fmt::format("{} {} {}\n", selector, program.selectors[selector].name, function);
    }
  }
  for (const ir::Function& function : program.functions) {
    text += fmt::format("{} {} {} {}", function.file, function.line, function.link, listing(program, function));
    for (const ir::Value& value : function.values) {
      text += fmt::format("{} {} {} {}\n", value.type, subject_of(value),
                          value.op == ir::Op::Const ? ir::as<ir::Const>(value).text : "",
                          value.op == ir::Op::Function ? ir::as<ir::FunctionValue>(value).function : ir::none);
    }
  }
  return std::hash<std::string>()(text);
}

void replace_in(const fs::path& file, std::string_view old, std::string_view replacement) {
  std::ostringstream read;
  read << std::ifstream(file).rdbuf();
  std::string text = read.str();
  std::ofstream(file) << text.replace(text.find(old), old.size(), replacement);
}

class Source : public Packages {
 protected:
  // Expects the program that no cache gives.
  ir::Program load_and_compare() {
    const fs::path cache = std::exchange(request.cache, {});
    const std::size_t uncached = digest_of(load());
    request.cache = cache;
    ir::Program program = load();
    EXPECT_EQ(digest_of(program), uncached);
    EXPECT_THAT(check_sanity(program), IsEmpty());
    return program;
  }

  std::vector<fs::path> cached_files() const {
    std::vector<fs::path> files(fs::directory_iterator(request.cache / "ssa"), {});
    std::ranges::sort(files);
    return files;
  }

  // What plain.Size returns.
  static std::string_view size_in(const ir::Program& program) {
    return ir::as<ir::Const>(program.functions.at(function_named(program, "packages/plain.Size")).values.back()).text;
  }

  void survey_all() {
    request.pattern = module / "box";
    request.others = {module / "stock", module / "plain", module / "hidden", module};
    request.survey = [](const std::string&) { return true; };
    fs::current_path(module);
  }

  void TearDown() override { fs::current_path(CHANWATCH_TESTS_DIR); }
};

TEST_F(Source, TypesAndFunctionsHaveOneIdentityAcrossPackages) {
  const ir::Program program = load();
  const auto types = [&](std::string_view name) { return std::ranges::count(program.types, name, &ir::Type::name); };
  const auto functions = [&](std::string_view name) {
    return std::ranges::count(program.functions, name, &ir::Function::name);
  };
  EXPECT_EQ(types("main.local"), 2);
  EXPECT_EQ(types("packages/box.wrapped"), 2);
  EXPECT_EQ(types("packages/stock.Stock"), 1);
  EXPECT_EQ(functions("packages/box.Wrap"), 2);
  EXPECT_EQ(functions("packages/stock.Add$bound"), 2);
  EXPECT_EQ(functions("packages/stock.(*Stock).Add"), 1);
  EXPECT_EQ(functions("packages/plain.unused"), 0);
  EXPECT_EQ(std::ranges::count_if(program.types,
                                  [](const ir::Type& type) {
                                    return type.name.empty() && type.fields.size() == 1 && type.fields[0].name == "A";
                                  }),
            2);
  EXPECT_THAT(program.files, testing::Contains(module / "renamed.y"));
}

TEST_F(Source, LinkerNamesAreResolvedAcrossPackages) {
  const ir::Program program = load();
  const ir::FunctionId body = function_named(program, "packages/hidden.secret");
  ASSERT_NE(body, ir::none);
  EXPECT_EQ(program.functions.at(function_named(program, "main.secret")).link, body);
  EXPECT_THAT(program.foreign, testing::Contains(function_named(program, "packages/hidden.fromAssembly")));
  EXPECT_EQ(std::ranges::count_if(program.exposed_globals,
                                  [&](std::int32_t id) { return program.globals[id].name == "count"; }),
            2);
}

TEST_F(Source, AnEditRedoesOnlyItsPackageAndThoseAboveIt) {
  const std::size_t cold = digest_of(load());
  EXPECT_EQ(digest_of(load()), cold);
  EXPECT_THAT(rounds, IsEmpty());
  for (const auto& [file, redone] : {std::pair("main.go", 1), {"stock/stock.go", 2}, {"box/box.go", 3}}) {
    replace_in(module / file, "\nimport", "\n\nimport");
    load_and_compare();
    EXPECT_THAT(rounds, ElementsAre(redone)) << file;
  }
}

TEST_F(Source, AFirstUseOfAGenericReadsItsPackage) {
  load();
  replace_in(module / "plain/plain.go", "func Size() int { return 100 }",
             "import \"packages/box\"\nfunc Size() int { for range (box.Box[bool]{}).All() {}; return 1 }");
  request.pattern = module / "plain";
  load_and_compare();
  EXPECT_THAT(rounds, ElementsAre(1, 1, 1));  // It comes to need box, and then slices.
}

TEST_F(Source, EveryModeIsSaneAndTheSameWhicheverEntriesAreCached) {
  const auto thin_and_compare = [&] {
    load();
    for (int at = 0; const fs::path& file : cached_files()) {
      if (at++ % 3 == 0) {
        fs::remove(file);
      }
    }
    return load_and_compare();
  };
  EXPECT_NE(thin_and_compare().main, ir::none);
  request.pattern = module / "stock";
  EXPECT_THAT(thin_and_compare().exported, testing::SizeIs(3));
  survey_all();
  EXPECT_THAT(thin_and_compare().unread, ElementsAre(module / "plain/plain_test.go"));
  request.data = true;
  EXPECT_EQ(thin_and_compare().main, ir::none);
}

TEST_F(Source, ATestProgramHasItsOwnVariantOfThePackage) {
  request.pattern = module / "plain";
  EXPECT_EQ(function_named(load(), "packages/plain.drain"), ir::none);
  request.tests = true;
  const ir::Program program = load();
  EXPECT_NE(function_named(program, "packages/plain.drain"), ir::none);
  EXPECT_EQ(program.files[program.functions[program.main].file], "_testmain.go");
  EXPECT_THAT(check_sanity(program), IsEmpty());
}

TEST_F(Source, AnEditThatKeepsSizeAndTimeIsSeen) {
  load();
  const fs::path file = module / "plain/plain.go";
  const auto written = fs::last_write_time(file);
  replace_in(file, "100", "200");
  fs::last_write_time(file, written);
  EXPECT_EQ(size_in(load()), "200");
}

TEST_F(Source, TagsLanguageAssemblyAndPlaceAreInTheKey) {
  EXPECT_EQ(function_named(load(), "packages/plain.init#1"), ir::none);
  request.settings["-tags"] = "large";
  EXPECT_NE(function_named(load(), "packages/plain.init#1"), ir::none);
  replace_in(module / "hidden/enter_amd64.s", "JMP ·fromAssembly(SB)", "RET");
  EXPECT_EQ(function_named(load(), "packages/hidden.fromAssembly"), ir::none);
  fs::rename(module, scratch / "moved");
  request.pattern = scratch / "moved";
  EXPECT_THAT(load().files, testing::Each(testing::Not(testing::StartsWith(module))));
  replace_in(scratch / "moved/go.mod", "1.23", "1.22");
  EXPECT_THAT([&] { load(); }, testing::ThrowsMessage<Error>(HasSubstr("requires go1.23")));
}

TEST_F(Source, AnOverlayIsReadAsTheGoCommandReadsIt) {
  load();
  std::ofstream(scratch / "other.go") << "package plain\nfunc Size() int { return 300 }\n";
  std::ofstream(module / "overlay.json") << R"({"Replace": {"plain/plain.go": "../other.go"}})";
  const std::string flags = std::getenv("GOFLAGS") == nullptr ? "" : std::getenv("GOFLAGS");
  setenv("GOFLAGS", "-overlay=overlay.json", 1);
  EXPECT_EQ(size_in(load()), "300");
  setenv("GOFLAGS", flags.c_str(), 1);
  EXPECT_EQ(size_in(load()), "100");
}

TEST_F(Source, AnEditDuringARunSpoilsNoEntryAndNoFingerprint) {
  request.survey = [&](const std::string&) {
    replace_in(module / "plain/plain.go", "100", "200");
    return true;
  };
  request.reference = scratch / "reference";
  EXPECT_THAT([&] { load(); }, testing::ThrowsMessage<Error>(HasSubstr("plain.go changed while")));
  request.survey = [](const std::string&) { return true; };
  EXPECT_EQ(size_in(load()), "200");
  replace_in(module / "plain/plain.go", "200", "100");
  EXPECT_EQ(size_in(load()), "100");
}

TEST_F(Source, DamagedEntriesAreRebuilt) {
  const std::size_t cold = digest_of(load());
  const std::vector<fs::path> files = cached_files();
  for (std::size_t at = 0; at < files.size(); ++at) {
    const std::size_t middle = fs::file_size(files[at]) / 2;
    if (at % 4 == 0) {
      std::fstream(files[at]).seekp(middle) << "damage";
    } else if (at % 4 == 1 && at + 1 < files.size()) {
      fs::copy_file(files[at + 1], files[at], fs::copy_options::overwrite_existing);
    } else {
      fs::resize_file(files[at], at % 4 == 2 ? middle : 0);
    }
  }
  const ir::Program program = load();
  EXPECT_EQ(digest_of(program), cold);
  EXPECT_THAT(rounds, ElementsAre(program.packages.size()));
  load();
  EXPECT_THAT(rounds, IsEmpty());
}

TEST_F(Source, ACacheThatCannotBeWrittenChangesNothing) {
  request.cache = module / "go.mod" / "cache";
  load_and_compare();
}

TEST_F(Source, ACacheThatIsDeletedDuringARunChangesNothing) {
  load();
  replace_in(module / "plain/plain.go", "100", "200");
  const ir::Program program =
      load_source(CHANWATCH_BUILD_DIR "/chanwatch-frontend", request, [&](const std::string& stage) {
        if (std::error_code in_use; stage.starts_with("building")) {
          fs::remove_all(request.cache, in_use);
        }
      });
  EXPECT_EQ(size_in(program), "200");
}

TEST_F(Source, RunsMayShareTheCache) {
  std::vector<std::future<std::size_t>> runs(3);
  for (auto& run : runs) {
    run = std::async(std::launch::async, [&] {
      return digest_of(load_source(CHANWATCH_BUILD_DIR "/chanwatch-frontend", request, [](const std::string&) {}));
    });
  }
  std::ranges::for_each(runs, [](const auto& run) { run.wait(); });
  const std::size_t cached = digest_of(load());
  EXPECT_THAT(rounds, IsEmpty());
  std::ranges::for_each(runs, [&](auto& run) { EXPECT_EQ(run.get(), cached); });
}

TEST_F(Source, TheLeastRecentlyUsedEntriesLeaveAFullCache) {
  request.pattern = module / "plain";
  std::string size = "100";
  const auto load_size = [&](const std::string& next) {
    replace_in(module / "plain/plain.go", std::exchange(size, next), next);
    for (const fs::path& file : fs::exists(request.cache) ? cached_files() : std::vector<fs::path>()) {
      fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
    }
    EXPECT_EQ(size_in(load()), next);
    return rounds.empty() ? "cached" : "built";
  };
  EXPECT_STREQ(load_size("100"), "built");
  request.cache_limit = fs::file_size(cached_files().at(0)) * 5 / 2;
  EXPECT_STREQ(load_size("200"), "built");
  EXPECT_STREQ(load_size("100"), "cached");
  EXPECT_STREQ(load_size("300"), "built");
  EXPECT_EQ(cached_files().size(), 2U);
  EXPECT_STREQ(load_size("100"), "cached");
  EXPECT_STREQ(load_size("200"), "built");
  request.cache_limit = 0;
  std::ofstream(request.cache / "ssa" / "notes.txt") << "not ours";
  EXPECT_STREQ(load_size("400"), "built");
  EXPECT_STREQ(load_size("400"), "cached");
  EXPECT_EQ(cached_files().size(), 2U);
}

TEST_F(Source, RecordsHoldTheProgramWithoutTheCache) {
  std::string records;
  survey_all();
  request.data = true;
  request.records = &records;
  const std::size_t loaded = digest_of(load());
  fs::remove_all(request.cache);
  EXPECT_EQ(digest_of(read_records(records)), loaded);
}

}  // namespace
}  // namespace chanwatch
