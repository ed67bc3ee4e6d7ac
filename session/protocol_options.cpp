#include "session/protocol_options.hpp"

#include <bit>

#include "collector/runtime/runtime_layout.hpp"
#include "session/offline/protocol.hpp"

namespace chanwatch {
namespace {

using protocol::Contract;

// A function's number is that of its first role in `probed`.
std::shared_ptr<const MonitoredProtocol> monitored_protocol(Contract contract, const Contract& probed,
                                                            const GoBinary& binary) {
  MonitoredProtocol monitored{
      .type_name = [&binary](std::uint64_t descriptor) { return type_name(binary, descriptor); }};
  protocol::RoleSet found = 0;
  for (const Contract::Role& each : probed.roles) {
    protocol::RoleSet roles = 0;
    for (std::uint32_t role = 0; role < contract.roles.size(); ++role) {
      const std::string& function = contract.roles[role].function;
      if (protocol::names_function(function, each.function) || protocol::names_function(each.function, function)) {
        roles |= protocol::only(role);
      }
    }
    monitored.probed.push_back(roles & ~found);
    found |= roles;
  }
  if (const protocol::RoleSet missing = contract.bound_roles() & ~found; missing != 0) {
    throw Error("the trace does not follow " + contract.roles[std::countr_zero(missing)].function,
                "record with a --role for that function");
  }
  monitored.contract = std::move(contract);
  return std::make_shared<const MonitoredProtocol>(std::move(monitored));
}

}  // namespace

std::shared_ptr<const MonitoredProtocol> protocol_to_monitor(const WatchOptions& options, const GoBinary& binary) {
  if (options.protocol.empty()) {
    return nullptr;
  }
  const Contract contract = read_contract(options.protocol, options.bindings);
  return monitored_protocol(contract, contract, binary);
}

std::shared_ptr<const MonitoredProtocol> protocol_to_monitor(const WatchOptions& options, Playback& trace,
                                                             const std::string& name) {
  const std::string& recorded = trace.opening().contract;
  if (recorded.empty() && !options.protocol.empty()) {
    throw Error(name + " has no types of messages, as it was recorded without a protocol",
                "record with --protocol and --role; a replay may then change the protocol and the labels");
  }
  if (recorded.empty()) {
    return nullptr;
  }
  const Contract probed = protocol::decode_contract(recorded, name);
  RoleBindings bindings = options.bindings;
  for (const Contract::Role& role : options.bindings.roles.empty() ? probed.roles : std::vector<Contract::Role>()) {
    bindings.roles.insert(bindings.roles.end(), role.function.empty() ? 0 : 1, role.name + "=" + role.function);
  }
  return monitored_protocol(options.protocol.empty() ? probed : read_contract(options.protocol, bindings), probed,
                            trace.binary());
}

std::vector<RoleFunction> role_functions(const MonitoredProtocol& monitored) {
  std::vector<RoleFunction> functions;
  for (std::uint32_t number = 0; number < monitored.probed.size(); ++number) {
    if (monitored.probed[number] != 0) {
      const std::string& given = monitored.contract.roles[number].function;
      functions.push_back({number, given, std::bind_front(protocol::names_function, given)});
    }
  }
  return functions;
}

}  // namespace chanwatch
