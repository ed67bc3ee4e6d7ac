#pragma once

#include "session/commands.hpp"

namespace chanwatch {

namespace protocol {
struct Contract;
struct Protocol;
}  // namespace protocol

struct ProtocolOptions {
  std::string action;
  std::string file;
  RoleBindings bindings;
  std::size_t capacity = 1;
  std::size_t most_states = 1'000'000;
  std::string format;
  std::string output;
  std::string package;
  std::string source;
  std::string tags;
  std::string json;
  GateOptions gate;
};

int protocol_command(const ProtocolOptions& options);

// These two read Go source.
int verify_command(const protocol::Protocol& whole, const ProtocolOptions& options);
int synth_command(const ProtocolOptions& options);

// These throw Error if the protocol is ill-formed, or the bindings do not fit it.
protocol::Contract bind_contract(const protocol::Protocol& whole, const RoleBindings& bindings);
protocol::Contract read_contract(const std::string& file, const RoleBindings& bindings);

}  // namespace chanwatch
