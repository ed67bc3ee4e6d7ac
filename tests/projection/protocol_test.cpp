#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include "projection/scribble/check.hpp"
#include "projection/scribble/print.hpp"

namespace chanwatch::protocol {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

// The first protocol's local types, with no layout, or else what is wrong.
std::string outcome_of(const std::string& text, Role role = 0, const Bounds& bounds = {}) {
  try {
    const Library library(make_source("p.scr", text), {});
    const Checked checked = check(library.main(), library.main().module.protocols.at(0), bounds);
    const std::string type = local_type(checked.protocol, role);
    return checked.is_safe ? absl::StrReplaceAll(type.substr(type.find('{')), {{"\n", " "}, {"  ", ""}}) : "unknown";
  } catch (const IllFormed& defect) {
    return defect.describe();
  } catch (const Error& error) {
    return std::string("refused: ") + error.what();
  }
}

// The body starts on line 2.
std::string with_body(const std::string& body) {
  return "global protocol P(role A, role B, role C) {\n" + body + "\n}";
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  while (times-- > 0) {
    all += text;
  }
  return all;
}

TEST(Protocol, AFullMergeUnitesReceivesAndMergesEqualLabels) {
  EXPECT_EQ(outcome_of(with_body(R"(choice at A { l() from A to B; same() from B to C; x() from B to C; }
                                    or { r() from A to B; same() from B to C; y() from B to C; }
                                    done(int) from C to A;)"),
                       2),
            "{ same() from B; choice at B { x() from B; } or { y() from B; } done(int) to A; } ");
}

TEST(Protocol, ARoleOutsideALoopOnlyWaitsForItsEnd) {
  EXPECT_EQ(outcome_of(
                with_body("rec X { choice at A { more() from A to B; continue X; } or { end() from A to B, C; } }"), 2),
            "{ end() from A; } ");
  EXPECT_EQ(outcome_of(with_body("go() from C to A; rec X { more() from A to B; continue X; }"), 2), "{ go() to A; } ");
}

TEST(Protocol, ReadsScribbleJava) {
  EXPECT_EQ(outcome_of(R"(module a.Shop; /* Types. */
      type <java> "java.lang.String" from "rt.jar" as Text; data <java> "java.lang.Integer" from "rt.jar" as Int;
      sig <java> "a.Bye" from "Bye.java" as Bye;
      global protocol P(role A, role B) { do Ask<1(Text), a.Shop.Int>(A, B); do Shop.Ask<Bye, Text>(B, A); }
      aux global protocol Ask<sig M, type T>(role X, role Y) { M from X to Y; (T) from Y to X; })"),
            "{ 1(Text) to B; (Int) from B; Bye from B; (Text) to B; } ");
}

TEST(Protocol, ReadsNuscrAsItIsSaved) {
  const std::string text =
      "(*# PrintUsage #*)\n(* Déjà (* vu *) 日本 *)\nprotocol P(role A, role B) { (*) a line\n"
      "\tconnect(x: int, Price) from A to B;\n\n  do(unit) from B to A;\n}\n";
  const std::string type = "{ connect(x: int, Price) to B; do(unit) from B; } ";
  EXPECT_EQ(outcome_of(text), type);
  EXPECT_EQ(
      outcome_of("(* (*) *) global P<type T as U>(role A, role A') { rec calls { (protocol: U) from A to A'; } }"),
      "{ (protocol: U) to A'; } ");
  EXPECT_EQ(outcome_of("\xef\xbb\xbf" + absl::StrReplaceAll(text, {{"\n", "\r\n"}})), type);
}

TEST(Protocol, AnErrorHasItsLineAndACaret) {
  EXPECT_EQ(outcome_of("\xef\xbb\xbfprotocol P(role A, role B) {\r\n\t(* é *) m() from A to Z;\r\n}"),
            "ill-formed: Z is not a role of P\n"
            "     --> p.scr:2:24\n"
            "    2 |  (* é *) m() from A to Z;\n"
            "      |                        ^\n");
}

TEST(Protocol, EachRuleOfWellFormednessHasItsReason) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"m() from A to B\nn() from B to A;", "expected `;`"},
      {"m() from A to A;", "A sends to itself"},
      {"m() from A to B, B;", "B is named twice"},
      {"continue X;", "not inside a `rec X`"},
      {"do Q(A, B);", "no protocol Q"},
      {"do P(A, B);", "takes 3 roles"},
      {"do P(A, B, C);", "unguarded"},
      {"rec X { choice at A { continue X; } or { continue X; } }", "unguarded"},
      {"rec X { choice at A { m() from A to B; continue X; } or { n() from A to B; } x() from A to B; }",
       "would follow `continue X`"},
      {"rec X { rec Y { choice at A { m() from A to B; continue X; } or { n() from A to B; } } x() from A to B; }",
       "would follow `continue X`"},
      {"choice at A { m() from A to B; x() from A to B; } or { m() from A to B; y() from A to B; }", "the label `m`"},
      {"m() from A to B; do P(A, B, C); n() from A to B;", "only a last statement"},
      {"rec X { m() from A to B; continue X; } n() from A to C;", "unreachable"},
      {"choice at A { m() from B to A; } or { n() from A to B; }", "B is not enabled"},
      {"choice at A { m() from A to B; } or { }", "a branch is empty"},
      {"choice at A { m() from A to B; } or { m(int) from A to B; }", "two start with the label `m`"},
      {"choice at A { m() from A to B; x() from B to C; } or { n() from A to B; }", "whether it has ended"},
      {"choice at A { m() from A to B; x() from C to B; } or { n() from A to B; y() from C to B; }", "what to send"},
      {"choice at A { m() from A to B; x() from C to B; } or { n() from A to B; x() from B to C; }",
       "send or to receive"},
      {"choice at A { m() from A to B; x() from A to C; } or { n() from A to B; y() from B to C; }", "whom to receive"},
      {"choice at A { m() from A to B; x() from B to C; } or { n() from A to B; x(int) from B to C; }", "this label"},
      {"connect A to B;", "only an explicit protocol"},
      {"(* never closed", "comment has no end"},
      {"é() from A to B;", "this character"}};
  for (const auto& [body, reason] : cases) {
    EXPECT_THAT(outcome_of(with_body(body)), AllOf(HasSubstr(reason), HasSubstr("--> p.scr:2:"))) << body;
  }
}

