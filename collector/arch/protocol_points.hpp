#pragma once

#include <functional>
#include <string>

#include "collector/arch/probe_points.hpp"

namespace chanwatch {

struct RoleFunction {
  std::uint32_t number = 0;  // What its events carry.
  std::string name;          // For messages.
  std::function<bool(std::string_view compiled_name)> matches;
};

// The probes that tell where each role begins and ends, and what every goroutine sends and receives. Unlike the others,
// some are on instructions that the kernel single-steps. Throws Error if the binary lacks one of the roles.
std::vector<ProbePoint> find_protocol_points(const GoBinary& binary, std::span<const RoleFunction> roles);

}  // namespace chanwatch
