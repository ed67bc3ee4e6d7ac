#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "static/go/source.hpp"

namespace chanwatch {

// A copy of the module testdata/packages that a test may edit, with a cache of its own.
class Packages : public testing::Test {
 protected:
  Packages() {
    std::string name = testing::TempDir() + "chanwatch-packages-XXXXXX";
    EXPECT_NE(mkdtemp(name.data()), nullptr);
    scratch = std::filesystem::canonical(name);
    module = scratch / "module";
    std::filesystem::copy(CHANWATCH_TESTS_DIR "/static/testdata/packages", module,
                          std::filesystem::copy_options::recursive);
    request = {.pattern = module, .cache = scratch / "cache"};
  }
  ~Packages() override { std::filesystem::remove_all(scratch); }

  ir::Program load() {
    rounds.clear();
    return load_source(CHANWATCH_BUILD_DIR "/chanwatch-frontend", request, [&](const std::string& stage) {
      if (stage.starts_with("building SSA for ")) {
        rounds.push_back(std::stoi(stage.substr(stage.find_first_of("123456789"))));
      }
    });
  }

  static ir::FunctionId function_named(const ir::Program& program, std::string_view name) {
    const auto found = std::ranges::find(program.functions, name, &ir::Function::name);
    return found == program.functions.end() ? ir::none : found - program.functions.begin();
  }

  std::filesystem::path scratch;
  std::filesystem::path module;
  SourceRequest request;
  std::vector<int> rounds;  // How many packages the last load built, each time that it built any.
};

}  // namespace chanwatch
