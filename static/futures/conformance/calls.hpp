#pragma once

#include "static/futures/conformance/actions.hpp"

namespace chanwatch::futures {

// Runs calls and returns. The program's own functions are entered. Each gives false if the path has ended, or has been
// handed on.
class Calls {
 public:
  Calls(Context& context, Obligations& obligations, Evaluator& evaluator, Actions& actions)
      : context_(context), obligations_(obligations), evaluator_(evaluator), actions_(actions) {}

  bool call(Path& path, Invocation invocation, ir::ValueId result);
  bool return_from(Path& path, std::vector<Datum> results);

 private:
  Datum callee_of(Path& path, const ir::Value& value, Invocation& invocation);
  bool built_in(Path& path, const ir::Value& value, const std::vector<Datum>& arguments, ir::ValueId result);

  Context& context_;
  Logic& logic_ = context_.logic;
  Memory& memory_ = context_.memory;
  const GoTypes& types_ = context_.memory.types;
  Obligations& obligations_;
  Evaluator& evaluator_;
  Actions& actions_;
};

}  // namespace chanwatch::futures
