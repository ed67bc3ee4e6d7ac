#pragma once

#include "static/fragments/translate/emitter.hpp"

namespace chanwatch::fragments {

// A close, or a call of the standard library that the model has steps for.
void write_intrinsic(Emitter& out, const Call& call, const Target& target);

}  // namespace chanwatch::fragments
