#pragma once

#include <map>
#include <optional>
#include <string>

#include "report/finding.hpp"

namespace chanwatch {

// A comment that speaks to chanwatch. After code, it covers its own line. Alone on a line, it covers the next line of
// code, with only comments between them.
struct Directive {
  std::uint32_t line = 0;
  std::uint32_t covered = 0;  // Zero if it covers none.
  std::string text;
};

// Those of a Go file that start with this word, such as "chanwatch:ignore".
std::vector<Directive> read_directives(const std::string& file, std::string_view word);

// The `//chanwatch:ignore reason` comments of Go files, each of which is read when it is first asked about.
class Ignores {
 public:
  // Nothing if the line is not covered, or the file is not source that can be read. Throws an Error that names the
  // place if any such comment in the file gives no reason.
  std::optional<std::string> reason_for(const Position& position);

 private:
  std::map<std::string, std::map<std::uint32_t, std::string>> files_;
};

}  // namespace chanwatch
