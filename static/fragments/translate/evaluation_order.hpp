#pragma once

#include "static/fragments/translate/emitter.hpp"

namespace chanwatch::fragments {

// In `f(v, g())`, Go leaves open whether v is read before g runs. The model reads it before, so g must not change it.
void check_earlier_reads(Emitter& out, Spot at);

}  // namespace chanwatch::fragments
