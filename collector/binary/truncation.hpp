#pragma once

namespace chanwatch {

// Once its last process ends, an executable can be overwritten in place while we still have it mapped. After this, the
// pages that it has lost read as zeroes, where they would have ended us with SIGBUS.
void survive_truncated_files();

}  // namespace chanwatch
