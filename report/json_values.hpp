#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/printable.hpp"
#include "report/check_report.hpp"

// What the JSON lines, the page and the timeline share.
namespace chanwatch {

using Json = nlohmann::ordered_json;

template <typename AnyJson>
void to_json(AnyJson& json, GoroutineId id) {
  json = id.value();
}
template <typename AnyJson>
void from_json(const AnyJson& json, GoroutineId& id) {
  id = GoroutineId(json.template get<std::uint64_t>());
}

Json encode(const Finding& finding, std::int64_t wall_offset);
Json encode(const TraceStep& step);
Json encode(const Summary& summary);
Json encode(const CheckSummary& summary);

std::string timestamp(std::uint64_t time, std::int64_t wall_offset);
std::string json_text(const Json& value);  // In ASCII, whatever bytes its strings have.

}  // namespace chanwatch
