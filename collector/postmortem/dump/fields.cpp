#include "collector/postmortem/dump/fields.hpp"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

#include <nlohmann/json.hpp>

#include "collector/postmortem/dump/lines.hpp"

namespace chanwatch::dump {
namespace {

constexpr std::size_t most_fields = 1 << 22;
constexpr std::size_t longest_key = 64;

std::string key_of(std::string_view name) {
  std::string key;
  for (const char letter : name.substr(0, longest_key)) {
    key.append(absl::ascii_isalpha(letter) ? 1 : 0, absl::ascii_tolower(letter));
  }
  return key;
}

// Keeps the strings and whole numbers of a JSON object, at any depth.
struct JsonFields : nlohmann::json_sax<nlohmann::json> {
  std::vector<Field> fields;
  std::string last_key;

  bool add(std::string value) {
    fields.push_back({last_key, std::move(value)});
    return fields.size() < most_fields;
  }
  bool key(string_t& name) override {
    last_key = key_of(name);
    return true;
  }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool number_unsigned(number_unsigned_t value) override { return add(std::to_string(value)); }
  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_float(number_float_t, const string_t&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool start_object(std::size_t) override { return true; }
  bool end_object() override { return true; }
  bool start_array(std::size_t) override { return true; }
  bool end_array() override { return true; }
  bool parse_error(std::size_t, const std::string&, const nlohmann::json::exception&) override { return false; }
};

// Takes a quoted value, with Go's escapes, off the front of the text.
Field take_quoted(std::string_view& text, std::string key) {
  std::size_t end = 1;
  while (end < text.size() && text[end] != '"') {
    end += text[end] == '\\' ? 2 : 1;
  }
  Field field{.key = std::move(key), .cut = end >= text.size()};
  const std::string quoted(text.substr(1, end - 1));
  text.remove_prefix(std::min(end + 1, text.size()));
  if (!absl::CUnescape(quoted, &field.value)) {
    field.value = absl::StrReplaceAll(quoted, {{"\\n", "\n"}, {"\\t", "\t"}, {"\\/", "/"}});
  }
  return field;
}

// Finds key=value, key="value", "key": "value" and "value", so it also reads JSON that is cut or spread over lines.
Entry scan_fields(std::string_view text) {
  Entry entry{text, text};
  bool after_field = false;
  for (std::string_view rest = text; !rest.empty() && entry.fields.size() < most_fields;) {
    const std::string_view from = rest;
    const std::string_view word = rest.substr(0, rest.find_first_of(" \t,=\""));
    rest.remove_prefix(word.size());
    if (rest.starts_with('"')) {
      Field field = take_quoted(rest, "");
      if (rest.starts_with(":\"") || rest.starts_with(": \"")) {
        rest.remove_prefix(rest.find('"'));
        field = take_quoted(rest, key_of(field.value));
      }
      entry.fields.push_back(std::move(field));
    } else if (rest.starts_with("=\"")) {
      rest.remove_prefix(1);
      entry.fields.push_back(take_quoted(rest, key_of(word)));
    } else if (rest.starts_with('=')) {
      const std::string_view value = rest.substr(1, rest.find_first_of(" \t") - 1);
      rest.remove_prefix(1 + value.size());
      entry.fields.push_back({key_of(word), std::string(value)});
    } else {
      rest.remove_prefix(rest.empty() ? 0 : 1);
      after_field = after_field && word.empty();
      continue;
    }
    if (!std::exchange(after_field, true)) {
      entry.bare = {text.begin(), from.begin()};
      entry.lead = entry.fields.size() == 1 ? entry.bare : entry.lead;
    }
  }
  entry.bare = after_field ? entry.bare : text;
  return entry;
}

}  // namespace

Entry split_entry(std::string_view text) {
  if (const std::size_t object = text.find("{\""); object != npos) {
    if (JsonFields json; nlohmann::json::sax_parse(text.substr(object), &json)) {
      return {text.substr(0, object), text.substr(0, object), std::move(json.fields)};
    }
  }
  return scan_fields(text);
}

}  // namespace chanwatch::dump
