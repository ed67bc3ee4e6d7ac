#include "session/scripts.hpp"

#include <bit>

#include "session/offline/protocol.hpp"

namespace chanwatch {
namespace {

using protocol::Contract;

// A function's number is that of its first role in `probed`.
std::shared_ptr<const Script> script_of(Contract contract, const Contract& probed, const GoBinary& binary) {
  Script script{.type_name = [&binary](std::uint64_t descriptor) { return type_name(binary, descriptor); }};
  protocol::RoleSet found = 0;
  for (const Contract::Role& each : probed.roles) {
    protocol::RoleSet roles = 0;
    for (std::uint32_t role = 0; role < contract.roles.size(); ++role) {
      const std::string& function = contract.roles[role].function;
      if (protocol::names_function(function, each.function) || protocol::names_function(each.function, function)) {
        roles |= protocol::only(role);
      }
    }
    script.probed.push_back(roles & ~found);
    found |= roles;
  }
  if (const protocol::RoleSet missing = contract.bound_roles() & ~found; missing != 0) {
    throw Error("the trace does not follow " + contract.roles[std::countr_zero(missing)].function,
                "record with a --role for that function");
  }
  script.contract = std::move(contract);
  return std::make_shared<const Script>(std::move(script));
}

}  // namespace

std::shared_ptr<const Script> script_for(const WatchOptions& options, const GoBinary& binary) {
  if (options.protocol.empty()) {
    return nullptr;
  }
  const Contract contract = read_contract(options.protocol, options.casting);
  return script_of(contract, contract, binary);
}

std::shared_ptr<const Script> script_for(const WatchOptions& options, Playback& trace, const std::string& name) {
  const std::string& recorded = trace.opening().contract;
  if (recorded.empty() && !options.protocol.empty()) {
    throw Error(name + " has no types of messages, as it was recorded without a protocol",
                "record with --protocol and --role; a replay may then change the protocol and the labels");
  }
  if (recorded.empty()) {
    return nullptr;
  }
  const Contract probed = protocol::decode_contract(recorded, name);
  Casting casting = options.casting;
  for (const Contract::Role& role : options.casting.roles.empty() ? probed.roles : std::vector<Contract::Role>()) {
    casting.roles.insert(casting.roles.end(), role.function.empty() ? 0 : 1, role.name + "=" + role.function);
  }
  return script_of(options.protocol.empty() ? probed : read_contract(options.protocol, casting), probed,
                   trace.binary());
}

std::vector<RoleFunction> role_functions(const Script& script) {
  std::vector<RoleFunction> functions;
  for (std::uint32_t number = 0; number < script.probed.size(); ++number) {
    if (script.probed[number] != 0) {
      const std::string& given = script.contract.roles[number].function;
      functions.push_back({number, given, std::bind_front(protocol::names_function, given)});
    }
  }
  return functions;
}

}  // namespace chanwatch
