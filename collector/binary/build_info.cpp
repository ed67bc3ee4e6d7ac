#include "collector/binary/build_info.hpp"

#include <fmt/core.h>

#include <charconv>

namespace chanwatch {
namespace {

constexpr std::string_view kMagic = "\xff Go buildinf:";
constexpr std::size_t kAlignment = 16;
constexpr std::size_t kHeaderSize = 32;
constexpr std::size_t kSentinelSize = 16;  // Frames the module information on both sides.
constexpr std::size_t kMaxVersionSize = 200;

struct Record {
  std::string_view version;
  std::string_view modules;
};

std::optional<Record> parse_record(const ElfImage& image, bytes::Span data) {
  if (!bytes::text(data).starts_with(kMagic) || data.size() < kHeaderSize || data[14] != 8) return std::nullopt;
  Record record;
  if (const bool strings_follow = (data[15] & 2) != 0; strings_follow) {
    data = data.subspan(kHeaderSize);
    record.version = bytes::take_string(data).value_or("");
    record.modules = bytes::take_string(data).value_or("");
  } else {  // Before Go 1.18.
    const std::uint64_t header = *bytes::load<std::uint64_t>(data, 16);
    record.version = bytes::text(image.bytes_at(image.value_at(header), image.value_at(header + 8)));
  }
  const auto printable = [](char c) { return c >= ' ' && c <= '~'; };
  if (record.version.empty() || record.version.size() > kMaxVersionSize) return std::nullopt;
  return std::ranges::all_of(record.version, printable) ? std::optional(record) : std::nullopt;
}

// The last segments come first because a PIE has megabytes of relocated constants before its data.
std::optional<Record> find_record(const ElfImage& image) {
  for (auto segment = image.segments().rbegin(); segment != image.segments().rend(); ++segment) {
    if (!segment->writable) continue;
    for (std::size_t at = -segment->address % kAlignment; at < segment->data.size(); at += kAlignment) {
      if (segment->data[at] != 0xff) continue;
      if (const auto record = parse_record(image, segment->data.subspan(at))) return record;
    }
  }
  return std::nullopt;
}

// Versions look like "go1.26.8", "go1.26rc1", "go1.25.1 X:greenteagc" and "devel go1.26-5f1c2e7 ...".
int minor_release(std::string_view version) {
  const std::size_t at = version.find("go1.");
  int minor = 0;
  if (at != std::string_view::npos) std::from_chars(version.data() + at + 4, version.data() + version.size(), minor);
  return minor;
}

void check_release(const std::string& name, const BuildInfo& info) {
  if (info.go_minor >= kOldestGoMinor && info.go_minor <= kNewestGoMinor) return;
  const std::string supported = fmt::format("Go 1.{} to 1.{}", kOldestGoMinor, kNewestGoMinor);
  const bool newer = info.go_minor > kNewestGoMinor;
  const char* verdict = info.go_minor <= 0 ? "not a release that chanwatch knows" : newer ? "too new" : "too old";
  throw Error(fmt::format("{} was built with {}, which is {}", name, info.go_version, verdict),
              fmt::format("{}build the program with {}", newer ? "upgrade chanwatch, or " : "", supported));
}

// Undoes strconv.Quote, which the go command applies to values with spaces or quotes.
std::string unquote(std::string_view text) {
  if (text.size() < 2 || text.front() != '"' || text.back() != '"') return std::string(text);
  text = text.substr(1, text.size() - 2);
  constexpr std::string_view kEscapes = "abfnrtv\\\"";
  constexpr std::string_view kMeanings = "\a\b\f\n\r\t\v\\\"";
  std::string value;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::size_t escape = text[i] == '\\' && i + 1 < text.size() ? kEscapes.find(text[i + 1]) : kEscapes.size();
    if (escape < kEscapes.size()) {
      value += kMeanings[escape];
      ++i;
    } else {
      value += text[i];
    }
  }
  return value;
}

void parse_modules(std::string_view text, BuildInfo& info) {
  if (text.size() <= 2 * kSentinelSize) return;
  text = text.substr(kSentinelSize, text.size() - 2 * kSentinelSize);
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const std::size_t tab = line.find('\t');
    if (tab == std::string_view::npos) continue;
    const std::string_view kind = line.substr(0, tab);
    const std::string_view rest = line.substr(tab + 1);
    if (kind == "path") info.main_package = rest;
    if (const std::size_t equals = rest.find('='); kind == "build" && equals != std::string_view::npos) {
      info.settings[unquote(rest.substr(0, equals))] = unquote(rest.substr(equals + 1));
    }
  }
}

NotGo not_go(const ElfImage& image) {
  const std::string_view start = bytes::text(bytes::slice(image.contents(), 0, 8192));
  if (start.find("UPX!") != std::string_view::npos) {
    return NotGo(image.name() + " is packed with UPX", "unpack it with `upx -d`");
  }
  return NotGo(image.name() + " is not a Go program: it has no Go build information",
               "name the Go program itself, not a shell or a launcher that starts it");
}

}  // namespace

BuildInfo read_any_build_info(const ElfImage& image) {
  const auto record = find_record(image);
  if (!record) throw not_go(image);
  BuildInfo info{.go_version = std::string(record->version), .go_minor = minor_release(record->version)};
  parse_modules(record->modules, info);
  return info;
}

BuildInfo read_build_info(const ElfImage& image) {
  BuildInfo info = read_any_build_info(image);
  check_release(image.name(), info);
  if (const auto system = info.settings.find("GOOS"); system != info.settings.end() && system->second != "linux") {
    throw Error(image.name() + " is built for another operating system than Linux",
                "build the program with GOOS=linux GOARCH=amd64");
  }
  return info;
}

}  // namespace chanwatch
