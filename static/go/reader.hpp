#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "static/go/ir.hpp"

namespace chanwatch {

using Progress = std::function<void(const std::string& stage)>;

// Maps the entries that the front end's manifest names, and links them. Gives nothing if one has left the cache.
// `records`, if set, gets the program as text that needs no cache.
std::optional<ir::Program> read_manifest(std::string_view manifest, std::string* records = nullptr);

ir::Program read_records(std::string_view records);

}  // namespace chanwatch
