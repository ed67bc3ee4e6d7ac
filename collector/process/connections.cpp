#include "collector/process/connections.hpp"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <linux/unix_diag.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <vector>

#include "base/descriptor.hpp"
#include "base/quiet_thread.hpp"
#include "collector/process/procfs.hpp"

namespace chanwatch {
namespace {

// The kernel's numbers. glibc's header has them too, but clashes with the one that has all of tcp_info.
enum State : std::uint8_t { Established = 1, SynSent = 2, TimeWait = 6, Listen = 10 };

constexpr std::size_t largest_reply = 32 << 10;
constexpr int unix_connected = 3;
constexpr std::uint32_t long_wait_ms = 5'000;

using Inodes = absl::flat_hash_set<std::uint64_t>;

using Folder = std::unique_ptr<DIR, int (*)(DIR*)>;

// Only its owner may list a process's fd folder. Its fdinfo is slower, but takes only the right to ptrace it. It
// also gives the inodes of other files, which match a socket's only by rare chance.
std::optional<Inodes> sockets_of(pid_t pid) {
  const Folder links(::opendir(proc_path(pid, "fd").c_str()), ::closedir);
  const Folder notes(links == nullptr ? ::opendir(proc_path(pid, "fdinfo").c_str()) : nullptr, ::closedir);
  DIR* const folder = links == nullptr ? notes.get() : links.get();
  if (folder == nullptr) return std::nullopt;
  const std::string_view label = links == nullptr ? "\nino:\t" : "socket:[";
  Inodes inodes;
  while (const dirent* entry = ::readdir(folder)) {
    std::array<char, 128> text{};
    if (links != nullptr) {
      ::readlinkat(::dirfd(folder), entry->d_name, text.data(), text.size() - 1);
    } else if (const Descriptor note(::openat(::dirfd(folder), entry->d_name, O_RDONLY | O_CLOEXEC)); note) {
      std::ignore = ::read(note.get(), text.data(), text.size() - 1);
    }
    if (const std::size_t at = std::string_view(text.data()).find(label); at != std::string_view::npos) {
      inodes.insert(std::strtoull(text.data() + at + label.size(), nullptr, 10));
    }
  }
  return inodes;
}

// It reports on the network namespace in which it was made.
Descriptor open_diagnostics(pid_t pid) {
  const auto make = [] { return Descriptor(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)); };
  const std::string path = proc_path(pid, "ns/net");
  if (std::error_code failure; std::filesystem::equivalent(path, "/proc/self/ns/net", failure)) return make();
  Descriptor made;
  try {
    start_quiet_thread([&] {
      const Descriptor space(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
      if (space && ::setns(space.get(), CLONE_NEWNET) == 0) made = make();
    }).join();
  } catch (const std::system_error&) {
    return {};
  }
  return made;
}

template <typename Value>
Value copy_of(std::string_view bytes) {
  Value value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

std::string_view after(std::string_view bytes, std::size_t length) {
  return bytes.substr(std::min<std::size_t>(bytes.size(), NLMSG_ALIGN(length)));
}

std::string_view attribute(std::string_view attributes, std::uint16_t type) {
  for (nlattr head{}; (head = copy_of<nlattr>(attributes)).nla_len >= sizeof head;
       attributes = after(attributes, head.nla_len)) {
    if (head.nla_type == type) return after(attributes.substr(0, head.nla_len), sizeof head);
  }
  return {};
}

// Calls `visit` with each socket's record and attributes. Returns whether the list was whole.
template <typename Record, typename Query, typename Visit>
bool list_sockets(const Descriptor& diagnostics, const Query& query, Visit visit) {
  struct {
    nlmsghdr head;
    Query query;
  } const request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP, 0, 0}, query};
  if (::send(diagnostics.get(), &request, sizeof request, 0) < 0) return false;
  std::vector<char> buffer(largest_reply);
  for (ssize_t size = 0; (size = ::recv(diagnostics.get(), buffer.data(), buffer.size(), MSG_DONTWAIT)) > 0;) {
    std::string_view rest(buffer.data(), size);
    for (nlmsghdr head{}; (head = copy_of<nlmsghdr>(rest)).nlmsg_len >= sizeof head;
         rest = after(rest, head.nlmsg_len)) {
      const std::string_view body = after(rest.substr(0, head.nlmsg_len), sizeof head);
      if (head.nlmsg_type != SOCK_DIAG_BY_FAMILY) return head.nlmsg_type == NLMSG_DONE && copy_of<int>(body) == 0;
      visit(copy_of<Record>(body), after(body, sizeof(Record)));
    }
  }
  return false;
}

struct TcpSocket {
  std::uint8_t state = 0;
  std::uint16_t port = 0;
  std::uint16_t peer_port = 0;
  bool has_received = false;
  bool owes_answer = false;  // And has for long.
  bool sent_last = true;
  std::uint64_t inode = 0;
  std::vector<std::uint8_t> peer;
  std::uint32_t send_queue = 0;
  std::uint32_t receive_queue = 0;
};

struct Sockets {
  std::vector<TcpSocket> tcp;
  std::uint32_t accepted_unix = 0;  // Those have their listener's name.
  std::uint32_t unix_to_itself = 0;
};

// The times are how long ago, in ticks, so a quick answer has the time of its question. So may the question
// that follows a TLS 1.3 handshake, which is the client's third segment to the server's one.
TcpSocket tcp_socket(const inet_diag_msg& record, const tcp_info& info) {
  const bool sent = info.tcpi_data_segs_out > 0;
  const bool received = info.tcpi_data_segs_in > 0;
  const bool only_shook_hands = info.tcpi_data_segs_in == 3 && info.tcpi_data_segs_out == 1 &&
                                info.tcpi_last_data_recv == info.tcpi_last_data_sent;
  const auto* peer = reinterpret_cast<const std::uint8_t*>(record.id.idiag_dst);
  return {record.idiag_state,
          ntohs(record.id.idiag_sport),
          ntohs(record.id.idiag_dport),
          received,
          received && info.tcpi_last_data_recv >= long_wait_ms &&
              (!sent || only_shook_hands || info.tcpi_last_data_recv < info.tcpi_last_data_sent),
          sent && (!received || info.tcpi_last_data_sent < info.tcpi_last_data_recv),
          record.idiag_inode,
          {peer, peer + (record.idiag_family == AF_INET ? sizeof(in_addr) : sizeof(in6_addr))},
          record.idiag_wqueue,
          record.idiag_rqueue};
}

std::optional<Sockets> ask_diagnostics(pid_t pid, const Inodes& own, std::uint32_t tcp_states) {
  const Descriptor diagnostics = open_diagnostics(pid);
  Sockets sockets;
  const auto list_tcp = [&](std::uint8_t family) {
    const inet_diag_req_v2 query{.sdiag_family = family,
                                 .sdiag_protocol = IPPROTO_TCP,
                                 .idiag_ext = 1 << (INET_DIAG_INFO - 1),
                                 .idiag_states = tcp_states};
    return list_sockets<inet_diag_msg>(
        diagnostics, query, [&](const inet_diag_msg& record, std::string_view attributes) {
          if (own.contains(record.idiag_inode)) {
            sockets.tcp.push_back(tcp_socket(record, copy_of<tcp_info>(attribute(attributes, INET_DIAG_INFO))));
          }
        });
  };
  const auto take_unix = [&](const unix_diag_msg& record, std::string_view attributes) {
    const auto peer = copy_of<std::uint32_t>(attribute(attributes, UNIX_DIAG_PEER));
    if (own.contains(record.udiag_ino) && record.udiag_type != SOCK_DGRAM &&
        !attribute(attributes, UNIX_DIAG_NAME).empty() && peer != 0) {
      ++sockets.accepted_unix;
      sockets.unix_to_itself += own.contains(peer) ? 1 : 0;
    }
  };
  const unix_diag_req query{
      .sdiag_family = AF_UNIX, .udiag_states = 1 << Established, .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER};
  return diagnostics && list_tcp(AF_INET) && list_tcp(AF_INET6) &&
                 list_sockets<unix_diag_msg>(diagnostics, query, take_unix)
             ? std::optional(std::move(sockets))
             : std::nullopt;
}

std::vector<std::string> columns_of(const std::string& line) { return absl::StrSplit(line, ' ', absl::SkipEmpty()); }

// Such as "0A", or the port of "0100007F:1F90".
std::uint32_t last_hex(const std::string& column) {
  return std::strtoul(column.c_str() + column.find(':') + 1, nullptr, 16);
}

// An address is printed as numbers of 32 bits, each in the processor's order.
TcpSocket tcp_socket(const std::vector<std::string>& columns) {
  TcpSocket socket{.state = static_cast<std::uint8_t>(last_hex(columns[3])),
                   .port = static_cast<std::uint16_t>(last_hex(columns[1])),
                   .peer_port = static_cast<std::uint16_t>(last_hex(columns[2])),
                   .inode = std::strtoull(columns[9].c_str(), nullptr, 10),
                   .send_queue = last_hex(columns[4].substr(0, 8)),
                   .receive_queue = last_hex(columns[4])};
  for (std::size_t at = 0; at + 8 < columns[2].size(); at += 8) {
    std::ranges::copy(std::bit_cast<std::array<std::uint8_t, 4>>(last_hex(columns[2].substr(at, 8))),
                      std::back_inserter(socket.peer));
  }
  return socket;
}

// Anyone may read these, of any namespace.
Sockets read_tables(pid_t pid, const Inodes& own) {
  const auto is_own = [&](const std::vector<std::string>& columns, std::size_t inode_column) {
    std::uint64_t inode = 0;
    return inode_column < columns.size() && absl::SimpleAtoi(columns[inode_column], &inode) && own.contains(inode);
  };
  Sockets sockets;
  std::string line;
  for (const char* name : {"net/tcp", "net/tcp6"}) {
    // sl local_address rem_address st tx_queue:rx_queue tr:tm->when retrnsmt uid timeout inode
    for (std::ifstream table(proc_path(pid, name)); std::getline(table, line);) {
      if (const std::vector<std::string> columns = columns_of(line); is_own(columns, 9)) {
        sockets.tcp.push_back(tcp_socket(columns));
      }
    }
  }
  // Num RefCount Protocol Flags Type St Inode Path
  for (std::ifstream table(proc_path(pid, "net/unix")); std::getline(table, line);) {
    if (const std::vector<std::string> columns = columns_of(line); is_own(columns, 6) && columns.size() > 7 &&
                                                                   last_hex(columns[4]) != SOCK_DGRAM &&
                                                                   last_hex(columns[5]) == unix_connected) {
      ++sockets.accepted_unix;
    }
  }
  return sockets;
}

Connections count(const Sockets& sockets, bool knows_who_sent_last) {
  absl::flat_hash_set<std::uint16_t> listening;
  absl::flat_hash_set<std::pair<std::uint16_t, std::uint16_t>> ends;
  for (const TcpSocket& socket : sockets.tcp) {
    if (socket.state == Listen) listening.insert(socket.port);
    ends.emplace(socket.port, socket.peer_port);
  }
  Connections counts{.clients = sockets.accepted_unix,
                     .calls_to_itself = sockets.unix_to_itself,
                     .knows_who_sent_last = knows_who_sent_last};
  for (const TcpSocket& socket : sockets.tcp) {
    if (socket.state != Established && socket.state != SynSent) continue;
    if (listening.contains(socket.port)) {
      ++counts.clients;
      counts.waiting_clients += socket.owes_answer ? 1 : 0;
    } else if (ends.contains({socket.peer_port, socket.port})) {
      ++counts.calls_to_itself;
    } else {
      // Some servers speak first.
      counts.calls_to_others += socket.sent_last || !socket.has_received ? 1 : 0;
    }
  }
  return counts;
}

}  // namespace

