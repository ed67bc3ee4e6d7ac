#include "collector/recording/trace_file.hpp"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <filesystem>

#include "base/error.hpp"
#include "base/writable.hpp"

namespace chanwatch::record {
namespace {

namespace fs = std::filesystem;

constexpr int poll_milliseconds = 100;
constexpr int polls_to_give_up = 30;
constexpr const char* name_another = "give --record a new file that can be written";

Error taken(const std::string& path) {
  return Error(path + " exists, and a recording never replaces a file", "move it away, or give --record another name");
}

Error unread(const std::string& path) { return Error("cannot write " + path + ": nothing reads it"); }

}  // namespace

TraceFile::TraceFile(std::string path) : path_(std::move(path)) {
  if (path_ == "-") return;
  if (is_taken()) throw taken(path_);
  if (!can_write(path_)) throw system_error("cannot write " + path_, name_another);
}

bool TraceFile::is_taken() const {
  struct stat file{};
  if (stat(path_.c_str(), &file) != 0) return lstat(path_.c_str(), &file) == 0;
  return S_ISREG(file.st_mode) ? file.st_size > 0 : !S_ISFIFO(file.st_mode) && !S_ISCHR(file.st_mode);
}

// The lock keeps a second recorder from a file that is still empty.
bool TraceFile::claim(int flags) {
  if (path_ != "-" && is_taken()) return false;
  Descriptor file(path_ == "-"
                      ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                      : ::open(path_.c_str(), flags | O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666));
  if (!file && errno == ENXIO) throw unread(path_);
  if (!file) throw system_error("cannot write " + path_, name_another);
  if (std::error_code absent; path_ != "-" && fs::is_regular_file(path_, absent) &&
                              ((flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) || is_taken())) {
    return false;
  }
  descriptor_ = std::move(file);
  return true;
}

void TraceFile::open() {
  if (!claim(0)) throw taken(path_);
}

// By now nobody could interrupt a wait for a pipe's reader.
void TraceFile::open_beside() {
  const std::string wanted = path_;
  for (int number = 2; !claim(O_NONBLOCK); ++number) path_ = wanted + "." + std::to_string(number);
}

void TraceFile::write(std::string_view bytes, const std::stop_token& stop) {
  struct stat file{};
  const bool may_block = fstat(descriptor_.get(), &file) != 0 || !S_ISREG(file.st_mode);
  for (int idle = 0; !bytes.empty();) {
    pollfd room{descriptor_.get(), POLLOUT, 0};
    abandoned_ = abandoned_ || idle == polls_to_give_up;
    if (abandoned_) throw unread(path_);
    if (may_block && poll(&room, 1, poll_milliseconds) <= 0) {
      idle += stop.stop_requested() ? 1 : 0;
      continue;
    }
    // A pipe that has room takes this much without blocking.
    const ssize_t written = ::write(descriptor_.get(), bytes.data(),
                                    may_block ? std::min<std::size_t>(bytes.size(), PIPE_BUF) : bytes.size());
    if (written < 0 && errno != EINTR && errno != EAGAIN) throw system_error("cannot write " + path_);
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
    idle = 0;
  }
}

void TraceFile::write(const PackedChunk& chunk, std::uint64_t sequence, const std::stop_token& stop) {
  write(std::string(bytes_of(chunk.header(sequence))) + chunk.stored, stop);
}

}  // namespace chanwatch::record
