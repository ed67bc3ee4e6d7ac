#pragma once

#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

// Builds Go programs for tests.
namespace chanwatch::test {

// A directory that is removed with its owner.
class TempDir {
 public:
  TempDir() {
    std::string name = (std::filesystem::temp_directory_path() / "chanwatch-test-XXXXXX").string();
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
    path_ = name;
  }
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir() {
    std::error_code ignored;
    if (getpid() == owner_) std::filesystem::remove_all(path_, ignored);  // Not when a forked child exits.
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  pid_t owner_ = getpid();
};

// A new path in a directory that lasts until the test program exits.
inline std::filesystem::path scratch_path(const std::string& name) {
  static const TempDir directory;
  static int count = 0;
  // A forked child counts on from the same number.
  return directory.path() / (std::to_string(getpid()) + "." + std::to_string(++count) + "-" + name);
}

inline std::filesystem::path testdata(const std::string& name) {
  return std::filesystem::path(CHANWATCH_TESTS_DIR) / "collector" / "testdata" / name;
}

inline std::string read_file(const std::filesystem::path& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

inline void write_file(const std::filesystem::path& path, const std::string& contents) {
  std::ofstream(path, std::ios::binary) << contents;
}

// Runs a command and returns both its output streams. Throws if it fails.
inline std::string run_command(const std::vector<std::string>& words) {
  std::string command;
  for (const std::string& word : words) {
    command += '\'';
    for (const char c : word) command += c == '\'' ? std::string("'\\''") : std::string(1, c);
    command += "' ";
  }
  FILE* pipe = popen((command + "2>&1").c_str(), "re");
  if (pipe == nullptr) throw std::runtime_error("cannot run " + command);
  std::string output;
  std::array<char, 4096> buffer{};
  while (const std::size_t size = fread(buffer.data(), 1, buffer.size(), pipe)) output.append(buffer.data(), size);
  if (pclose(pipe) != 0) throw std::runtime_error(command + "failed:\n" + output);
  return output;
}

// The go command on PATH, then those that CHANWATCH_TEST_GO lists, separated by colons.
inline std::vector<std::string> go_toolchains() {
  std::vector<std::string> commands{"go"};
  const char* extra = std::getenv("CHANWATCH_TEST_GO");
  std::istringstream list(extra == nullptr ? "" : extra);
  for (std::string command; std::getline(list, command, ':');) {
    if (!command.empty()) commands.push_back(command);
  }
  return commands;
}

struct GoBuild {
  std::string go = "go";
  std::vector<std::string> flags;  // Of `go build`, such as "-buildmode=pie".
  std::vector<std::string> env;    // Such as "CGO_ENABLED=1". Cgo is off otherwise.
};

// Builds the main package in `directory`, which needs no go.mod, and returns the executable.
inline std::filesystem::path build_go(const std::filesystem::path& directory, const GoBuild& build = {}) {
  std::filesystem::path output = scratch_path(directory.filename().string());
  std::vector<std::string> words{"env", "-C", directory.string(), "-u", "GOROOT", "GOTOOLCHAIN=local", "GOWORK=off"};
  words.insert(words.end(), {"GOFLAGS=-buildvcs=false", "CGO_ENABLED=0", "CC=gcc"});
  words.insert(words.end(), build.env.begin(), build.env.end());
  words.insert(words.end(), {build.go, "build", "-o", output.string()});
  words.insert(words.end(), build.flags.begin(), build.flags.end());
  if (std::filesystem::exists(directory / "go.mod")) {
    words.emplace_back(".");
  } else {
    for (const auto& file : std::filesystem::directory_iterator(directory)) {
      if (file.path().extension() == ".go") words.push_back(file.path().filename().string());
    }
  }
  run_command(words);
  return output;
}

}  // namespace chanwatch::test
