#include "collector/details/files.hpp"

#include <algorithm>

#include "collector/process/connections.hpp"

namespace chanwatch::details {
namespace {

using File = WaitDetails::File;

constexpr std::size_t most_of_a_stack = 8;
constexpr std::uint64_t longest_path = 108;
constexpr std::string_view file_method = "internal/poll.(*FD).";
constexpr std::string_view socket_method = "net.(*netFD).";  // Its poll.FD comes first.

bool has_file(const CompiledFunction* function) {
  return function != nullptr && !function->wrapper && function->name.find(".func") == std::string_view::npos &&
         (function->name.starts_with(file_method) || function->name.starts_with(socket_method));
}

File::Use use_in(std::string_view function) {
  const auto has = [&](std::string_view word) { return function.find(word) != std::string_view::npos; };
  return has(").connect")               ? File::Use::Connect
         : has("ccept")                 ? File::Use::Accept
         : has("Write") || has("write") ? File::Use::Write
         : has("Read") || has("read")   ? File::Use::Read
                                        : File::Use::Other;
}

class FileReader {
 public:
  explicit FileReader(const Subject& subject) : subject_(subject), target_(subject.reader.target()) {}

  std::optional<File> of(std::uint32_t member) const {
    const std::optional<LiveStack> stack = subject_.read(member);
    if (!stack || stack->is_sample) return std::nullopt;
    std::optional<File> file;
    for (const LiveStack::Frame& frame : stack->frames) {
      if (!has_file(frame.function)) continue;
      const Address receiver(subject_.reader.read(frame.base + 8, 8, &*stack).value_or(0));
      const std::optional<std::uint64_t> descriptor = field(receiver, "internal/poll.FD", "Sysfd");
      if (!file && descriptor && *descriptor <= INT32_MAX)
        file = {subject_.snapshot.goroutines[member].id, {}, static_cast<std::int32_t>(*descriptor)};
      if (!file || descriptor != file->descriptor) continue;
      file->use = use_in(frame.function->name);
      if (frame.function->name.starts_with(socket_method)) file->peer = peer_of(receiver);
    }
    return file;
  }

 private:
  std::optional<std::uint64_t> field(Address object, std::string_view type, std::string_view name, int word = 0) const {
    const StructLayout* layout = subject_.binary().runtime_struct(type);
    if (layout == nullptr || !layout->fields.contains(name)) return std::nullopt;
    return target_.read_word(object + layout->fields.find(name)->second.offset + 8 * word);
  }

  std::string bytes_in(Address object, std::string_view type, std::string_view name) const {
    std::string bytes(std::min(field(object, type, name, 1).value_or(0), longest_path), '\0');
    return target_.read(Address(field(object, type, name).value_or(0)), std::as_writable_bytes(std::span(bytes)))
               ? bytes
               : "";
  }

  std::string peer_of(Address socket) const {
    const Address methods(field(socket, "net.netFD", "raddr").value_or(0));
    const Address peer(field(socket, "net.netFD", "raddr", 1).value_or(0));
    const std::string type =
        type_name(subject_.binary(), target_.link_time(Address(target_.read_word(methods + 8).value_or(0))));
    if (type == "*net.UnixAddr") {
      const std::string name = bytes_in(peer, type.substr(1), "Name");
      return name == "@" ? "" : name;
    }
    if (type != "*net.TCPAddr" && type != "*net.UDPAddr") return {};
    const std::string address = bytes_in(peer, type.substr(1), "IP");
    return address_text(std::vector<std::uint8_t>(address.begin(), address.end()),
                        field(peer, type.substr(1), "Port").value_or(0));
  }

  const Subject& subject_;
  const Target& target_;
};

}  // namespace

void add_files(const Subject& subject, std::span<const GoroutineId> involved, std::optional<pid_t> pid,
               WaitDetails& details) {
  const FileReader reader(subject);
  std::vector<int> descriptors;
  std::vector<std::size_t> asked;
  for (const std::vector<std::uint32_t>& group : subject.groups) {
    if (std::ranges::none_of(subject.stack_of(group[0]).frames,
                             [&](StackFrame frame) { return has_file(subject.binary().function_at(frame.pc)); }))
      continue;
    const bool holds_lock = std::ranges::count(details.holdings, subject.snapshot.goroutines[group[0]].id,
                                               &WaitDetails::Holding::example) > 0;
    for (std::size_t rank = 0; rank < group.size(); ++rank) {
      const bool is_involved = std::ranges::binary_search(involved, subject.snapshot.goroutines[group[rank]].id);
      const std::optional<File> file = (rank < most_of_a_stack && subject.is_still_waiting(group[rank])) || is_involved
                                           ? reader.of(group[rank])
                                           : std::nullopt;
      if (!file) continue;
      if (pid && (holds_lock || (is_involved && !details.locks.empty()) ||
                  (file->use != File::Use::Read && file->use != File::Use::Accept))) {
        descriptors.push_back(file->descriptor);
        asked.push_back(details.files.size());
      }
      details.files.push_back(*file);
    }
  }
  for (std::size_t index = 0;
       OpenFile & open : asked.empty() ? std::vector<OpenFile>() : describe_descriptors(*pid, descriptors)) {
    File& file = details.files[asked[index++]];
    file = {file.goroutine,       file.use,
            file.descriptor,      open.peer.empty() ? file.peer : open.peer,
            std::move(open.name), std::move(open.state),
            open.send_queue,      open.receive_queue};
  }
}

}  // namespace chanwatch::details
