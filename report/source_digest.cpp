#include "report/source_digest.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <boost/crc.hpp>

#include "base/source_file.hpp"

namespace chanwatch {
namespace {

// The line, and how many like it come earlier in its function.
std::optional<std::pair<std::string, std::size_t>> line_at(const Position& position) {
  std::ifstream file = open_source(position.file);
  std::vector<std::string> function;
  std::string text;
  for (std::uint32_t line = 0; line < position.line; ++line) {
    if (!std::getline(file, text)) {
      return std::nullopt;
    }
    if (text.starts_with("func ")) {
      function.clear();
    }
    absl::StripAsciiWhitespace(&text);
    function.push_back(text);
  }
  return std::pair(text, static_cast<std::size_t>(std::ranges::count(function, text)));
}

}  // namespace

std::string source_digest(const Finding& finding) {
  const auto site = line_at(finding.site);
  const auto creator = finding.created_at ? line_at(*finding.created_at) : std::nullopt;
  if (!site) {
    return {};
  }
  // Another `go func() {` above it makes no other goroutine of this one.
  const std::string text = fmt::format("{}\n{}\n{}", site->first, site->second, creator ? creator->first : "");
  boost::crc_32_type digest;
  digest.process_bytes(text.data(), text.size());
  return fmt::format("{:08x}", digest.checksum());
}

}  // namespace chanwatch
