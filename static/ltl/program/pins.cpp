#include "static/ltl/program/pins.hpp"

#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace chanwatch::data {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Input, name, file, line, range)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModelOptions, atoms, inputs, depth, black_boxes, watch_globals)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PinsModel, records, options, partial_order)

void require_one_beginning(const Model& model, bool counts_steps) try {
  Stepper stepper(model, {});
  const std::vector<std::vector<std::uint8_t>> starts = stepper.initial_states([] { return false; });
  std::set<std::pair<ltl::Letter, std::vector<Word>>> looks;
  for (const std::vector<std::uint8_t>& start : starts) {
    stepper.open(start);
    std::vector<Word> slots;
    for (const auto& [variable, address] : model.atoms.named) {
      for (std::uint32_t at = stepper.state.locate(address); const Cell cell : model.types.cells(variable->type)) {
        slots.push_back(is_reference(cell) ? 0 : stepper.state[at]);
        ++at;
      }
    }
    looks.emplace(model.atoms.letter_of(stepper.state, model.store), std::move(slots));
  }
  if ((counts_steps ? starts.size() : looks.size()) > 1) {
    throw Error("a PINS library has one initial state, and this formula can tell the program's several apart",
                "export each value of the package's inputs on its own, as with --param size=2..2");
  }
} catch (const Unsupported& lack) {
  throw Error(lack.reason);
}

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
