#pragma once

#include <deque>

#include "static/futures/conformance/evaluator.hpp"

namespace chanwatch::futures {

// Runs what the code does that its future must do too. Each action takes the path over, and puts the paths that follow
// at the front of the work.
class Actions {
 public:
  Actions(Context& context, Obligations& obligations, Evaluator& evaluator, std::deque<Path>& work)
      : context_(context), obligations_(obligations), evaluator_(evaluator), work_(work) {}

  void perform(Path path, const CodeAction& action) { resume(act(std::move(path), action)); }
  void make_channel(Path& path, ir::ValueId id);
  bool communicate(Path& path, ir::ValueId id);  // True if it only sleeps, and so leaves the path with the caller.
  void close(Path& path, const ir::Value& call, const Datum& channel);
  void use_group(Path& path, const ir::Value& call, stdlib::Operation method, const std::vector<Datum>& arguments);
  CodeAction start_or_call(Path& path, Op op, const Datum& callee, std::vector<Datum> arguments);
  void resume(std::vector<Path> paths) { std::ranges::move(paths, std::front_inserter(work_)); }

 private:
  std::vector<Path> act(Path path, const CodeAction& action, const std::vector<expr>& results = {});
  CodeAction action_of(Path& path, const ir::Value& value);
  void take_case(const Match& match, ir::ValueId id, const CodeAction& action, std::size_t way, bool is_open);
  bool sees_closing(const Match& match, ir::ValueId id, const Offer& offer, std::size_t way);

  Context& context_;
  Logic& logic_ = context_.logic;
  Memory& memory_ = context_.memory;
  const GoTypes& types_ = context_.memory.types;
  Obligations& obligations_;
  Evaluator& evaluator_;
  std::deque<Path>& work_;
};

}  // namespace chanwatch::futures
