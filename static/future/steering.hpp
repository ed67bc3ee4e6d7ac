#pragma once

#include "static/future/spec.hpp"

namespace chanwatch::future {

// Whether this Either or Any may decide, in any goroutine, which action comes next or what it waits on. One that does
// not only picks data that is passed around and asserted about.
bool may_steer(const Spec& spec, FutureId future, NodeId choice);

}  // namespace chanwatch::future
