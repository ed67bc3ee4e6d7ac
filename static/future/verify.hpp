#pragma once

#include "report/check_report.hpp"
#include "static/extract/settings.hpp"
#include "static/future/lower.hpp"
#include "static/ir.hpp"

namespace chanwatch::future {

// The ranges that --param gives, or the usual ones. Throws an Error if it names something that the futures lack.
Scope scope_of(const Spec& spec, const extract::Settings& settings);

// Shows that each function follows its future, searches the composition for each value of the parameters, and reports
// on the Go lines. Throws an Error if a //chanwatch:future comment is wrong.
CheckReport verify(const ir::Program& program, const Spec& spec, Scope scope, const extract::Settings& settings);

}  // namespace chanwatch::future
