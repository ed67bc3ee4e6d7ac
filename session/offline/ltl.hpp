#pragma once

#include <optional>

#include "report/check_report.hpp"
#include "session/commands.hpp"

// The part of `check` that explores a program with its data.
namespace chanwatch {

bool has_data(const CheckOptions& options);  // Throws Error if the options for it do not fit together.

// Writes a list, a drawing or an export to standard output, if one is asked for.
bool write_data_model(const CheckOptions& options);

CheckReport check_ltl(const CheckOptions& options);

}  // namespace chanwatch
