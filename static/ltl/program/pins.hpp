#pragma once

#include <string>
#include <string_view>

#include "static/ltl/program/running/stepper.hpp"

// An export for LTSmin is the library in tools/pins, with a model appended, which the library reads from its own file.
namespace chanwatch::data {

struct PinsModel {
  std::string records;  // The front end's.
  ModelOptions options;
  bool partial_order = false;
};

// LTSmin has one initial state, so an extra one comes before several. Throws Error if a formula could tell.
void require_one_beginning(const Model& model, bool counts_steps);

std::string pins_appendix(const PinsModel& model);
PinsModel read_pins_appendix(std::string_view library);  // Throws Error if it has none.

}  // namespace chanwatch::data
