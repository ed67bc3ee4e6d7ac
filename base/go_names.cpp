#include "base/go_names.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include <algorithm>
#include <array>

namespace chanwatch {
namespace {

std::string_view without_wrapper(std::string_view function) {
  const std::string_view stem = function.substr(0, function.find_last_not_of("0123456789") + 1);
  const bool is_wrapper = stem.size() < function.size() && (stem.ends_with(".deferwrap") || stem.ends_with(".gowrap"));
  return is_wrapper ? stem.substr(0, stem.rfind('.')) : function;
}

}  // namespace

std::string traceback_name(std::string_view function) {
  std::string name;
  int depth = 0;
  bool in_tag = false;  // A shape may be a struct, whose quoted tags may hold brackets.
  bool escaped = false;
  for (const char letter : without_wrapper(function)) {
    if (in_tag) {
      in_tag = escaped || letter != '"';
      escaped = !escaped && letter == '\\';
    } else if (letter == '[') {
      name += depth++ == 0 ? "[...]" : "";
    } else if (depth == 0) {
      name += letter;
    } else {
      in_tag = letter == '"';
      depth -= letter == ']' ? 1 : 0;
    }
  }
  return name;
}

std::string without_type_arguments(std::string_view function) {
  std::string name;
  int depth = 0;
  for (const char letter : function) {
    depth += letter == '[' ? 1 : 0;
    name.append(depth <= 0 ? 1 : 0, letter);
    depth -= letter == ']' ? 1 : 0;
  }
  return name;
}

std::string_view package_of(std::string_view function) {
  function = function.substr(0, function.find('['));
  return function.substr(0, function.find('.', function.rfind('/') + 1));
}

bool is_standard_path(std::string_view path) {
  // clang-format off
  static constexpr std::array roots{
      "archive", "bufio", "bytes", "cmp", "compress", "container", "context", "crypto", "database", "debug", "embed",
      "encoding", "errors", "expvar", "flag", "fmt", "go", "hash", "html", "image", "index", "internal", "io", "iter",
      "log", "maps", "math", "mime", "net", "os", "path", "plugin", "reflect", "regexp", "runtime", "slices", "sort",
      "strconv", "strings", "sync", "syscall", "testing", "text", "time", "unicode", "unique", "vendor", "weak"};
  // clang-format on
  return std::ranges::find(roots, path.substr(0, path.find('/'))) != roots.end();
}

std::string source_name(std::string_view function) {
  std::string name = without_type_arguments(function);
  for (std::size_t at = 0; (at = name.find('%', at)) != std::string::npos && at + 2 < name.size(); ++at) {
    if (absl::ascii_isxdigit(name[at + 1]) && absl::ascii_isxdigit(name[at + 2])) {
      name.replace(at, 3, absl::HexStringToBytes(name.substr(at + 1, 2)));
    }
  }
  return name;
}

}  // namespace chanwatch
