#include "report/finding.hpp"

#include <array>

namespace chanwatch {

std::string_view name_of(Kind kind) {
  static constexpr std::array names{"partial-deadlock", "global-deadlock", "send-on-closed", "double-close",
                                    "close-nil",        "stall",           "model-mismatch", "retracted"};
  return names.at(static_cast<std::size_t>(kind));
}

std::string_view name_of(Certainty certainty) { return certainty == Certainty::Proven ? "proven" : "suspected"; }

}  // namespace chanwatch
