#pragma once

#include "static/futures/conformance/follower.hpp"
#include "static/futures/symbolic/view.hpp"

namespace chanwatch::futures {

// A case of what the code does on channels.
struct Offer {
  Case::Kind kind = Case::Kind::Default;
  Datum channel;
  Datum message;
  std::uint32_t line = 0;
  std::string subject;

  bool has_channel() const { return kind == Case::Kind::Send || kind == Case::Kind::Receive; }
};

// Of an Offer or a Case, such as "send on out".
template <typename Option>
std::string case_text(const Option& option) {
  return option.kind == Case::Kind::Send      ? "send on " + option.subject
         : option.kind == Case::Kind::Receive ? "receive from " + option.subject
         : option.kind == Case::Kind::Timeout ? "timeout"
                                              : "default";
}

// What the code does, in a future's terms. A panic is an Assert, which nothing matches.
struct CodeAction {
  Op op = Op::Assert;
  Phrase phrase;        // Such as "closes out".
  View view;            // The operands.
  FutureId target = 0;  // Of a Go, GroupGo or Call.
  std::vector<Offer> offers;
};

// The future stands at the action.
struct Match {
  Path path;
  std::vector<std::size_t> cases;  // The future's, for each offer.
};

struct Mismatch {
  Path path;
  Phrase did;
  Phrase expected;         // Such as "close out".
  std::uint32_t line = 0;  // In the future's file.
};

// Every run of the path is in a match or a mismatch, unless the future fails an assertion or overflows on the way. The
// composition answers for those.
struct Matching {
  std::vector<Match> matches;
  std::vector<Mismatch> mismatches;
};

// Holds what the code does against what its future does next.
class Matcher {
 public:
  Matcher(const Spec& spec, Logic& logic, Memory& memory, Follower& follower)
      : spec_(spec), logic_(logic), memory_(memory), follower_(follower) {}

  // Takes silent steps and makes choices, so as to do what the code does.
  Matching find_matches(Path path, const CodeAction& action);

 private:
  void find_matches(Path path, const CodeAction& action, int rounds, Matching& found);
  void choose(const Path& path, const CodeAction& action, int rounds, Matching& found);
  Matching try_way(Path path, const CodeAction& action, int rounds, const expr& way);
  std::vector<expr> witnesses(const Path& path, const CodeAction& action);
  expr are_same(const std::vector<Leaf>& leaves, const std::vector<expr>& left, const std::vector<expr>& right);
  void compare(Path path, const CodeAction& action, Matching& found);
  expr compare_cases(Match& match, const CodeAction& action, Mismatch& mismatch);
  Phrase expectation(const Path& path);

  const Spec& spec_;
  Logic& logic_;
  Memory& memory_;
  Follower& follower_;
};

}  // namespace chanwatch::futures
