#include "static/go/wrappers.hpp"

#include "static/go/instructions.hpp"

namespace chanwatch::ir {

Function wrap_close(const Function& caller, const Value& call) {
  Value plain = call;
  plain.operands = {none, 0};
  plain.numbers = {static_cast<std::int32_t>(CallMode::Call)};
  return {.name = caller.name,
          .kind = FunctionKind::Source,
          .package = caller.package,
          .file = call.file,
          .line = call.line,
          .params = 1,
          .blocks = {{1, 3}},
          .values = {{Op::Param, 0, caller.values[as<Builtin>(call).arguments[0]].type}, plain, {Op::Return}}};
}

}  // namespace chanwatch::ir
