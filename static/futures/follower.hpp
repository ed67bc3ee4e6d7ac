#pragma once

#include "static/futures/memory.hpp"

namespace chanwatch::futures {

// A case of what the code does on channels.
struct Offer {
  Case::Kind kind = Case::Kind::Default;
  Datum channel;
  Datum message;
  std::uint32_t line = 0;
  std::string subject;
};

// What the code does, in a future's terms. A panic is an Assert, which nothing matches.
struct Deed {
  Op op = Op::Assert;
  Phrase phrase;        // Such as "closes out".
  Memory::View view;    // The operands.
  FutureId target = 0;  // Of a Go, GroupGo or Call.
  std::vector<Offer> offers;
};

// The future stands at the action.
struct Match {
  Path path;
  std::vector<std::size_t> cases;  // The future's, for each offer.
};

struct Miss {
  Path path;
  Phrase did;
  Phrase expected;         // Such as "close out".
  std::uint32_t line = 0;  // In the future's file.
};

// Every run of the path is in a match or a miss, unless the future fails an assertion or overflows on the way. The
// composition answers for those.
struct Pursuit {
  std::vector<Match> matches;
  std::vector<Miss> misses;
};

// Moves a future along with its function.
class Follower {
 public:
  Follower(const Spec& spec, Logic& logic, Memory& memory);

  FutureFrame enter(Path& path, FutureId future, const std::vector<expr>& arguments);
  const Node& node_of(const Path& path) const;
  bool waits_at_loop(const Path& path) const;  // Or at a recursive call.
  expr is_sane(const expr& term, const Leaf& leaf);
  bool has_assumed() const { return has_assumed_; }  // That an assertion holds.

  // Takes silent steps up to an action, a choice or a loop. With `leaves_loop` it first leaves the head that it is at.
  std::vector<Path> settle(Path path, bool leaves_loop = false);

  // Takes silent steps and makes choices, so as to do what the code does.
  Pursuit pursue(Path path, const Deed& deed);

  // Moves on from the action that was matched.
  std::vector<Path> pass(Path path, const std::vector<expr>& results = {});
  std::vector<Path> pass(Path path, const Case& taken, const std::vector<expr>& message, const expr& ok);

 private:
  // follower.cpp
  expr value_of(const Path& path, Operand operand, bool is_array = false);
  std::vector<expr> values_of(const Path& path, const std::vector<Operand>& operands, const std::vector<Leaf>& leaves);
  bool step(Path& path, std::vector<Path>& forks);
  expr calculate(Path& path, const Node& node);
  void call(Path& path, const Node& node);
  bool skips_loop(const Path& path) const;
  void skip_loop(FutureFrame& frame);

  // follower_matches.cpp
  void pursue(Path path, const Deed& deed, int rounds, Pursuit& found);
  void choose(const Path& path, const Deed& deed, int rounds, Pursuit& found);
  Pursuit try_way(Path path, const Deed& deed, int rounds, const expr& way);
  std::vector<expr> witnesses(const Path& path, const Deed& deed);
  expr are_same(const std::vector<Leaf>& leaves, const std::vector<expr>& left, const std::vector<expr>& right);
  void compare(Path path, const Deed& deed, Pursuit& found);
  expr compare_cases(Match& match, const Deed& deed, Miss& miss);
  Phrase expectation(const Path& path);

  const Spec& spec_;
  Logic& logic_;
  Memory& memory_;
  std::vector<bool> is_recursive_;
  mutable std::map<const Node*, bool> is_skipped_;
  bool has_assumed_ = false;
};

}  // namespace chanwatch::futures
