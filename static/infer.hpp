#pragma once

#include "static/ir_reader.hpp"
#include "static/model.hpp"

namespace chanwatch {

// Infers the behavioural types of a program. The model has no fingerprint yet.
Model infer_model(const ir::Program& program, const Progress& progress);

}  // namespace chanwatch
