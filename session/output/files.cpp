#include "session/output/files.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <set>

#include "base/error.hpp"
#include "base/writable.hpp"

namespace chanwatch {
namespace {

namespace fs = std::filesystem;

bool is_same_file(const std::string& one, const std::string& other) {
  std::error_code absent;
  if (one.empty() || other.empty() || one == "-" || other == "-" || fs::is_other(one, absent)) {
    return false;
  }
  const auto whole = [&](const std::string& path) { return fs::weakly_canonical(fs::absolute(path, absent), absent); };
  return fs::equivalent(one, other, absent) || (!whole(one).empty() && whole(one) == whole(other));
}

// Which of these a command reads is known only once the go command has run.
bool is_source_file(const std::string& name) {
  std::error_code absent;
  const fs::path path = fs::canonical(name, absent);
  static const std::set<fs::path> extensions{".go", ".s", ".c", ".h", ".pgo"};
  static const std::set<fs::path> names{"go.mod", "go.sum", "go.work", "go.work.sum"};
  return fs::is_regular_file(path, absent) &&
         (extensions.contains(path.extension()) || names.contains(path.filename()));
}

}  // namespace

fs::path working_directory() {
  std::error_code deleted;
  return fs::current_path(deleted);
}

void refuse_shared_files(const std::vector<NamedFile>& inputs, const std::vector<NamedFile>& outputs) {
  std::vector<NamedFile> others = inputs;
  for (NamedFile& input : others) {
    input.path = input.path == "-" ? "/dev/stdin" : input.path;
  }
  const NamedFile* on_standard_output = nullptr;
  for (const NamedFile& output : outputs) {
    for (const NamedFile& other : others) {
      if (is_same_file(output.path, other.path)) {
        throw Error(fmt::format("{} would overwrite {}, which is {}", output.option, output.path, other.option),
                    "give " + output.option + " a file of its own");
      }
    }
    if (is_source_file(output.path)) {
      throw Error(fmt::format("{} would overwrite {}, which is a program's source", output.option, output.path),
                  "give " + output.option + " a file of its own");
    }
    if (output.path == "-" && on_standard_output != nullptr) {
      throw Error(fmt::format("{} and {} cannot share standard output", on_standard_output->option, output.option),
                  "give one of them a file");
    }
    on_standard_output = output.path == "-" ? &output : on_standard_output;
    others.push_back({"the file of " + output.option, output.path});
  }
}

void refuse_shared_files(const WatchOptions& options, std::vector<NamedFile> inputs, std::vector<NamedFile> outputs) {
  inputs.insert(inputs.end(), {{"the model", options.model},
                               {"the protocol", options.protocol},
                               {"the baseline", options.gate.baseline},
                               {"the configuration", options.gate.config}});
  outputs.insert(
      outputs.begin(),
      {{"--record", options.record}, {"--json", options.json}, {"--html", options.html}, {"--pprof", options.pprof}});
  refuse_shared_files(inputs, outputs);
  if ((options.record == "-" || options.pprof == "-") && isatty(STDOUT_FILENO) == 1) {
    throw Error("a trace or a profile is not text, and standard output is a terminal", "redirect it, or name a file");
  }
}

LateFile::LateFile(NamedFile file) : file_(std::move(file)) {
  if (file_.path.empty() || file_.path == "-") {
    return;
  }
  std::error_code absent;
  if (fs::is_directory(file_.path, absent)) {
    errno = EISDIR;
    refuse();
  }
  if (!can_write(file_.path)) {
    refuse();
  }
}

void LateFile::refuse() const {
  throw system_error("cannot write " + file_.path, "give " + file_.option + " a file that can be written");
}

std::ostream& LateFile::open() {
  if (file_.path == "-") {
    return std::cout;
  }
  stream_.open(file_.path, std::ios::binary);
  return stream_;
}

void LateFile::close() {
  if (file_.path != "-") {
    stream_.close();
  }
  if (!(file_.path == "-" ? std::cout.flush() : stream_)) {
    refuse();
  }
}

}  // namespace chanwatch
