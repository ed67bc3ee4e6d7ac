#include "collector/postmortem/dump/log.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <istream>
#include <map>
#include <memory>

#include "base/error.hpp"
#include "collector/postmortem/dump/fields.hpp"

namespace chanwatch::dump {
namespace {

using Kind = Line::Kind;

constexpr std::size_t longest_line = 128 << 20;  // A structured log may quote a whole dump.
constexpr std::size_t longest_source = 512;
constexpr std::size_t most_split_lines = 4096;
constexpr std::size_t docker_piece = 16 << 10;
constexpr int deepest_quoting = 4;
constexpr const char* name_a_log = "name a log that has a Go traceback";

// clang-format off
constexpr std::array message_keys{"msg", "message", "log", "line", "output", "textpayload", "body", "content"};
constexpr std::array source_keys{
    "pod", "podname", "container", "containername", "containerid", "host", "hostname", "instance", "pid", "stream",
    "logstream", "logstreamname", "service", "app", "package"};
constexpr std::array changing_words{
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec", "mon", "tue", "wed", "thu", "fri",
    "sat", "sun", "am", "pm", "debug", "info", "notice", "warn", "warning", "err", "error", "fatal", "panic"};
// clang-format on

bool is_among(std::string_view word, const auto& words) { return std::ranges::find(words, word) != words.end(); }

bool has(std::string_view text, std::string_view part) { return text.find(part) != npos; }

// Adds the words of a prefix that may name a process: not times, counters or levels.
std::string with_prefix(std::string source, std::string_view prefix) {
  const std::string lower = absl::AsciiStrToLower(std::string(prefix.substr(0, longest_source)));
  for (const absl::string_view part : absl::StrSplit(lower, absl::ByAnyChar(" \t,;|\""), absl::SkipEmpty())) {
    std::string_view word(part.data(), part.size());
    const bool is_pid = word.starts_with("pid=");
    word.remove_prefix(word.find('=') + 1);
    word.remove_prefix(std::min(word.find_first_not_of("[(<+#>"), word.size()));
    word = word.substr(0, word.find_last_not_of("])>:") + 1);
    if (is_pid || (!word.empty() && absl::ascii_isalpha(word.front()) && !is_among(word, changing_words))) {
      source.append(word).push_back(' ');
    }
  }
  return source;
}

std::string with_fields(std::string source, const Entry& entry) {
  for (const Field& field : entry.fields) {
    if (is_among(field.key, source_keys) && source.size() + field.value.size() < longest_source) {
      source.append(field.value).push_back(' ');
    }
  }
  return source;
}

// Undoes syslog's escapes and a web page's spaces, and drops colours. Other control codes stay, to be shown escaped.
std::string as_written(std::string_view text) {
  const std::string replaced = absl::StrReplaceAll(
      {text.data(), text.size()},
      {{"#011", "\t"}, {"#012", "\n"}, {"#015", "\r"}, {"#033[", "\x1b["}, {"\xc2\xa0", " "}, {"\xef\xbb\xbf", ""}});
  std::string plain;
  std::string_view rest = replaced;
  for (std::size_t start = 0; (start = rest.find("\x1b[")) != npos;) {
    const std::size_t end = rest.find_first_not_of("0123456789;:", start + 2);
    const bool is_colour = end != npos && (rest[end] == 'm' || rest[end] == 'K');
    plain += rest.substr(0, is_colour ? start : start + 2);
    rest.remove_prefix(is_colour ? end + 1 : start + 2);
  }
  return plain.append(rest);
}

// Takes off one logger's work after another, as a container's log may quote the program's own.
class Unwrapper {
 public:
  Unwrapper(const std::string& name, const TakeLine& take) : name_(name), take_(take) {}

  void read(std::string_view text, std::size_t number) {
    number_ = number;
    read_lines(text, "", 0);
  }

  void finish() {
    for (const auto& [source, start] : std::exchange(split_, {})) {
      read_lines(start, source, 1);
    }
  }

  std::size_t given() const { return given_; }

 private:
  bool give(const Line& line, const std::string& source) {
    if (line.kind != Kind::Other) {
      given_ += line.kind == Kind::Wrapped ? 0 : 1;
      take_(line, with_prefix(source, line.prefix), number_);
    }
    return line.kind != Kind::Other;
  }

  void read_lines(std::string_view text, const std::string& source, int depth) {
    if (depth > deepest_quoting) {
      return;
    }
    const std::string written = as_written(text);
    for (const absl::string_view line : absl::StrSplit(written, absl::ByAnyChar("\r\n"), absl::SkipEmpty())) {
      if (!read_container_line({line.data(), line.size()}, source, depth)) {
        read_line({line.data(), line.size()}, source, depth);
      }
    }
  }

  // Kubernetes' runtimes write "TIME stderr F text", or P for a piece that the next one continues.
  bool read_container_line(std::string_view text, const std::string& source, int depth) {
    const std::string_view start = text.substr(0, std::min(text.find('"'), longest_source));
    const std::size_t stream = std::min(start.find(" stdout "), start.find(" stderr "));
    const std::size_t tag = stream + std::size(" stdout");
    const std::string_view flag = stream == npos ? "" : text.substr(tag, 2);
    if (flag != "F" && flag != "F " && flag != "P ") {
      return false;
    }
    join(text.substr(tag + flag.size()), flag != "P ", with_prefix(source, text.substr(0, tag)), depth);
    return true;
  }

