#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace chanwatch::dump {

struct Field {
  std::string key;  // In lower case, with only its letters. Empty in CSV.
  std::string value;
  bool cut = false;  // Its closing quote is missing.
};

// A line of a structured log: JSON, logfmt or CSV.
struct Entry {
  std::string_view lead;  // What comes before its first field.
  std::string_view bare;  // All but the fields at its end.
  std::vector<Field> fields;
};

Entry split_entry(std::string_view text);

}  // namespace chanwatch::dump