TEST(Protocol, ScribbleJavaNeedsDeclarationsAndEnabledRoles) {
  const std::string same_send =
      with_body("choice at A { m() from A to B; x() from C to B; } or { n() from A to B; x() from C to B; }");
  EXPECT_EQ(outcome_of(same_send, 2), "{ x() to B; } ");
  EXPECT_THAT(outcome_of("module M; " + same_send), HasSubstr("C is not enabled"));
  EXPECT_THAT(outcome_of("module M; " + with_body("m(Price) from A to B;")), HasSubstr("Price is not declared"));
  EXPECT_THAT(outcome_of("module M; " + with_body("m from A to B;")), HasSubstr("no sig declares m"));
}

TEST(Protocol, AModuleUsesEachRoleAndEnablesThoseOfALoopThatABranchContinues) {
  EXPECT_THAT(outcome_of("module M; " + with_body("m() from A to B;")), HasSubstr("C is declared, and has no part"));
  const auto loop = [](const std::string& news) {
    return "module M; " + with_body("rec X { x() from C to B; choice at A { " + news + " continue X; } }");
  };
  EXPECT_THAT(outcome_of(loop("m() from A to B;")), HasSubstr("C is not enabled"));
  EXPECT_EQ(outcome_of(loop("m() from A to C;")), "{ rec X0 { m() to C; continue X0; } } ");
}

TEST(Protocol, ARoundWithNoMessageAddsNoRun) {
  EXPECT_EQ(outcome_of(with_body("rec X { choice at A { m() from A to B; } or { continue X; } }")), "{ m() to B; } ");
  EXPECT_EQ(outcome_of(with_body("choice at A { m() from A to B; } or { do P(A, B, C); }")), "{ m() to B; } ");
  EXPECT_EQ(outcome_of(with_body("rec X { continue X; } m() from A to B;")), "{ m() to B; } ");
}

TEST(Protocol, BranchesMayStartAlikeIfTheReceiverNeedNotTellThemApart) {
  EXPECT_EQ(outcome_of(with_body("rec X { m() from A to B; choice at A { continue X; } or { continue X; } }")),
            "{ rec X0 { m() to B; continue X0; } } ");
  EXPECT_EQ(outcome_of(with_body(
                "choice at A { m() from A to B; x() from A to C; } or { m() from A to B; y() from A to C; }")),
            "{ m() to B; choice at A { x() to C; } or { y() to C; } } ");
}

TEST(Protocol, OtherRolesDoNotWaitForAnEndlessLoop) {
  EXPECT_EQ(
      outcome_of(
          "protocol P(role A, role B, role C, role D) { rec X { m() from A to B; continue X; } n() from C to D; }", 2),
      "{ n() to D; } ");
}

