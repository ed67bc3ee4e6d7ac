#pragma once

#include "static/inference/tables.hpp"

namespace chanwatch::slicing {

// Gives the model its slice. It must have its routines already.
void slice_program(Model& model, alias::Analysis& analysis, inference::Tables& tables);

}  // namespace chanwatch::slicing
