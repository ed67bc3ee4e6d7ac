#pragma once

#include "report/check_report.hpp"
#include "static/ltl/program/searching/verify.hpp"

namespace chanwatch::data {

// The outcome as `check` reports it. `property` names what was checked, as the user gave it.
CheckReport report_of(const Model& model, const Outcome& outcome, const std::string& property);

}  // namespace chanwatch::data
