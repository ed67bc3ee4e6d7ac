#include "base/isolated.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <utility>

#include "base/error.hpp"

namespace chanwatch {
namespace {

// An answer is one of these, the size of the rest, and the rest.
enum class Tag : char { Result, Error, Failure };
constexpr std::size_t header_size = 1 + sizeof(std::size_t);

std::pair<Tag, std::string> attempt(const std::function<std::string()>& work) {
  try {
    return {Tag::Result, work()};
  } catch (const Error& error) {
    return {Tag::Error, error.what() + ('\0' + error.remedy())};
  } catch (const std::bad_alloc&) {
    return {Tag::Failure, "ran out of memory"};
  } catch (const std::exception& error) {
    return {Tag::Failure, std::string("met a bug in chanwatch: ") + error.what()};
  }
}

// It must not unwind into the frames that it shares with the parent.
[[noreturn]] void run_child(const std::function<std::string()>& work, pid_t parent, int pipe) noexcept {
  constexpr int answer = STDERR_FILENO + 1;
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent || dup2(pipe, answer) < 0) {
    _exit(1);
  }
  // The parent's descriptors may keep probes in a target, and its handlers may act on one.
  closefrom(answer + 1);
  for (int signal = 1; signal < NSIG; ++signal) {
    if (std::signal(signal, SIG_DFL) == SIG_IGN) {
      std::signal(signal, SIG_IGN);
    }
  }
  std::ofstream("/proc/self/oom_score_adj") << 1000;  // When memory runs out, the kernel takes this process first.

  const auto [tag, text] = attempt(work);
  const std::size_t size = text.size();
  FILE* out = fdopen(answer, "w");
  const bool written = out != nullptr && std::fputc(static_cast<char>(tag), out) != EOF &&
                       std::fwrite(&size, sizeof size, 1, out) == 1 && std::fwrite(text.data(), 1, size, out) == size &&
                       std::fflush(out) == 0;
  _exit(written ? 0 : 1);
}

std::string describe_end(int status) {
  if (!WIFSIGNALED(status)) {
    return "ended with no answer";
  }
  return WTERMSIG(status) == SIGKILL ? "was killed, perhaps for lack of memory"
                                     : fmt::format("crashed: {}", strsignal(WTERMSIG(status)));
}

}  // namespace

Isolated::Isolated(const std::function<std::string()>& work) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    start_error_ = errno;
    return;
  }
  const pid_t parent = getpid();
  child_ = fork();
  if (child_ == 0) {
    run_child(work, parent, ends[1]);
  }
  start_error_ = child_ < 0 ? errno : 0;
  pipe_ = ends[0];
  close(ends[1]);
}

Isolated::~Isolated() {
  stop();
  if (pipe_ >= 0) {
    close(pipe_);
  }
}

int Isolated::stop() {
  int status = 0;
  if (const pid_t child = std::exchange(child_, -1); child > 0 && waitpid(child, &status, WNOHANG) == 0) {
    kill(child, SIGKILL);  // One that is already on its way out keeps its own status.
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  }
  return status;
}

Isolated::Outcome Isolated::wait(Clock::time_point deadline) {
  if (start_error_ != 0) {
    return {.failure = fmt::format("could not start: {}", std::strerror(start_error_))};
  }
  for (pollfd answer{pipe_, POLLIN, 0};;) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (poll(&answer, 1, static_cast<int>(std::clamp<std::int64_t>(left, 0, 60'000))) > 0) {
      break;
    }
    if (left <= 0) {
      stop();
      return {.failure = "did not end in time"};
    }
  }
  std::string text;
  std::array<char, 1 << 14> buffer{};
  for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(read(pipe_, buffer.data(), buffer.size()))) > 0;) {
    text.append(buffer.data(), count);
  }
  const int status = stop();
  std::size_t size = 0;
  if (text.size() >= header_size) {
    std::memcpy(&size, text.data() + 1, sizeof size);
  }
  if (text.size() != header_size + size) {
    return {.failure = describe_end(status)};
  }
  const auto tag = static_cast<Tag>(text[0]);
  text.erase(0, header_size);
  if (tag == Tag::Error) {
    const std::size_t end = text.find('\0');
    throw Error(text.substr(0, end), text.substr(end + 1));
  }
  return tag == Tag::Result ? Outcome{.result = std::move(text)} : Outcome{.failure = std::move(text)};
}

}  // namespace chanwatch
