#include "session/output/write_queue.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>

#include "base/descriptor.hpp"
#include "base/quiet_thread.hpp"
#include "session/commands.hpp"
#include "session/live/signals.hpp"
#include "session/output/console.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t most_queued_bytes = 32 << 20;
constexpr auto patience = std::chrono::seconds(2);

bool write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(descriptor, text.data(), text.size());
    if (written < 0 && errno != EINTR) {
      return false;
    }
    text.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

// What waits for one reader. Descriptors of the same file share it, which keeps their text in order.
class Backlog {
 public:
  explicit Backlog(int descriptor) : file_(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)) {}

  bool add(std::string_view text) {
    const std::lock_guard lock(mutex_);
    if (failure_ != 0) {
      errno = failure_;
      return false;
    }
    full_ = !texts_.empty() && bytes_ + text.size() > most_queued_bytes;
    if (full_) {
      lost_lines_ += std::ranges::count(text, '\n');
    } else {
      bytes_ += texts_.emplace_back(text).size();
      changed_.notify_all();
    }
    return true;
  }

  [[noreturn]] void serve() {
    for (std::unique_lock lock(mutex_);;) {
      changed_.wait(lock, [&] { return !texts_.empty(); });
      const std::string& text = texts_.front();
      lock.unlock();
      const int failure = write_all(file_.get(), text) ? 0 : errno;
      lock.lock();
      failure_ = failure_ != 0 ? failure_ : failure;
      bytes_ -= text.size();
      texts_.pop_front();
      full_ = false;
      changed_.notify_all();
    }
  }

  // Returns how many lines a slow reader has not got. One that has closed its end wanted no more.
  std::size_t drain() {
    std::unique_lock lock(mutex_);
    while (!texts_.empty() && !abandoned_) {
      abandoned_ = changed_.wait_for(lock, patience) == std::cv_status::timeout && Signals::asked_to_end();
    }
    std::size_t lost = lost_lines_;
    for (const std::string& text : texts_) {
      lost += std::ranges::count(text, '\n');
    }
    return lost;
  }

  bool is_full() const { return full_; }

 private:
  const Descriptor file_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::string> texts_;  // The first is being written.
  std::size_t bytes_ = 0;
  std::size_t lost_lines_ = 0;
  int failure_ = 0;
  bool abandoned_ = false;
  std::atomic<bool> full_ = false;
};

// They last as long as the process, since a thread that is blocked in a write cannot be joined.
class Backlogs {
 public:
  static Backlogs& instance() {
    static auto* const backlogs = new Backlogs;
    return *backlogs;
  }

  Backlog& of(int descriptor, const struct stat& file) {
    const std::lock_guard lock(mutex_);
    const auto [known, added] = by_file_.try_emplace({file.st_dev, file.st_ino}, descriptor);
    if (added) {
      start_quiet_thread([backlog = &known->second] { backlog->serve(); }).detach();
    }
    return known->second;
  }

  std::vector<Backlog*> all() {
    const std::lock_guard lock(mutex_);
    std::vector<Backlog*> backlogs;
    backlogs.reserve(by_file_.size());
    for (auto& [file, backlog] : by_file_) {
      backlogs.push_back(&backlog);
    }
    return backlogs;
  }

 private:
  std::mutex mutex_;
  std::map<std::pair<dev_t, ino_t>, Backlog> by_file_;
};

std::atomic<bool> queuing = false;

std::size_t drain_all() {
  std::size_t lost = 0;
  for (Backlog* backlog : Backlogs::instance().all()) {
    lost += backlog->drain();
  }
  return lost;
}

}  // namespace

bool write_to(int descriptor, std::string_view text) {
  struct stat file{};
  if (!queuing || fstat(descriptor, &file) != 0 ||
      !(S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) || isatty(descriptor) == 1)) {
    return write_all(descriptor, text);
  }
  return Backlogs::instance().of(descriptor, file).add(text);
}

WriteQueue::WriteQueue() { queuing = true; }

WriteQueue::~WriteQueue() {
  drain_all();
  queuing = false;
}

bool WriteQueue::finish() {
  const std::size_t lost = drain_all();
  if (lost > 0) {
    console::error(fmt::format("{} lines of output are lost, as their reader stopped reading", lost),
                   "send the output to a file, or to a program that keeps up");
  }
  return lost == 0;
}

bool WriteQueue::is_full() { return std::ranges::any_of(Backlogs::instance().all(), &Backlog::is_full); }

int with_write_queue(const std::function<int()>& command) {
  WriteQueue queue;
  const int ended = command();
  return queue.finish() || ended == status::findings ? ended : status::failed;
}

}  // namespace chanwatch
