#pragma once

#include <filesystem>

#include "report/check_report.hpp"

namespace chanwatch {

// A SARIF 2.1.0 log of one run. A counterexample is a code flow with a thread for each goroutine, and an ignored
// finding is a suppressed result. Files under `root`, which should be the repository's, are named relative to it.
std::string sarif_log(const CheckReport& report, const std::filesystem::path& root, std::string_view version);

}  // namespace chanwatch
