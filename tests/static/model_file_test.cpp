#include "static/model/model_file.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <sstream>

#include "base/error.hpp"
#include "report/check_report.hpp"
#include "static/model/migo.hpp"

namespace chanwatch {
namespace {

using testing::HasSubstr;

// What `chanwatch infer` wrote, in format version 1, for tests/projection/testdata/endpoints.
constexpr const char* version_1 = CHANWATCH_TESTS_DIR "/static/testdata/endpoints-v1.model";

std::string bytes_of(const std::string& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

std::string scratch_path() {
  return testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name() + " é.model";
}

std::string refusal(const std::string& bytes) {
  std::ofstream(scratch_path(), std::ios::binary) << bytes;
  try {
    load_model(scratch_path());
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(ModelFile, VersionOneOpensWhole) {
  const Model model = load_model(version_1);
  EXPECT_EQ(model.program, "endpoints");
  EXPECT_FALSE(model.fingerprint.empty());
  const auto jobs = std::ranges::find(model.objects, "jobs", &Object::name);
  ASSERT_NE(jobs, model.objects.end());
  EXPECT_EQ(jobs->capacity, 2);
  EXPECT_TRUE(jobs->single);
  EXPECT_EQ(std::ranges::count_if(model.points,
                                  [&](const Point& point) {
                                    return point.action == Action::Send && model.texts[point.subject] == "jobs";
                                  }),
            1);
}

TEST(ModelFile, SavingLosesNothing) {
  const auto contents = [](const Model& model) {
    std::ostringstream text;
    write_migo(text, model, {model.main});
    return std::tuple(text.str(), model.files, model.texts, model.list_items, model.fingerprint, model.offline);
  };
  Model model = load_model(version_1);
  model.offline = serialise({.findings = {{.id = "9f2c41d0", .certainty = Certainty::Possible}}});
  save_model(model, scratch_path());
  const std::string saved = bytes_of(scratch_path());
  EXPECT_TRUE(contents(load_model(scratch_path())) == contents(model));
  save_model(load_model(scratch_path()), scratch_path());
  EXPECT_TRUE(bytes_of(scratch_path()) == saved);
}

TEST(ModelFile, UnreadableVerdictsAreRefusedDespiteTheirChecksum) {
  Model model = load_model(version_1);
  model.offline = R"({"findings": 3})";
  save_model(model, scratch_path());
  EXPECT_THAT(refusal(bytes_of(scratch_path())), HasSubstr("offline verdicts"));
}

TEST(ModelFile, AnyDamageIsRefused) {
  const std::string whole = bytes_of(version_1);
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    std::string flipped = whole;
    flipped[round < 24 && round > 19 ? 0 : round < 32 ? round : random() % whole.size()] ^= 0x10;
    EXPECT_THAT(refusal(flipped), HasSubstr(scratch_path()));
    EXPECT_THAT(refusal(whole.substr(0, random() % whole.size())), HasSubstr(scratch_path()));
  }
}

TEST(ModelFile, ANewerFormatIsNamed) {
  std::string bytes = bytes_of(version_1);
  bytes[12] = 99;
  EXPECT_THAT(refusal(bytes), HasSubstr("format version 99"));
}

TEST(ModelFile, AnIndexOutOfRangeIsRefusedDespiteItsChecksum) {
  Model model = load_model(version_1);
  model.points.back().next = static_cast<ListId>(model.list_starts.size());
  save_model(model, scratch_path());
  EXPECT_THAT(refusal(bytes_of(scratch_path())), HasSubstr("is damaged"));
}

}  // namespace
}  // namespace chanwatch
