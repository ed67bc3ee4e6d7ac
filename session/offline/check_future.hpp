#pragma once

#include <functional>

#include "report/check_report.hpp"
#include "session/commands.hpp"
#include "static/checker/system.hpp"
#include "static/fragments/settings.hpp"
#include "static/go/ir.hpp"

// `chanwatch check --future`.
namespace chanwatch {

// With futures, every failure is a finding, and whatever stays unknown is listed and leaves the check inconclusive.
// Without, the options are as given. Throws Error if they do not go with futures.
CheckOptions with_future_defaults(CheckOptions options);

// The file is read before the source is loaded, so that a mistake in it is reported at once.
CheckReport check_futures(const CheckOptions& options, const fragments::Settings& settings,
                          const std::function<ir::Program()>& load);

// For an export: the composed futures, which start by choosing their parameters.
checker::System composed_futures(const CheckOptions& options, const fragments::Settings& settings);

}  // namespace chanwatch
