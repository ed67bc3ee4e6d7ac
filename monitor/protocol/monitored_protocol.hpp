#pragma once

#include <functional>

#include "projection/conformance/contract.hpp"

namespace chanwatch {

// A protocol, with what it takes to read one process's events as its messages.
struct MonitoredProtocol {
  protocol::Contract contract;
  std::vector<protocol::RoleSet> probed;  // By the number that a role's events carry: the roles of that function.
  std::function<std::string(std::uint64_t descriptor)> type_name;
};

}  // namespace chanwatch
