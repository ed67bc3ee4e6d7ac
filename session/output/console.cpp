#include "session/output/console.hpp"

#include <fmt/core.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "base/printable.hpp"
#include "session/output/write_queue.hpp"

namespace chanwatch::console {
namespace {

std::atomic<bool> showing_progress = false;
thread_local std::string context;

void write(std::string_view text) { write_to(STDERR_FILENO, text); }

void say(std::string_view style, std::string_view topic, std::string_view text) {
  clear_progress();
  write(fmt::format("chanwatch: {}{}\n",
                    wants_colour(STDERR_FILENO) ? fmt::format("\x1b[{}m{}\x1b[0m", style, topic) : std::string(topic),
                    printable_lines(context + std::string(text))));
}

}  // namespace

Context::Context(const std::string& subject) { context = subject + ": "; }

Context::~Context() { context.clear(); }

void start_log(bool verbose) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("chanwatch"));
  spdlog::set_level(verbose ? spdlog::level::debug : spdlog::level::warn);
}

bool wants_colour(int descriptor) {
  const char* refusal = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return isatty(descriptor) != 0 && (refusal == nullptr || *refusal == 0) &&
         (terminal == nullptr || terminal != std::string_view("dumb"));
}

void error(std::string_view cause, std::string_view remedy) {
  say("1;31", "error: ", cause);
  if (!remedy.empty()) {
    write("  help: " + printable_lines(remedy) + "\n");
  }
}

void warning(std::string_view text) { say("1;33", "warning: ", text); }

void note(std::string_view text) { say("0", "", text); }

void progress(const std::string& stage) {
  if (wants_colour(STDERR_FILENO)) {
    write("\r\x1b[Kchanwatch: " + printable(stage) + "...");
    showing_progress = true;
  } else {
    note(stage + "...");
  }
}

void clear_progress() {
  if (showing_progress.exchange(false)) {
    write("\r\x1b[K");
  }
}

}  // namespace chanwatch::console
