#pragma once

#include <string_view>
#include <vector>

#include "collector/runtime_layout.hpp"
#include "probes/control.h"

namespace chanwatch {

struct ProbePoint {
  std::string_view function;
  Pc pc = 0;  // Always an instruction that the kernel emulates.
  cw_cookie cookie{};
};

// Every probe for a binary. Throws Error if a runtime function does not have the expected shape.
std::vector<ProbePoint> find_probe_points(const GoBinary& binary, const RuntimeLayout& layout);

}  // namespace chanwatch
