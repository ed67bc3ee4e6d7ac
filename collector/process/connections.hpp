#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace chanwatch {

// Counts of a process's stream sockets that are open at both ends.
struct Connections {
  std::uint32_t clients = 0;          // It accepted them.
  std::uint32_t waiting_clients = 0;  // Those of them that sent the last data, 5 s ago or more.
  // It made these.
  std::uint32_t calls_to_itself = 0;  // All of them, as their other ends show which are answered.
  std::uint32_t calls_to_others = 0;  // Those that have had no answer to the last data that it sent.
  // Otherwise no client counts as waiting, and every connection that it made counts as a call.
  bool knows_who_sent_last = true;
};

// Asks the kernel, as `ss` does, and touches no socket. Nothing without the right to list the process's descriptors.
// Who sent last is known in our own network namespace, and in one that we may enter.
std::optional<Connections> count_connections(pid_t pid);

// What one of a process's descriptors is open on. All is empty if that cannot be read.
struct OpenFile {
  std::string name;   // A path, or such as "pipe:[31337]".
  std::string peer;   // The rest is for a TCP socket.
  std::string state;  // As `ss` names it.
  std::uint32_t send_queue = 0;
  std::uint32_t receive_queue = 0;
};
std::vector<OpenFile> describe_descriptors(pid_t pid, std::span<const int> descriptors);

std::string address_text(std::span<const std::uint8_t> address, std::uint16_t port);  // Of IPv4 or IPv6.

}  // namespace chanwatch
