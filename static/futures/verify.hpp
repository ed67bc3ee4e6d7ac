#pragma once

#include "report/check_report.hpp"
#include "static/fragments/settings.hpp"
#include "static/futures/composition/lower.hpp"
#include "static/go/ir.hpp"

namespace chanwatch::futures {

// The ranges that --param gives, or the usual ones. Throws an Error if it names something that the futures lack.
Scope scope_of(const Spec& spec, const fragments::Settings& settings);

// Shows that each function follows its future, searches the composition for each value of the parameters, and reports
// on the Go lines. Throws an Error if a //chanwatch:future comment is wrong.
CheckReport verify(const ir::Program& program, const Spec& spec, Scope scope, const fragments::Settings& settings);

}  // namespace chanwatch::futures
