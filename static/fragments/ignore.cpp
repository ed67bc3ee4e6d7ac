#include "static/fragments/ignore.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <utility>

#include "base/error.hpp"
#include "base/source_file.hpp"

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

// What follows the word, even if that is nothing. Unlike Go's own directives it may follow a space, which gofmt leaves
// and editors add.
std::optional<std::string> text_after(std::string_view word, std::string_view comment) {
  absl::string_view rest = absl::StripAsciiWhitespace({comment.data(), comment.size()});
  if (!absl::ConsumePrefix(&rest, {word.data(), word.size()}) || (!rest.empty() && absl::ascii_isalnum(rest[0]))) {
    return std::nullopt;
  }
  absl::ConsumePrefix(&rest, ":");
  return std::string(absl::StripLeadingAsciiWhitespace(rest));
}

std::map<std::uint32_t, std::string> read_ignores(const std::string& file) {
  std::map<std::uint32_t, std::string> reasons;
  for (const Directive& directive : read_directives(file, "chanwatch:ignore")) {
    if (directive.text.empty()) {
      throw Error(fmt::format("{}:{}: chanwatch:ignore gives no reason", file, directive.line),
                  "say why the finding does not matter, as in //chanwatch:ignore it ends with the process");
    }
    if (directive.covered != 0) {
      reasons[directive.covered] = directive.text;
    }
  }
  return reasons;
}

}  // namespace

std::vector<Directive> read_directives(const std::string& file, std::string_view word) {
  std::vector<Directive> directives;
  std::ifstream source = open_source(file);
  LineScanner scanner;
  std::size_t settled = 0;
  std::string text;
  for (std::uint32_t number = 1; std::getline(source, text); ++number) {
    const LineScanner::Line line = scanner.scan(text);
    if (std::optional<std::string> rest = line.comment ? text_after(word, *line.comment) : std::nullopt) {
      directives.push_back({number, 0, std::move(*rest)});
    }
    for (; settled < directives.size() && (line.has_code || absl::StripAsciiWhitespace(text).empty()); ++settled) {
      directives[settled].covered = line.has_code ? number : 0;
    }
  }
  return directives;
}

std::optional<std::string> Ignores::reason_for(const Position& position) {
  auto file = files_.find(position.file);
  if (file == files_.end()) {
    file = files_.emplace(position.file, read_ignores(position.file)).first;
  }
  const auto line = file->second.find(position.line);
  return line == file->second.end() ? std::nullopt : std::optional(line->second);
}

}  // namespace chanwatch
