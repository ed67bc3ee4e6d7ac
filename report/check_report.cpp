#include "report/check_report.hpp"

#include <nlohmann/json.hpp>

#include "report/json_values.hpp"

template <typename Item>
struct nlohmann::adl_serializer<std::optional<Item>> {
  static void to_json(json& out, const std::optional<Item>& item) { out = item ? json(*item) : json(); }
  static void from_json(const json& in, std::optional<Item>& item) {
    item = in.is_null() ? std::nullopt : std::optional(in.get<Item>());
  }
};

namespace chanwatch {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Position, file, line, function)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Related, role, position, message, goroutine)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(TraceStep, goroutine, position, action, operation, peer)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, id, kind, certainty, proof, operation, site, created_at, goroutines, stack,
                                   related, message, root_cause, trace, persistence, assuming, ignored)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PropertyVerdict, name, verdict, note)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(UnknownFragment, position, name, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CheckSummary, findings, ignored, hidden, states, properties, classic, control, k,
                                   parameters, held, failed, unknown, cached, timed_out, sorts, unknown_reasons,
                                   unknown_fragments)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CheckReport, findings, summary)

std::string serialise(const CheckReport& report) {
  return nlohmann::json(report).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::optional<CheckReport> deserialise(std::string_view text) {
  try {
    auto report = nlohmann::json::parse(text).get<CheckReport>();
    const auto is_valid = [](const Finding& finding) {
      return finding.kind <= Kind::PropertyViolation && finding.certainty <= Certainty::Possible;
    };
    return std::ranges::all_of(report.findings, is_valid) ? std::optional(std::move(report)) : std::nullopt;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace chanwatch
