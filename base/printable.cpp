#include "base/printable.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace chanwatch {

std::string printable(std::string_view text) {
  // fmt's debug form escapes all that we need, and also quotes and backslashes, which source lines should keep.
  std::string safe;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find_first_of("\"\\", start), text.size());
    const std::string quoted = fmt::format("{:?}", text.substr(start, end - start));
    safe.append(quoted, 1, quoted.size() - 2).append(text.substr(end, 1));
    start = end + 1;
  }
  return safe;
}

std::string printable_lines(std::string_view text) {
  std::string safe;
  for (std::size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    safe += printable(text.substr(0, end)) + "\n    ";
    text.remove_prefix(end + 1);
  }
  return safe + printable(text);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace chanwatch
