#pragma once

#include "static/fragments/translate/emitter.hpp"

namespace chanwatch::fragments {

void write_expression(Emitter& out, Spot at);  // An operator, a conversion, or a member of a struct or tuple.
void write_assertion(Emitter& out, Spot at);
void write_builtin(Emitter& out, Spot at);  // Any but close.
Value compare_interfaces(Emitter& out, NodeId left, NodeId right);

}  // namespace chanwatch::fragments
