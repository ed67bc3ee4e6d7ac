#pragma once

#include "static/futures/conformance/conformance.hpp"
#include "static/futures/conformance/environment.hpp"
#include "static/futures/conformance/follower.hpp"
#include "static/futures/symbolic/view.hpp"
#include "static/go/control_flow.hpp"

namespace chanwatch::futures {

// A function to check, and what it is checked against.
struct Subject {
  const ir::Program& program;
  const Spec& spec;
  const Ties& ties;
  const Tie& tie;
  Environment& environment;
};

// What all parts of one proof or search share.
class Context : public Subject {
 public:
  Context(const Subject& subject, Changes& changes, Premises premises)
      : Subject(subject), memory(program, logic, changes), result{.tie = &tie, .premises = premises} {}

  const ir::Function& function_of(const Path& path) const { return program.functions[path.frames.back().function]; }
  const ir::ControlFlow& control_flow_of(const Path& path) {
    return flows_.try_emplace(path.frames.back().function, function_of(path)).first->second;
  }

  Logic logic{spec};  // Every term must go before it does.
  Memory memory;
  Viewer viewer{spec, logic, memory};
  Follower follower{spec, logic};
  Conformance result;

 private:
  std::map<ir::FunctionId, ir::ControlFlow> flows_;
};

}  // namespace chanwatch::futures
