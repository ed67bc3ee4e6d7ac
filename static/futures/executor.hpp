#pragma once

#include <deque>

#include "static/futures/conformance.hpp"
#include "static/futures/cuts.hpp"
#include "static/futures/surroundings.hpp"
#include "static/termination/loops.hpp"

namespace chanwatch::futures {

struct Subject {
  const ir::Program& program;
  const Spec& spec;
  const Ties& ties;
  const Tie& tie;
  Surroundings& surroundings;
};

// Runs a function symbolically, with the functions that it calls, and has its future follow. Each is used once.
class Executor {
 public:
  using Loops = std::set<std::pair<ir::FunctionId, std::int32_t>>;

  Executor(const Subject& subject, Changes& changes, Premises premises);

  // Covers every run, through invariants. The verdict is holds or unknown.
  Conformance prove();
  const Loops& silent_loops() const { return silent_loops_; }  // That can go round without an action.

  // Unrolls the loops, fewest rounds first, for a departure. The verdict is fails or unknown.
  Conformance search();

 private:
  struct Concluded {};  // Thrown once `result_` is complete,
  struct PathEnded {};  // and once no run is left on the path in hand.

  // executor.cpp
  Conformance explore(std::size_t questions);
  void start();
  void follow(Path path);
  bool step(Path& path);
  bool branch(Path& path, const expr& condition);
  bool jump(Path& path, std::size_t way);
  void reach_header(Path path, const termination::Loop& loop, bool repeats);
  bool may_act(ir::FunctionId function, const std::vector<std::int32_t>* blocks);
  void resume(std::vector<Path> paths);
  const ir::Function& function_of(const Path& path) const { return program_.functions[path.frames.back().function]; }

  // executor_departures.cpp
  std::vector<Position> stack_of(const Path& path) const;
  void require(Path& path, const expr& safe, const std::string& otherwise);
  void depart(const Miss& miss, const Deed& deed);
  void doubt(const Position& position, const std::string& reason);
  std::optional<z3::model> smallest_model(const Path& path);
  std::string spell(const Phrase& phrase, const z3::model* model);

  // executor_values.cpp
  Datum operand(Path& path, ir::ValueId id);
  Datum constant_of(Path& path, const ir::Value& value);
  Datum evaluate(Path& path, const ir::Value& value, const std::vector<Datum>& operands);
  Datum vague(Path& path, ir::TypeId type, const std::string& doubt) { return memory_.any(path, type, {doubt}); }
  Datum wrapped(Path& path, ir::TypeId type, const expr& exact);
  Datum binary(Path& path, const ir::Value& value, const Datum& left, const Datum& right);
  Datum bitwise(Path& path, const ir::Value& value, const expr& left, const expr& right);
  expr equality(Path& path, const Datum& left, const Datum& right);
  Datum unary(Path& path, const ir::Value& value, const Datum& given);
  Datum convert(Path& path, const ir::Value& value, Datum given);
  Datum slice(Path& path, const ir::Value& value, const std::vector<Datum>& operands);
  Datum use_map(Path& path, const ir::Value& value, const std::vector<Datum>& operands);
  void change_map(const Datum& map) const;
  Datum assert_type(Path& path, const ir::Value& value, const Datum& given);
  Datum load(Path& path, const ir::Value& value, const Datum& pointer);
  Datum checked(Path& path, const Datum& pointer);

  // executor_calls.cpp
  bool call(Path& path, const ir::Value& value, std::vector<Datum> operands, ir::ValueId result);
  Datum callee_of(Path& path, const ir::Value& value, std::vector<Datum>& operands);
  bool built_in(Path& path, const ir::Value& value, const std::vector<Datum>& arguments, ir::ValueId result);
  void use_mutex(Path& path, const std::string& method, const Datum& mutex);
  bool give_back(Path& path, std::vector<Datum> results);

  // executor_library.cpp
  Datum call_library(Path& path, const ir::Value& call, const ir::Function& callee, ir::TypeId type,
                     const std::vector<Datum>& arguments);
  void require_no_callback(const Path& path, const ir::Value& call, const ir::Function& callee,
                           const std::vector<Datum>& arguments);
  void require_no_panic(Path& path, const ir::Function& callee, const std::vector<Datum>& arguments);
  bool runs_once(const Path& path);
  Datum use_atomic(Path& path, const std::string& name, ir::TypeId type, const Datum& place);

  // executor_actions.cpp
  static std::string operation_of(const Deed& deed);
  std::vector<Match> match(Path path, const Deed& deed);
  std::vector<Path> act(Path path, const Deed& deed, const std::vector<expr>& results = {});
  void make_channel(Path& path, ir::ValueId id, const Datum& capacity);
  bool communicate(Path& path, ir::ValueId id, const std::vector<Datum>& operands);
  void take_case(const Match& match, ir::ValueId id, const Deed& deed, std::size_t way, bool is_open);
  bool sees_closing(const Match& match, ir::ValueId id, const Offer& offer, std::size_t way);
  void use_group(Path& path, const ir::Value& value, const std::string& method, const std::vector<Datum>& arguments);
  Deed hand_over(Path& path, Op op, const Datum& callee, std::vector<Datum> arguments);

  const ir::Program& program_;
  const Spec& spec_;
  const Ties& ties_;
  const Tie& tie_;
  Surroundings& surroundings_;
  Logic logic_;  // Every term below must go before it does.
  Memory memory_;
  Follower follower_;
  std::optional<Cuts> cuts_;  // Only in a proof.
  std::deque<Path> work_;
  std::vector<expr> arguments_;
  Position position_;  // Of the step in hand.
  std::size_t steps_left_ = 0;
  std::map<ir::FunctionId, termination::LoopNest> nests_;
  std::map<ir::FunctionId, bool> acting_functions_;
  bool has_silent_future_loop_ = false;
  Loops silent_loops_;
  Conformance result_;
};

}  // namespace chanwatch::futures