  void join(std::string_view piece, bool is_last, const std::string& source, int depth) {
    if (is_last && !split_.contains(source)) {
      return read_lines(piece, source, depth + 1);
    }
    split_[source] += piece;
    split_bytes_ += piece.size();
    if (split_bytes_ > longest_line || split_.size() > most_split_lines) {
      throw Error(fmt::format("{}:{}: too many pieces of split lines have no end", name_, number_), name_a_log);
    }
    if (is_last) {
      const std::string whole = std::move(split_.extract(source).mapped());
      split_bytes_ -= whole.size();
      read_lines(whole, source, depth + 1);
    }
  }

  void read_line(std::string_view text, const std::string& source, int depth) {
    const bool is_escaped = has(text, "]:\\n") || has(text, "\\n\\t") || has(text, "\\n#\\t");
    const Line line = is_escaped ? Line{} : parse_line(text);
    if (line.kind == Kind::Heading || has(text.substr(0, text.find('"')), "# labels: ") ||
        (!is_escaped && text.find_first_of("\"=") == npos)) {
      give(line, source);
      return;
    }
    const Entry entry = split_entry(text);
    const std::size_t given = given_;
    if (read_messages(entry, source, depth)) {
      return;
    }
    if (is_escaped) {
      return read_lines(absl::StrReplaceAll({text.data(), text.size()}, {{"\\n", "\n"}, {"\\t", "\t"}}), source,
                        depth + 1);
    }
    // Go's own "fp=0x1 sp=0x2" look like fields.
    const bool has_fields =
        entry.bare.size() < text.size() && line.kind != Kind::Location && line.kind != Kind::Elision;
    if (const Line bare = has_fields ? parse_line(entry.bare) : line;
        bare.kind != Kind::Wrapped && bare.kind != Kind::Loss &&
        give(bare, has_fields ? with_fields(source, entry) : source)) {
      return;
    }
    read_other_fields(entry, source, depth);
    if (given_ == given) {
      give(line, source);
    }
  }

  // Reads the fields that are named as messages, or have several lines. Returns whether there are any.
  bool read_messages(const Entry& entry, const std::string& outer, int depth) {
    const std::string source = with_fields(with_prefix(outer, entry.lead), entry);
    bool any = false;
    for (const Field& field : entry.fields) {
      if (!is_among(field.key, message_keys) && !has(field.value, "\n")) {
        continue;
      }
      any = true;
      if (field.cut) {
        const std::size_t given = given_;
        read_lines(std::string_view(field.value).substr(0, field.value.rfind('\n') + 1), source, depth + 1);
        give({.kind = given_ > given ? Kind::Loss : Kind::Other}, source);
      } else if (field.key == "log" || field.key == "output") {
        // Docker and `go test -json` keep each line's end, so a piece is known by having none.
        const bool ends = field.value.ends_with('\n');
        keeps_line_ends_ = keeps_line_ends_ || ends || field.value.size() == docker_piece;
        join(field.value, ends || !keeps_line_ends_, source, depth);
      } else {
        read_lines(field.value, source, depth + 1);
      }
    }
    return any;
  }

  void read_other_fields(const Entry& entry, const std::string& outer, int depth) {
    const std::string source = with_fields(with_prefix(outer, entry.lead), entry);
    for (const Field& field : entry.fields) {
      // A logger's own caller looks like a frame's location.
      if (const Line line = parse_line(field.value);
          !field.cut && (line.kind != Kind::Location || line.indented || line.has_offset)) {
        read_lines(field.value, source, depth + 1);
      }
    }
  }

  const std::string& name_;
  const TakeLine& take_;
  std::size_t number_ = 0;
  std::size_t given_ = 0;
  std::map<std::string, std::string> split_;  // By source: the pieces so far of a line.
  std::size_t split_bytes_ = 0;
  bool keeps_line_ends_ = false;
};

Error not_text(const std::string& name, bool compressed) {
  return compressed ? Error(name + " is compressed with gzip, as a rotated log or a binary pprof profile is",
                            "pipe a log through zcat; for a profile, ask for /debug/pprof/goroutine?debug=2")
                    : Error(name + " has NUL bytes, so it is UTF-16 or binary, and not UTF-8 text",
                            "convert what PowerShell saved with `iconv -f UTF-16 -t UTF-8`; for a core, use --core");
}

}  // namespace

void for_each_line(std::istream& text, const std::string& name, const TakeLine& take) {
  const auto buffer = std::make_unique_for_overwrite<char[]>(longest_line);
  Unwrapper unwrapper(name, take);
  std::size_t number = 1;
  bool has_nul = false;  // A log that was rotated in place has some too.
  for (; text.getline(buffer.get(), longest_line); ++number) {
    const std::string_view line(buffer.get(), text.gcount() - (text.eof() ? 0 : 1));
    if (number == 1 && line.starts_with("\x1f\x8b")) {
      throw not_text(name, true);
    }
    has_nul = has_nul || line.find('\0') != npos;
    unwrapper.read(line.substr(std::min(line.find_first_not_of('\0'), line.size())), number);
  }
  if (text.bad()) {
    throw system_error("cannot read " + name, name_a_log);
  }
  if (!text.eof()) {
    throw Error(fmt::format("{}:{}: the line is over {} MiB long", name, number, longest_line >> 20), name_a_log);
  }
  unwrapper.finish();
  if (has_nul && unwrapper.given() == 0) {
    throw not_text(name, false);
  }
}

}  // namespace chanwatch::dump
