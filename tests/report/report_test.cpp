#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "base/printable.hpp"
#include "report/json.hpp"
#include "report/text.hpp"

namespace chanwatch {
namespace {

using testing::HasSubstr;
using testing::Not;

Finding stuck_sender(const std::string& file) {
  return {.id = "9f2c41d0",
          .proof = "no-counterpart",
          .operation = "send",
          .site = {file, 2, "main.leave"},
          .created_at = Position{file, 3, "main.main"},
          .goroutines = {GoroutineId(21), GoroutineId(22)},
          .related = {{"made", {file, 1, "main.open"}, "the channel was made here"}},
          .message = "no live goroutine can still receive from departures"};
}

std::string written(const std::string& name, const std::string& text) {
  std::string path = testing::TempDir() + name;
  std::ofstream(path, std::ios::binary) << text;
  return path;
}

TEST(Printable, EscapesWhatATerminalWouldObey) {
  EXPECT_EQ(printable("a\x1b[2Jb\r\n"), R"(a\x1b[2Jb\r\n)");
  EXPECT_EQ(printable("\xff"), R"(\xff)");
  EXPECT_EQ(printable("\xe2\x80\x8b"), R"(\u200b)");
}

TEST(Printable, KeepsAccentsQuotesAndBackslashes) { EXPECT_EQ(printable(R"(café "a\b")"), R"(café "a\b")"); }

TEST(Json, AFindingIsOneLineWithTheDocumentedFields) {
  Finding finding = stuck_sender("/src/lobby.go");
  finding.time = 1'500'000'000;
  const std::string line = json_line(finding, 86'400'000'000'000);
  EXPECT_EQ(line.find('\n'), line.size() - 1);
  const auto record = nlohmann::json::parse(line);
  EXPECT_EQ(record["type"], "finding");
  EXPECT_EQ(record["kind"], "partial-deadlock");
  EXPECT_EQ(record["certainty"], "proven");
  EXPECT_EQ(record["count"], 2);
  EXPECT_EQ(record["site"]["line"], 2);
  EXPECT_EQ(record["created_at"]["function"], "main.main");
  EXPECT_EQ(record["related"][0]["role"], "made");
  EXPECT_EQ(record["time"], "1970-01-02T00:00:01.500Z");
  EXPECT_TRUE(record["pinned_bytes"].is_null());
}

TEST(Json, AnyBytesFromTheTargetStillGiveValidJson) {
  const auto record = nlohmann::json::parse(json_line(stuck_sender("a\"\n\xff.go"), 0));
  EXPECT_EQ(record["site"]["file"], "a\"\n\xef\xbf\xbd.go");
}

TEST(Text, ShowsTheSourceLineHoweverTheFileWasSaved) {
  const auto shown = [](const std::string& source) {
    return TextReport(false, testing::TempDir()).describe(stuck_sender(written("lobby é.go", source)));
  };
  const std::string clean = shown("c := make(chan int)\n\tc <- 1\n");
  EXPECT_THAT(clean, HasSubstr("--> lobby é.go:2 in main.leave\n    2 | c <- 1\n      | ^^^^^^ blocked in this send"));
  EXPECT_THAT(clean, HasSubstr("    1 | c := make(chan int)\n"));
  EXPECT_EQ(shown("c := make(chan int)\r\n\tc <- 1\r\n"), clean);
}

TEST(Text, OpensNothingButGoSource) {
  const Finding finding = stuck_sender(written("secret.txt", "first\nsecond\n"));
  EXPECT_THAT(TextReport(false, {}).describe(finding), Not(HasSubstr("second")));
}

TEST(Text, HasEscapeCodesOnlyInColour) {
  Finding finding = stuck_sender("\x1b]0;title\a.go");
  finding.labels["\x1b[2J"] = {"\x1b[2J"};
  EXPECT_THAT(TextReport(false, {}).describe(finding), Not(HasSubstr("\x1b")));
  EXPECT_THAT(TextReport(true, {}).describe(finding), HasSubstr("\x1b[1;31m"));
}

TEST(Text, RepeatsAGrowingFindingOnlyWhenItHasDoubled) {
  TextReport report(false, {});
  Finding finding = stuck_sender("lobby.go");
  report.describe(finding);
  finding.goroutines.emplace_back(23);
  EXPECT_EQ(report.describe(finding), "");
  finding.goroutines.emplace_back(24);
  EXPECT_EQ(report.describe(finding),
            "partial-deadlock: 4 goroutines will never wake at lobby.go:2 in main.leave [9f2c41d0]\n");
}

}  // namespace
}  // namespace chanwatch
