#include <gmock/gmock.h>

#include <set>
#include <sstream>

#include "base/error.hpp"
#include "static/checker/export.hpp"
#include "static/checker/migo.hpp"
#include "tests/static/checker/assemble.hpp"
#include "tests/static/checker/random_system.hpp"

namespace chanwatch::checker {
namespace {

using testing::HasSubstr;
using testing::IsSubsetOf;
using testing::ThrowsMessage;

Result verify_migo(const std::string& text, bool classic = false) {
  return verify(read_migo(text, "model.migo"), {.classic = classic});
}

TEST(Migo, DataIsReadAndErased) {
  const Result result = verify_migo(
      "def main(): let bell = newchan int, 0; spawn ring(bell; 3, (2*(1+1))); call idle(; 0); recv bell;\n"
      "def idle(;n): ifE (n == 0) then tau else tau endif\n"
      "def ring(bell;left, step):\n ifE ((left > 0) &&\r\n (step > 0)) then call ring(bell; left-1, step) else send "
      "bell endif");
  EXPECT_EQ(letters(result), "YYYY");
  ASSERT_EQ(result.loops.size(), 1U) << "liveness needs the recursion to end";
}

TEST(Migo, LoopHeadersAreReadAsToolsWriteThem) {
  for (const std::string header :
       {"(int t2 = 0; (t2<5); t2 = t2 + 1)", "(int i = n ; i > 0; i--)", "(int i=0;\n i<3;\n i++)"}) {
    const Result result = verify_migo("def main(): let c = newchan c, 0; spawn f(c); recv c;\ndef f(c): ifFor" +
                                      header + "then call f(c); else close c; endif;");
    EXPECT_EQ(letters(result), "YYYY") << header;
    EXPECT_EQ(result.loops.size(), 1U) << header;
  }
}

TEST(Migo, FaultsInDataNameTheirPlace) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"def main():\n call f(; (1);", "model.migo:2:9: expected ',' or ')'"},
           {"def main():\n ifE (n > 0 then tau; endif;", "model.migo:2:7: expected a header"},
           {"def main():\n ifE (n > 0) tau; endif;", "model.migo:2:14: expected 'then'"},
           {"def main():\n select case call main(); endselect;", "model.migo:2:9: expected 'send', 'recv' or 'tau'"}}) {
    EXPECT_THAT(std::bind_front(read_migo, text, "model.migo"), ThrowsMessage<Error>(HasSubstr(message)));
  }
}

TEST(Migo, ABadUnlockIsUnsafeInTheClassicMeaningToo) {
  EXPECT_EQ(letters(verify_migo("def main(): letsync m mutex; let c = newchan c, 0; unlock m; recv c;", true)), "YYNY");
}

TEST(Migo, WritesOnlyNamesThatOtherToolsRead) {
  System system =
      assemble("def main; send: c = new-channel 0; _x: d = new-channel 0; spawn f c d; receive c; def f c d; send c");
  system.procedures[1].name = "9fans.net/go.(*T).é";
  std::ostringstream out;
  write_migo(out, system);
  EXPECT_THAT(out.str(), HasSubstr("newchan send_, 0;"));
  EXPECT_THAT(out.str(), HasSubstr("newchan x_x, 0;"));
  EXPECT_THAT(out.str(), HasSubstr("spawn x9fans.net_go._T_._#"));
  EXPECT_EQ(letters(verify_migo(out.str())), "YYYY");
}

// With the comments left out, and the numbers at the ends of names.
std::set<std::string> words_of(const std::string& text) {
  std::set<std::string> words;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    line.resize(std::min(line.find('%'), line.size()));
    std::ranges::replace_if(line, [](unsigned char letter) { return std::isalpha(letter) == 0 && letter != '_'; }, ' ');
    std::istringstream parts(line);
    words.insert(std::istream_iterator<std::string>(parts), {});
  }
  return words;
}

// mCRL2 refuses a declaration of one of its own names. It is in no package registry, so a list stands in for it.
TEST(Mcrl2, DeclaresEveryNameAndNoneThatIsBuiltIn) {
  const std::set<std::string> built_in = words_of(
      "sort cons map var eqn act proc init glob struct delta tau sum dist block allow hide rename comm nil Bool Pos "
      "Nat "
      "Int Real List Set Bag FSet FBag true false whr end lambda forall exists div mod in val mu nu pbes delay yaled "
      "inf "
      "sup if min max abs succ pred exp sqrt floor ceil round head tail rhead rtail count pick");
  for (std::uint32_t seed = 0; seed < 10; ++seed) {
    std::ostringstream out;
    write_mcrl2(out, assemble(random_system(seed)));
    std::string text = out.str();
    std::string declarations = "g h n m c X";  // Those that sums and quantifiers bind.
    for (const auto& [from, to] : {std::pair{"\nmap ", "\neqn "}, {"\nact ", "\nproc "}, {"\nproc ", "=\n"}}) {
      const std::size_t begin = text.find(from);
      declarations += text.substr(begin, text.find(to, begin + 1) - begin);
    }
    std::set<std::string> declared = words_of(declarations);
    for (const std::string& word : words_of("map var act proc Bool Nat Int")) {
      declared.erase(word);
    }
    for (const std::string& word : declared) {
      EXPECT_FALSE(built_in.contains(word)) << word;
    }
    for (std::size_t property = 0; property < property_count; ++property) {
      text += mcrl2_formula(static_cast<Property>(property), seed % 2 == 0);
    }
    declared.insert(built_in.begin(), built_in.end());
    EXPECT_THAT(words_of(text), IsSubsetOf(declared));
    EXPECT_EQ(std::ranges::count(text, '('), std::ranges::count(text, ')'));
    EXPECT_THAT(text, HasSubstr("pbesrewr --pbes-rewriter=quantifier-one-point"));
  }
}

}  // namespace
}  // namespace chanwatch::checker
