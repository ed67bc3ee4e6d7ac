#pragma once

#include <sys/types.h>

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace chanwatch {

// Which processes are meant. A process must be in one of the cgroups, if any is given, and likewise have one of the
// executables. With neither, it is every process in view.
struct Selector {
  std::vector<std::string> cgroups;      // Directories, or paths from the root of the cgroups. With all below them.
  std::vector<std::string> executables;  // Patterns of the path, or with no slash of the file's name.
};

// Tells a file from another at the same path, and from itself once it has been written to.
struct FileIdentity {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::int64_t written = 0;

  auto operator<=>(const FileIdentity&) const = default;
};

std::optional<FileIdentity> identity_of(const std::string& path);

struct Candidate {
  pid_t pid = 0;
  std::uint64_t started = 0;  // Tells it from a later process with its id.
  FileIdentity file;
  std::string executable;
};

struct Discovery {
  std::vector<Candidate> candidates;  // By id. They need not be Go programs.
  std::size_t unreadable = 0;         // Processes that we have no right to read.
};

// Says which of a selector's cgroups does not exist, if one does not.
std::optional<std::string> missing_cgroup(const Selector& selector);
Discovery discover(const Selector& selector);

std::string container_of(pid_t pid);  // Its 64 hex digits, from the name of its cgroup. Empty if it has none.

}  // namespace chanwatch
