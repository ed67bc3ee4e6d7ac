#pragma once

#include "static/fragments/pipeline.hpp"

namespace chanwatch::fragments {

// check_program in a child process. If that dies, the check starts again and tries each fragment in a process of its
// own first, so that one that crashes, hangs or is killed is merely unknown. Throws Error if no fragment is to blame.
CheckReport check_guarded(const ir::Program& program, const Settings& settings);

}  // namespace chanwatch::fragments