TEST(Protocol, AnUnsafeOneShowsTheRunAtItsCapacity) {
  const std::string crossed =
      with_body("choice at A { m() from A to B; x() from C to B; }\nor { n() from A to B; y() from C to B; }");
  EXPECT_THAT(outcome_of(crossed),
              AllOf(StartsWith("unsafe: "), HasSubstr("1. A sends m() to B (line 2)"),
                    HasSubstr("C sends y() to B (line 3)"), HasSubstr("B expects x() from C, and gets y()")));
  EXPECT_THAT(outcome_of(with_body("choice at A { m() from A to B; x() from B to C; } or { n() from A to B; }")),
              HasSubstr("3. C waits for ever to receive from B"));
  const std::string mixed = with_body(
      "choice at A { m() from A to B; x() from C to B; z() from B to C; }\n"
      "or { n() from A to B; z() from B to C; x() from C to B; }");
  EXPECT_THAT(outcome_of(mixed, 0, {.capacity = 0}),
              AllOf(StartsWith("unsafe: "), HasSubstr("waits for ever to send")));
  EXPECT_THAT(outcome_of(mixed, 0, {.capacity = 1}), StartsWith("ill-formed: "));
}

TEST(Protocol, ConnectionsAreFollowed) {
  const auto outcome = [](const std::string& body) { return outcome_of("explicit " + with_body(body), 2); };
  EXPECT_EQ(outcome("connect A to B; choice at A { m() from A to B; hi() connect A to C; disconnect C and A; }"
                    "or { n() from A to B; }"),
            "{ // The session may end here. hi() accept A; disconnect A; } ");
  EXPECT_THAT(outcome("connect A to B; m() from A to C;"), HasSubstr("but they are not connected"));
  EXPECT_THAT(outcome("rec X { connect A to B; continue X; }"), HasSubstr("but they are already connected"));
  EXPECT_THAT(outcome("connect A to B; disconnect A and B; m() from B to A;"), HasSubstr("not connected"));
}

TEST(Protocol, WhatIsNotSupportedIsRefusedByName) {
  for (const auto& [body, feature] : std::vector<std::pair<std::string, std::string>>{
           {"m(x: int{x > 0}) from A to B;", "refinements"},
           {"m(x: int) from A to B; @\"x > 0\"", "refinements"},
           {"rec X [n<A>: int = 0] { }", "refinements"},
           {"A calls Q(A, B);", "nested protocols"},
           {"nested protocol Q(role A; new role B) { }", "nested protocols"},
           {"par { } and { }", "`par` blocks"},
           {"m(P@A) from A to B;", "delegated sessions"}}) {
    EXPECT_THAT(outcome_of(with_body(body)), AllOf(StartsWith("refused: p.scr:2:"), HasSubstr(feature))) << body;
  }
}

TEST(Protocol, AbsurdSizesAreRefused) {
  EXPECT_THAT(outcome_of(with_body(repeated("rec X {", 100'000))), HasSubstr("nested more than 100 deep"));
  EXPECT_THAT(outcome_of(repeated("(*", 100'000)), HasSubstr("no end"));
  std::string doubling;
  for (int level = 0; level < 60; ++level) {
    doubling += absl::StrReplaceAll("protocol P#(role A, role B) { do P$(A, B); do P$(A, B); }",
                                    {{"#", std::to_string(level)}, {"$", std::to_string(level + 1)}});
  }
  EXPECT_THAT(outcome_of(doubling + "protocol P60(role A, role B) { }"), HasSubstr("too large to unfold"));
}

TEST(Protocol, OnlyConnectionsNeedTheWholeSearch) {
  const std::string many = repeated("m() from A to B;", 9'000);
  EXPECT_THAT(outcome_of(with_body(many), 0, {.most_states = 10}), StartsWith("{ m() to B; "));
  EXPECT_EQ(outcome_of(with_body(many + "disconnect A and B;"), 0, {.most_states = 10}), "unknown");
}

TEST(Protocol, AFieldThatIsNamedInTwoWaysHasNoName) {
  EXPECT_EQ(outcome_of(with_body("pay(payer: int, sum: int) from A to B; pay(payee: int, sum: int) from B to C;"), 1),
            "{ pay(int, sum: int) from A; pay(int, sum: int) to C; } ");
}

TEST(Protocol, ChoicesInARowAreWrittenOnceEach) {
  const std::string choice = "choice at A { l() from A to B; x() from B to A; } or { r() from A to B; } ";
  EXPECT_EQ(outcome_of(with_body(repeated(choice, 200))),
            "{ " + repeated("choice at A { l() to B; x() from B; } or { r() to B; } ", 200) + "} ");
}

}  // namespace
}  // namespace chanwatch::protocol
