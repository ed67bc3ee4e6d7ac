#pragma once

#include "report/finding.hpp"

namespace chanwatch {

// Findings that someone has accepted. All the parts that are given must match, and `*` in a name stands for any text.
struct Suppression {
  std::string function;  // Of any frame.
  std::string creator;   // The function that has the go statement.
  std::string package;   // Of the site. "a/b/..." also has those below.
  std::optional<Kind> kind;
  std::string reason;
};

std::optional<std::string> reason_to_suppress(const std::vector<Suppression>& suppressions, const Finding& finding);

}  // namespace chanwatch
