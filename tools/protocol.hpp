#pragma once

#include <string>
#include <vector>

namespace chanwatch {

struct ProtocolOptions {
  std::string action;
  std::string file;
  std::string name;
  std::vector<std::string> import_paths;
  std::size_t capacity = 1;
  std::size_t most_states = 1'000'000;
  std::string role;
  std::string format;
  std::string output;
  std::string package;
};

int protocol_command(const ProtocolOptions& options);

}  // namespace chanwatch
