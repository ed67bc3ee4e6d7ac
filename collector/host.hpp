#pragma once

#include <string>
#include <vector>

namespace chanwatch {

struct HostCheck {
  std::string name;
  bool ok = false;
  std::string detail;  // What was found.
  std::string remedy;  // Empty when ok.
};

// Whether this host lets us probe processes: "kernel", "uprobes", "capabilities" and "bpf".
std::vector<HostCheck> check_probing();

// The checks of check_probing, then whether we may read and pause processes: "ptrace".
std::vector<HostCheck> check_host();

}  // namespace chanwatch
