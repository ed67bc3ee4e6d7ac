#pragma once

#include "report/check_report.hpp"
#include "static/fragments/settings.hpp"
#include "static/go/ir.hpp"

namespace chanwatch::fragments {

// Runs the examination of one fragment, or returns why it could not.
using Guard = std::function<std::string(const std::function<void()>& examine)>;

// Splits a program or library into fragments, and checks each. docs/reference/check.md says what the verdicts mean.
CheckReport check_program(const ir::Program& program, const Settings& settings, const Guard& guard);

// Checks a system that was not made from Go source, as one fragment.
CheckReport check_system(const checker::System& system, const Settings& settings);

// The system of the program, or of the fragment that the settings name, with each count at the top of its range.
// Throws Error if there is not exactly one.
checker::System extract_system(const ir::Program& program, const Settings& settings);

}  // namespace chanwatch::fragments
