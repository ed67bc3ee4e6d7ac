#include "static/fragments/ignore.hpp"

#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include <fstream>

#include "base/error.hpp"

namespace chanwatch {
namespace {

using Reasons = std::map<std::uint32_t, std::string>;

Reasons reasons_in(const std::string& source) {
  const std::string path = testing::TempDir() + testing::UnitTest::GetInstance()->current_test_info()->name() + " é.go";
  std::ofstream(path, std::ios::binary) << source;
  Ignores ignores;
  Reasons reasons;
  for (std::uint32_t line = 0; line < 20; ++line) {
    if (const auto reason = ignores.reason_for({path, line})) {
      reasons[line] = *reason;
    }
  }
  return reasons;
}

TEST(Ignore, CoversItsOwnLineOrTheNextOfCodeHoweverTheFileWasSaved) {
  const std::string source = R"(package main
  c <- 1 //chanwatch:ignore déjà vu 
  c <- 2
  // chanwatch:ignore: it ends with the process
  // and more words
  c <- 3
  c <- 4
  //chanwatch:ignore nothing follows directly

  c <- 5 //chanwatch:ignored is another word
)";
  const Reasons wanted{{2, "déjà vu"}, {6, "it ends with the process"}};
  EXPECT_EQ(reasons_in(source), wanted);
  EXPECT_EQ(reasons_in("\xef\xbb\xbf" + absl::StrReplaceAll(source, {{"\n", "\r\n"}})), wanted);
}

TEST(Ignore, IsNotFoundInStringsOrOtherComments) {
  EXPECT_EQ(reasons_in(R"(c <- "\" //chanwatch:ignore a"
c <- `
//chanwatch:ignore b
\` /* //chanwatch:ignore c
//chanwatch:ignore d
*/ c <- '"' //chanwatch:ignore e
c <- 1 // see //chanwatch:ignore f
)"),
            (Reasons{{6, "e"}}));
}

TEST(Ignore, NeedsAReason) {
  EXPECT_THAT([] { reasons_in("package main\n\nc <- 1 //chanwatch:ignore \r\n"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("é.go:3: chanwatch:ignore gives no reason")));
}

TEST(Ignore, AMissingFileCoversNothing) { EXPECT_EQ(Ignores().reason_for({"/no/such/file.go", 1}), std::nullopt); }

}  // namespace
}  // namespace chanwatch
