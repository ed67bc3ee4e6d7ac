#include <absl/strings/str_split.h>
#include <gtest/gtest.h>

#include <fstream>
#include <set>

#include "tests/static/inferred.hpp"

namespace chanwatch {
namespace {

using Words = std::vector<std::string>;

// The words after "// MARK" on each line that has it.
std::map<std::uint32_t, Words> marks(const std::string& path, const std::string& mark) {
  std::map<std::uint32_t, Words> found;
  std::ifstream file(path);
  std::uint32_t number = 0;
  for (std::string line; ++number, std::getline(file, line);) {
    if (const std::size_t at = line.find(" // " + mark + " "); at != std::string::npos) {
      found[number] = absl::StrSplit(line.substr(at + mark.size() + 5), ' ');
    }
  }
  return found;
}

void expect_just_the_marked_objects(const std::string& program) {
  const std::string source = CHANWATCH_TESTS_DIR "/" + program + "/main.go";
  const Model model = inferred(program);
  const std::map<std::uint32_t, Words> made = marks(source, "is");
  std::map<std::uint32_t, std::set<std::string>> expected;
  for (const auto& [line, names] : marks(source, "on")) {
    expected[line] = {names.begin(), names.end()};
  }
  ASSERT_FALSE(expected.empty());

  std::map<std::uint32_t, std::set<std::string>> found;
  for (const Point& point : model.points) {
    if (model.function_of(point.routine).origin != CodeOrigin::Main || !acts_on_objects(point.action)) {
      continue;
    }
    for (const ObjectId id : model.list(point.indirect ? 0 : point.targets)) {
      const Object& object = model.objects[id];
      if (object.file == no_id) {
        EXPECT_TRUE(object.escaped) << "only reflection makes objects with no place, line " << point.line;
        continue;
      }
      const auto words = made.find(object.line);
      ASSERT_TRUE(model.files[object.file] == source && words != made.end()) << "line " << point.line;
      EXPECT_EQ(object.escaped, words->second.back() == "escaped") << "line " << object.line;
      if (point.action != Action::Make) {
        found[point.line].insert(words->second.front());
      }
    }
  }
  EXPECT_EQ(found, expected);
}

TEST(Aliases, EachOperationActsOnJustTheMarkedObjects) { expect_just_the_marked_objects("static/testdata/aliases"); }

TEST(Aliases, ProtobufPriesOpenOnlyMessages) { expect_just_the_marked_objects("static/testdata/messages"); }

}  // namespace
}  // namespace chanwatch
