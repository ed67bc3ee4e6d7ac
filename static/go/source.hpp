#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "static/go/reader.hpp"

namespace chanwatch {

// Where all commands keep what they can use again. Empty if the environment names no place.
std::filesystem::path cache_directory();

struct SourceRequest {
  std::string pattern;              // A directory or a Go package pattern.
  std::vector<std::string> others;  // More patterns, for a survey.
  // What the binary under watch says of its own build. All may be empty.
  std::string go_version;
  std::string main_package;
  std::map<std::string, std::string> settings;
  bool tests = false;               // It is the package's test program.
  std::filesystem::path reference;  // Where to build the program with its symbols. Empty to build nothing.
  // If set, every package that the pattern matches is loaded, with little of the standard library. It is first given a
  // digest of the source files. If it returns false then nothing more is read, and the program is empty.
  std::function<bool(const std::string& digest)> survey;
  // For a model with data: each variable is an Alloc whose number says how it is declared, and strings are hexadecimal.
  // An initializer also lists its package's variables and named constants.
  bool data = false;
  std::string* records = nullptr;                    // If set, it gets the program, for read_records.
  std::filesystem::path cache = cache_directory();   // Empty to use none.
  std::int64_t cache_limit = std::int64_t{1} << 30;  // In bytes. The entries of this program stay even beyond it.
};

// Runs the Go front end, which is the program `frontend`. Throws Error if the source does not load or compile.
ir::Program load_source(const std::filesystem::path& frontend, const SourceRequest& request, const Progress& progress);

}  // namespace chanwatch
