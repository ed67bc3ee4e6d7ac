#include "collector/postmortem/dump/lines.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

namespace chanwatch::dump {
namespace {

using Kind = Line::Kind;

constexpr std::size_t longest_go_line = 1 << 16;
constexpr std::string_view blanks = " \t";
constexpr std::string_view separators = " \t=|,;>\"'";  // In no symbol, so a logger's prefix may end with one.

template <typename Number>
bool take_number(std::string_view& text, Number& number, int base = 10) {
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number, base);
  text = {end, text.end()};
  return failure == std::errc();
}

bool take(std::string_view& text, std::string_view start) {
  const bool found = text.starts_with(start);
  text.remove_prefix(found ? start.size() : 0);
  return found;
}

std::string_view trimmed(std::string_view text) { return text.substr(0, text.find_last_not_of(blanks) + 1); }

std::string_view unindented(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(blanks), text.size()));
}

std::string_view last_word(std::string_view text) { return text.substr(text.find_last_of(separators) + 1); }

std::string_view before(std::string_view text, std::string_view part) { return {text.begin(), part.begin()}; }

// Takes a last word such as " +0x1d" off the text.
bool drop_address(std::string_view& text, std::string_view label) {
  const std::size_t start = text.rfind(label);
  const bool found = start != npos && text.find_first_not_of("0123456789abcdef", start + label.size()) == npos;
  text = found ? text.substr(0, start) : text;
  return found;
}

// Takes ":12" off the text.
bool drop_line_number(std::string_view& text, std::uint32_t& line) {
  const std::size_t colon = text.rfind(':');
  std::string_view number = text.substr(colon + 1);
  text = text.substr(0, colon);
  return colon != npos && take_number(number, line) && number.empty();
}

// What Go adds to the reason for a wait says nothing of what would end it.
std::string_view reason_in(std::string_view status) {
  std::size_t end = status.find(',');
  for (const std::string_view remark : {" (leaked)", " (scan)", " (durable)", " (synctest)"}) {
    end = std::min(end, status.find(remark));
  }
  return status.substr(0, end);
}

// Labels may hold anything. Go 1.26 has them inside the brackets, and Go 1.27 after.
std::optional<Line> as_heading(std::string_view text) {
  constexpr std::string_view word = "goroutine ";
  std::optional<Line> wrapped;
  for (std::size_t start = 0; (start = text.find(word, start)) != npos; ++start) {
    Line line{.kind = Kind::Heading, .prefix = text.substr(0, start)};
    std::string_view rest = text.substr(start + word.size());
    if (!take_number(rest, line.number) || !(rest.starts_with(" [") || rest.starts_with(" gp="))) {
      continue;
    }
    rest.remove_prefix(std::min(rest.find('['), rest.size() - 1) + 1);
    std::string_view status = rest.substr(0, rest.find(']'));
    status = status.substr(0, status.find(" labels:{"));
    rest.remove_prefix(status.size());
    if (rest != "]:" && !(rest.starts_with(" labels:{") && rest.ends_with("}]:")) &&
        !(rest.starts_with("] {") && rest.ends_with("}:"))) {
      wrapped = rest.starts_with("]:") ? Line{.kind = Kind::Wrapped} : wrapped;
      continue;
    }
    line.name = reason_in(status);
    if (const std::size_t unit = status.find(" minutes"); unit != npos) {
      std::string_view minutes = last_word(status.substr(0, unit));
      take_number(minutes, line.minutes);
    }
    return line;
  }
  return wrapped;
}

// A prefix such as "[app]" or "app:" may touch the name.
std::string_view symbol_ending(std::string_view text) {
  std::string_view name = last_word(text);
  name.remove_prefix(name.substr(0, name.find("[...]")).rfind(']') + 1);
  return name.starts_with("type:") ? name : name.substr(name.rfind(':') + 1);
}

std::optional<Line> as_call(std::string_view text) {
  const std::size_t open = text.rfind('(');
  if (open == npos || !text.ends_with(')') ||
      text.find_first_not_of("0123456789abcdefx{}, .?_", open + 1) != text.size() - 1) {
    return std::nullopt;
  }
  const std::string_view name = symbol_ending(text.substr(0, open));
  if (name != "panic" && name.find('.') == npos && !name.starts_with("_cgoexp_")) {
    return std::nullopt;
  }
  // Go puts a question mark after a value that may be stale.
  const std::string_view first = text.substr(open + 1, text.find_first_of(",)", open) - open - 1);
  std::uint64_t receiver = 0;
  const bool has_receiver =
      name.find(".(*") != npos && first.starts_with("0x") && absl::SimpleHexAtoi(std::string(first), &receiver);
  return Line{.kind = Kind::Call,
              .prefix = before(text, name),
              .name = name == "panic" ? "runtime.gopanic" : name,
              .number = has_receiver ? receiver : 0,
              .inlined = text.ends_with("(...)")};
}

std::optional<Line> as_creator(std::string_view text) {
  constexpr std::string_view words = "created by ";
  const std::size_t start = text.rfind(words);
  if (start == npos) {
    return std::nullopt;
  }
  std::string_view name = text.substr(start + words.size());
  if (const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
      stem.ends_with(" in goroutine ")) {
    name = stem.substr(0, stem.rfind(" in goroutine "));
  }
  if (name.find_first_of(separators) != npos || name.find('.') == npos) {
    return std::nullopt;
  }
  return Line{.kind = Kind::Creator, .prefix = text.substr(0, start), .name = name};
}

