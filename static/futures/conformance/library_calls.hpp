#pragma once

#include "static/futures/conformance/obligations.hpp"

namespace chanwatch::futures {

// Runs a call of the standard library, which is never entered. `type` is that of the result, or none if it is not used.
Datum call_library(Context& context, Obligations& obligations, Path& path, const ir::Value& call,
                   const ir::Function& callee, ir::TypeId type, const std::vector<Datum>& arguments);

}  // namespace chanwatch::futures
