#pragma once

#include <memory>

#include "collector/arch/protocol_points.hpp"
#include "collector/recording/playback.hpp"
#include "monitor/protocol/monitored_protocol.hpp"
#include "session/commands.hpp"

// What --protocol and its companions come to.
namespace chanwatch {

// Null without --protocol. Throws Error if the protocol is ill-formed, or the options do not fit it.
std::shared_ptr<const MonitoredProtocol> protocol_to_monitor(const WatchOptions& options, const GoBinary& binary);
// Without --protocol, the trace's own, if it has one.
std::shared_ptr<const MonitoredProtocol> protocol_to_monitor(const WatchOptions& options, Playback& trace,
                                                             const std::string& name);

std::vector<RoleFunction> role_functions(const MonitoredProtocol& monitored);

}  // namespace chanwatch
