#include "static/data/pins.hpp"

#include <nlohmann/json.hpp>

#include "report/error.hpp"

namespace chanwatch::data {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Input, name, file, line, range)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelOptions, atoms, inputs, depth, black_boxes, watch_globals)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PinsModel, records, options, partial_order)

// It is the last line of the file.
std::string pins_appendix(const PinsModel& model) {
  return '\n' + nlohmann::json(model).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

PinsModel read_pins_appendix(std::string_view library) try {
  return nlohmann::json::parse(library.substr(library.rfind('\n') + 1)).get<PinsModel>();
} catch (const nlohmann::json::exception&) {
  throw Error("this library holds no model", "write it with `chanwatch check --export pins`, and do not strip it");
}

}  // namespace chanwatch::data
