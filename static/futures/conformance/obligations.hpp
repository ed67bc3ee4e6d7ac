#pragma once

#include "static/futures/conformance/context.hpp"
#include "static/futures/conformance/matcher.hpp"

namespace chanwatch::futures {

struct Concluded {};  // Thrown once the result is complete,
struct PathEnded {};  // and once no run is left on the path in hand.

std::string operation_of(const CodeAction& action);

// What each step of the code must meet: it does not panic, and its future can do the same. Where that is not shown, the
// result gets a doubt, or in a search a departure.
class Obligations {
 public:
  Obligations(Context& context, bool is_proof) : context_(context), is_proof_(is_proof) {}

  void set_arguments(const std::vector<expr>& arguments) { arguments_ = arguments; }  // Of the future.
  void locate(const Path& path) { position_ = stack_of(path)[0]; }
  const Position& position() const { return position_; }  // Of the step in hand.

  std::vector<Match> match(Path path, const CodeAction& action);
  void require(Path& path, const expr& safe, const std::string& otherwise);
  Datum checked(Path& path, const Datum& pointer);  // The same pointer, which must not be nil.
  void doubt(const std::string& reason);

 private:
  std::vector<Position> stack_of(const Path& path) const;
  void depart(const Mismatch& mismatch, const CodeAction& action);
  std::optional<z3::model> smallest_model(const Path& path);
  std::string spell(const Phrase& phrase, const z3::model* model);

  Context& context_;
  Logic& logic_ = context_.logic;
  Matcher matcher_{context_.spec, logic_, context_.memory, context_.follower};
  const bool is_proof_;
  std::vector<expr> arguments_;
  Position position_ = context_.tie.position;
};

}  // namespace chanwatch::futures