// A path may have spaces. Where its tab has become spaces, or is gone, it is known by its leading slash.
std::string_view path_ending(std::string_view text) {
  if (const std::size_t tab = text.rfind('\t'); tab != npos) {
    return unindented(text.substr(tab + 1));
  }
  const std::size_t slash = text.starts_with('/') ? 0 : text.rfind(" /");
  const std::size_t spaces = text.rfind("    ");
  return slash != npos    ? unindented(text.substr(slash))
         : spaces != npos ? unindented(text.substr(spaces))
                          : last_word(text);
}

std::optional<Line> as_location(std::string_view text) {
  Line line{.kind = Kind::Location};
  if (drop_address(text, " pc=0x") && !(drop_address(text, " sp=0x") && drop_address(text, " fp=0x"))) {
    return Line{.kind = Kind::Elision, .prefix = text.substr(0, std::min(text.rfind('\t'), text.rfind("non-Go ")))};
  }
  line.has_offset = drop_address(text, " +0x");
  if (!drop_line_number(text, line.line)) {
    return std::nullopt;
  }
  line.file = path_ending(text);
  line.prefix = before(text, line.file);
  line.indented = line.prefix.ends_with('\t') || line.prefix.ends_with("  ");
  const bool is_code = line.file.ends_with(".go") || line.file.ends_with(".s") || line.file == "<autogenerated>";
  // A //line comment may name any file.
  const bool is_file = line.indented && line.file.find('.') != npos && line.file.find_first_of(" :") == npos;
  return line.has_offset || is_file || (is_code && !line.prefix.ends_with('=')) ? std::optional(line) : std::nullopt;
}

std::optional<Line> as_profile(std::string_view text) {
  constexpr std::string_view word = " profile: ";
  const std::size_t end = text.find(word);
  if (end == npos) {
    return std::nullopt;
  }
  const std::string_view name = symbol_ending(text.substr(0, end));
  Line line{.kind = Kind::OtherProfile, .prefix = before(text, name), .name = name};
  std::string_view rest = text.substr(end + word.size());
  const bool is_counted = take(rest, "total ") && take_number(rest, line.number) && rest.empty();
  if (is_counted && (name == "goroutine" || name == "goroutineleak")) {
    line.kind = Kind::Profile;
  }
  return is_counted || name == "heap" ? std::optional(line) : std::nullopt;
}

std::optional<Line> as_sample(std::string_view text) {
  const std::size_t at = text.find(" @ 0x");
  if (at == npos || text.find_first_not_of("0123456789abcdefx ", at + 2) != npos) {
    return std::nullopt;
  }
  std::string_view count = symbol_ending(text.substr(0, at));
  Line line{.kind = Kind::Sample, .prefix = before(text, count), .name = text.substr(at + 3)};
  return take_number(count, line.number) && count.empty() ? std::optional(line) : std::nullopt;
}

std::optional<Line> as_sample_frame(std::string_view text) {
  const std::size_t mark = std::min(text.rfind("#\t"), text.rfind("# "));
  if (mark == npos) {
    return std::nullopt;
  }
  Line line{.kind = Kind::SampleFrame, .prefix = text.substr(0, mark)};
  std::string_view rest = unindented(text.substr(mark + 1));
  if (!take(rest, "0x") || !take_number(rest, line.number, 16)) {
    return std::nullopt;
  }
  rest = unindented(rest);
  line.name = rest.substr(0, rest.find_first_of(blanks));
  line.file = unindented(rest.substr(line.name.size()));
  // Code that is not Go has only its address.
  const bool whole = rest.empty() || (drop_address(line.name, "+0x") && drop_line_number(line.file, line.line));
  return whole ? line : Line{.kind = Kind::Loss};
}

std::optional<Line> as_remark(std::string_view text) {
  struct Remark {
    std::string_view start;
    std::string_view end;
    Kind kind;
  };
  static constexpr std::array<Remark, 12> remarks{{{"...", " frames elided...", Kind::Elision},
                                                   {"[originating from goroutine ", "]:", Kind::Ancestor},
                                                   {"fatal error: all goroutines are asleep", "!", Kind::Asleep},
                                                   {"SIGQUIT: ", "quit", Kind::Signal},
                                                   {"SIGABRT: ", "abort", Kind::Signal},
                                                   {"-----", "-----", Kind::Thread},
                                                   {"rflags 0x", "", Kind::Registers},
                                                   {"fault   0x", "", Kind::Registers},  // On arm64.
                                                   {"--- contention", ":", Kind::OtherProfile},
                                                   {"--- mutex", ":", Kind::OtherProfile},
                                                   {"]: Suppressed ", ".service", Kind::Loss},
                                                   {" messages lost due to rate-limiting", "", Kind::Loss}}};
  for (const auto& [start, end, kind] : remarks) {
    if (const std::size_t at = text.ends_with(end) ? text.find(start) : npos; at != npos) {
      const bool is_cut = kind == Kind::Registers && !absl::ascii_isxdigit(text.back());
      return Line{.kind = is_cut ? Kind::Other : kind, .prefix = text.substr(0, at)};
    }
  }
  return std::nullopt;
}

}  // namespace

Line parse_line(std::string_view text) {
  text = trimmed(text);
  if (text.size() > longest_go_line || text.find("# labels: {") != npos) {
    return {};
  }
  for (const auto as :
       {as_heading, as_call, as_sample_frame, as_location, as_creator, as_profile, as_sample, as_remark}) {
    if (const std::optional<Line> line = as(text)) {
      return *line;
    }
  }
  return {};
}

}  // namespace chanwatch::dump
