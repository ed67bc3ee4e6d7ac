#pragma once

#include "static/futures/spec.hpp"

namespace chanwatch::futures {

// Whether this Either or Any may decide, in any goroutine, which action comes next or what it waits on. One that does
// not only picks data that is passed around and asserted about.
bool may_affect_actions(const Spec& spec, FutureId future, NodeId choice);

}  // namespace chanwatch::futures
