#pragma once

#include <optional>
#include <set>

#include "static/checker/checker.hpp"
#include "static/futures/ties.hpp"

// Whether each function follows its future: every run of it, whatever its arguments and whatever it receives, does the
// actions of some run of the future, with the same channels and values. Each is checked on its own.
namespace chanwatch::futures {

// A run of a function that its future does not allow.
struct Departure {
  std::vector<Position> stack;  // Innermost first.
  std::string operation;
  std::string message;
  std::string assuming;
  std::uint32_t future_line = 0;
  std::vector<TraceStep> trace;
  Position turn;  // If it does another kind of thing altogether: its first branch since its last action.
};

// What a proof may take for granted. The composition then checks it.
struct Premises {
  bool natural = false;  // No int parameter of the future is negative.
  bool open = false;     // No unchecked receive finds its channel closed.
};

struct Conformance {
  const Tie* tie = nullptr;
  checker::Verdict verdict = checker::Verdict::Unknown;
  Premises premises;
  std::set<ActionRef> unchecked_receives;  // Of pointers, where neither the code nor the future asks for `ok`.
  bool needs_assertions = false;           // It holds of the runs in which the future's assertions do.
  Position position;                       // Of what left it unknown,
  std::string reason;                      // and why.
  std::optional<Departure> departure;
  std::map<ActionRef, std::vector<Position>> sites;  // Where the code does each action.
};

std::vector<Conformance> check_conformance(const ir::Program& program, const Spec& spec, const Ties& ties);

}  // namespace chanwatch::futures