std::optional<Connections> count_connections(pid_t pid) {
  const std::optional<Inodes> own = sockets_of(pid);
  if (!own) return std::nullopt;
  const std::optional<Sockets> sockets =
      own->empty() ? Sockets{} : ask_diagnostics(pid, *own, 1 << Established | 1 << SynSent | 1 << Listen);
  return sockets ? count(*sockets, true) : count(read_tables(pid, *own), false);
}

std::string address_text(std::span<const std::uint8_t> address, std::uint16_t port) {
  constexpr std::array<std::uint8_t, 12> mapped{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  if (address.size() == sizeof(in6_addr) && std::ranges::equal(address.first(mapped.size()), mapped)) {
    address = address.subspan(mapped.size());
  }
  const bool is_short = address.size() == sizeof(in_addr);
  if (!is_short && address.size() != sizeof(in6_addr)) return {};
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(is_short ? AF_INET : AF_INET6, address.data(), text.data(), text.size());
  return (is_short ? std::string(text.data()) : "[" + std::string(text.data()) + "]") + ":" + std::to_string(port);
}

std::vector<OpenFile> describe_descriptors(pid_t pid, std::span<const int> descriptors) {
  constexpr std::array states{"",          "ESTAB",  "SYN-SENT",   "SYN-RECV", "FIN-WAIT-1", "FIN-WAIT-2",
                              "TIME-WAIT", "UNCONN", "CLOSE-WAIT", "LAST-ACK", "LISTEN",     "CLOSING"};
  constexpr std::string_view label = "socket:[";
  std::vector<OpenFile> files;
  std::vector<std::uint64_t> inodes;
  for (const int descriptor : descriptors) {
    std::error_code unreadable;
    const std::string name =
        std::filesystem::read_symlink(proc_path(pid, "fd/" + std::to_string(descriptor)), unreadable);
    inodes.push_back(name.starts_with(label) ? std::strtoull(name.c_str() + label.size(), nullptr, 10) : 0);
    files.push_back({name});
  }
  Inodes own(inodes.begin(), inodes.end());
  own.erase(0);
  const std::optional<Sockets> asked = own.empty() ? Sockets{} : ask_diagnostics(pid, own, ~(1U << TimeWait));
  const Sockets sockets = asked ? *asked : read_tables(pid, own);
  for (std::size_t index = 0; index < files.size(); ++index) {
    const auto socket = std::ranges::find(sockets.tcp, inodes[index], &TcpSocket::inode);
    if (socket == sockets.tcp.end() || socket->state >= states.size()) continue;
    files[index] = {files[index].name, socket->peer_port == 0 ? "" : address_text(socket->peer, socket->peer_port),
                    states[socket->state], socket->send_queue, socket->receive_queue};
  }
  return files;
}

}  // namespace chanwatch
