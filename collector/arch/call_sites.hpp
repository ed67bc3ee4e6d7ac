#pragma once

#include <vector>

#include "collector/arch/probe_points.hpp"

namespace chanwatch {

// A probe for each call that compiled code makes to send, receive, select or close. Each gives the same event as the
// probe in the function that it calls.
std::vector<ProbePoint> find_call_sites(const GoBinary& binary);

// The pc in the events of such a probe.
inline Pc return_address_of(const ProbePoint& site) { return site.pc + CW_CALL_BYTES; }

}  // namespace chanwatch
