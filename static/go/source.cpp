#include "static/go/source.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <ext/stdio_filebuf.h>
#include <istream>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace chanwatch {
namespace {

constexpr int stream_version = 2;  // static/frontend/main.go holds the other copy.

// The running front end. It never reads standard input, which belongs to the program under `run`.
class Frontend {
 public:
  Frontend(std::string program, std::string request) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
      throw system_error("cannot make a pipe");
    }
    output_ = __gnu_cxx::stdio_filebuf<char>(ends[0], std::ios::in, 1 << 16);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    std::array<char*, 3> arguments{program.data(), request.data(), nullptr};
    const int failure = posix_spawn(&pid_, program.c_str(), &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (failure != 0) {
      errno = failure;
      throw system_error("cannot start " + program, "install chanwatch-frontend beside chanwatch");
    }
  }
  Frontend(const Frontend&) = delete;
  Frontend& operator=(const Frontend&) = delete;
  ~Frontend() {
    if (pid_ != 0) {
      kill(pid_, SIGKILL);
      wait();
    }
  }

  std::streambuf* output() { return &output_; }

  int wait() {
    int status = 0;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return status;
  }

 private:
  pid_t pid_ = 0;
  __gnu_cxx::stdio_filebuf<char> output_;
};

}  // namespace

std::filesystem::path cache_directory() {
  for (const auto& [variable, below] :
       {std::pair{"CHANWATCH_CACHE", ""}, {"XDG_CACHE_HOME", "chanwatch"}, {"HOME", ".cache/chanwatch"}}) {
    if (const char* value = std::getenv(variable); value != nullptr && *value != 0) {
      return std::filesystem::path(value) / below;
    }
  }
  return {};
}

ir::Program load_source(const std::filesystem::path& frontend, const SourceRequest& request, const Progress& progress) {
  const nlohmann::json encoded{{"pattern", request.pattern},
                               {"others", request.others},
                               {"goVersion", request.go_version},
                               {"mainPackage", request.main_package},
                               {"settings", request.settings},
                               {"tests", request.tests},
                               {"reference", request.reference.string()},
                               {"survey", request.survey != nullptr},
                               {"data", request.data},
                               {"cache", request.cache.string()},
                               {"cacheLimit", request.cache_limit}};
  Frontend running(frontend, encoded.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  std::istream records(running.output());
  std::optional<ir::Program> program;
  for (std::string line; std::getline(records, line) && !records.eof();) {
    const auto record = nlohmann::json::parse(line, nullptr, false);
    if (record.contains("progress")) {
      progress(record["progress"]);
    } else if (record.contains("digest")) {
      if (!request.survey(record["digest"])) {
        return {};
      }
    } else if (record.contains("manifest")) {
      std::string manifest(record["manifest"].get<std::size_t>(), 0);
      if (records.read(manifest.data(), std::ssize(manifest))) {
        program = read_manifest(manifest, request.records);
      }
      if (records && !program) {  // The cache may be trimmed or deleted at any time.
        records.ignore(std::numeric_limits<std::streamsize>::max());  // Until its build has ended.
        SourceRequest uncached = request;
        uncached.cache.clear();
        return load_source(frontend, uncached, progress);
      }
    } else if (record.contains("error")) {
      throw Error(record["error"].at("cause").get<std::string>(), record["error"].at("remedy").get<std::string>());
    } else if (!record.contains("version") || record["version"] != stream_version) {
      throw Error("chanwatch-frontend belongs to another release of chanwatch",
                  "install chanwatch and chanwatch-frontend from the same build");
    }
  }
  const int status = running.wait();
  if (WIFSIGNALED(status)) {
    throw Error("the Go front end was killed by signal " + std::to_string(WTERMSIG(status)),
                "it may have run out of memory; run `chanwatch infer` on a larger machine and pass --model");
  }
  if (status != 0 || !program) {
    throw Error("the Go front end failed on " + request.pattern, "this is a bug in chanwatch; please report it");
  }
  return std::move(*program);
}

}  // namespace chanwatch
