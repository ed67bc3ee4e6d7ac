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

// Whether this host lets us probe processes: "kernel", "uprobes", "capabilities", "bpf" and "attach".
std::vector<HostCheck> check_probing();

// The checks of check_probing, then whether we may read and pause processes: "ptrace".
std::vector<HostCheck> check_host();

// What to do about a process that we may not read, given the rights that we hold.
std::string how_to_read_others();

}  // namespace chanwatch
