#pragma once

#include "report/finding.hpp"

namespace chanwatch {

// Of the text of a finding's site and go statement, which stays when their lines move. Empty without the source.
std::string source_digest(const Finding& finding);

}  // namespace chanwatch
