#include "session/output/streams.hpp"

#include <fcntl.h>

#include <tuple>

#include "base/error.hpp"
#include "session/output/console.hpp"
#include "session/output/write_queue.hpp"

namespace chanwatch {

Streams::Streams(int text_descriptor, std::string json)
    : text_descriptor_(text_descriptor), json_name_(std::move(json)) {
  if (json_name_.empty()) {
    return;
  }
  json_ = Descriptor(json_name_ == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                       : open(json_name_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!json_) {
    throw system_error("cannot write " + json_name_,
                       "give --json a file that can be written, or - for standard output");
  }
}

void Streams::copy_text_to(const std::string& path) {
  copy_ = Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!copy_) {
    throw system_error("cannot write " + path, "give --output-dir a directory that can be written");
  }
}

void Streams::empty_json() {
  if (json_ && json_name_ != "-") {
    std::ignore = ftruncate(json_.get(), 0);  // Fails harmlessly on a pipe or device.
  }
}

void Streams::write_text(std::string_view text, std::string_view copy) {
  const std::lock_guard lock(text_mutex_);
  write_to(text_descriptor_, text);
  if (copy_) {
    write_to(copy_.get(), copy);
  }
}

bool Streams::is_busy() {
  return WriteQueue::is_full() || !std::unique_lock(text_mutex_, std::try_to_lock) ||
         !std::unique_lock(json_mutex_, std::try_to_lock);
}

void Streams::write_json(std::string_view line) {
  const std::lock_guard lock(json_mutex_);
  if (json_ && !write_to(json_.get(), line)) {
    console::error(system_error("cannot write " + json_name_).what(), "the text report still has every finding");
    json_ = {};
    failed_ = true;
  }
}

}  // namespace chanwatch
