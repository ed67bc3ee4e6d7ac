#pragma once

#include "static/go/reader.hpp"
#include "static/model/model.hpp"

namespace chanwatch {

// Infers the behavioural types of a program. The model has no fingerprint yet.
Model infer_model(const ir::Program& program, const Progress& progress);

}  // namespace chanwatch
