#include "static/ignore.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <utility>

#include "report/error.hpp"
#include "report/source.hpp"

namespace chanwatch {
namespace {

// Splits lines into code and comment. It knows just enough Go to skip what strings and /* */ comments hold.
class LineScanner {
 public:
  struct Line {
    bool has_code = false;
    std::optional<std::string_view> comment;  // What follows the two slashes.
  };

  Line scan(std::string_view text) {
    Line line{.has_code = closer_ == "`"};
    while (!text.empty()) {
      std::size_t length = 1;
      if (!closer_.empty()) {
        if (text.starts_with(closer_)) {
          length = std::exchange(closer_, {}).size();
        } else if (text[0] == '\\' && !spans_lines()) {
          length = std::min<std::size_t>(2, text.size());
        }
      } else if (text.starts_with("//")) {
        line.comment = text.substr(2);
        break;
      } else if (text.starts_with("/*")) {
        closer_ = "*/";
        length = 2;
      } else if (!absl::ascii_isspace(text[0])) {
        line.has_code = true;
        closer_ = text[0] == '"' ? "\"" : text[0] == '\'' ? "'" : text[0] == '`' ? "`" : "";
      }
      text.remove_prefix(length);
    }
    closer_ = spans_lines() ? closer_ : "";
    return line;
  }

 private:
  bool spans_lines() const { return closer_ == "`" || closer_ == "*/"; }

  std::string_view closer_;  // What ends the string or comment that is open.
};

// The reason that an ignore comment gives, even an empty one. Unlike Go's own directives it may follow a space, which
// gofmt leaves and editors add.
std::optional<std::string> reason_in(std::string_view comment) {
  absl::string_view rest = absl::StripAsciiWhitespace({comment.data(), comment.size()});
  if (!absl::ConsumePrefix(&rest, "chanwatch:ignore") || (!rest.empty() && absl::ascii_isalnum(rest[0]))) {
    return std::nullopt;
  }
  absl::ConsumePrefix(&rest, ":");
  return std::string(absl::StripLeadingAsciiWhitespace(rest));
}

std::map<std::uint32_t, std::string> read_ignores(const std::string& file) {
  std::map<std::uint32_t, std::string> reasons;
  std::ifstream source = open_source(file);
  LineScanner scanner;
  std::optional<std::string> pending;
  std::string text;
  for (std::uint32_t number = 1; std::getline(source, text); ++number) {
    const LineScanner::Line line = scanner.scan(text);
    if (std::optional<std::string> reason = line.comment ? reason_in(*line.comment) : std::nullopt) {
      if (reason->empty()) {
        throw Error(fmt::format("{}:{}: chanwatch:ignore gives no reason", file, number),
                    "say why the finding does not matter, as in //chanwatch:ignore it ends with the process");
      }
      pending = std::move(reason);
    }
    if (line.has_code && pending) {
      reasons[number] = *pending;
    }
    if (line.has_code || absl::StripAsciiWhitespace(text).empty()) {
      pending.reset();
    }
  }
  return reasons;
}

}  // namespace

std::optional<std::string> Ignores::reason_for(const Position& position) {
  auto file = files_.find(position.file);
  if (file == files_.end()) {
    file = files_.emplace(position.file, read_ignores(position.file)).first;
  }
  const auto line = file->second.find(position.line);
  return line == file->second.end() ? std::nullopt : std::optional(line->second);
}

}  // namespace chanwatch
