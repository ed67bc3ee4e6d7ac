#include "collector/record/trace_file.hpp"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>

#include <filesystem>

#include "report/error.hpp"

namespace chanwatch::record {
namespace {

namespace fs = std::filesystem;

constexpr int poll_milliseconds = 100;
constexpr int polls_to_give_up = 30;
constexpr const char* name_another = "give --record a new file that can be written";

Error taken(const std::string& path) {
  return Error(path + " exists, and a recording never replaces a file", "move it away, or give --record another name");
}

}  // namespace

TraceFile::TraceFile(std::string path) : path_(std::move(path)) {
  if (path_ == "-") return;
  if (is_taken()) throw taken(path_);
  std::error_code absent;
  const fs::path needed = fs::exists(path_, absent) ? fs::path(path_) : fs::path(path_).remove_filename() / ".";
  if (faccessat(AT_FDCWD, needed.c_str(), W_OK, AT_EACCESS) != 0) {
    throw system_error("cannot write " + path_, name_another);
  }
}

bool TraceFile::is_taken() const {
  struct stat file{};
  if (stat(path_.c_str(), &file) != 0) return lstat(path_.c_str(), &file) == 0;
  return S_ISREG(file.st_mode) ? file.st_size > 0 : !S_ISFIFO(file.st_mode) && !S_ISCHR(file.st_mode);
}

void TraceFile::open() {
  if (path_ == "-") {
    descriptor_ = Descriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  } else if (is_taken()) {
    throw taken(path_);
  } else {
    descriptor_ = Descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0666));
  }
  if (!descriptor_) throw system_error("cannot write " + path_, name_another);
}

void TraceFile::open_beside() {
  const std::string wanted = path_;
  for (int number = 2; wanted != "-" && is_taken(); ++number) path_ = wanted + "." + std::to_string(number);
  open();
}

void TraceFile::write(std::string_view bytes, const std::stop_token& stop) {
  struct stat file{};
  const bool may_block = fstat(descriptor_.get(), &file) != 0 || !S_ISREG(file.st_mode);
  for (int idle = 0; !bytes.empty();) {
    pollfd room{descriptor_.get(), POLLOUT, 0};
    abandoned_ = abandoned_ || idle == polls_to_give_up;
    if (abandoned_) throw Error("cannot write " + path_ + ": nothing reads it");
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
