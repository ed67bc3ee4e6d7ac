#pragma once

#include <vector>

#include "collector/binary/module_data.hpp"
#include "collector/probing/probe_set.hpp"

namespace chanwatch {

// Sends SIGURG to a thread as it sets out to end the program, so that its tracer can hold it there. Go takes that
// signal for a request to preempt, so it does no harm if the tracer has gone.
class ExitProbe {
 public:
  explicit ExitProbe(const Process& process);  // Throws Error.

  const std::vector<AddressRange>& code() const { return code_; }  // Where the signal arrives, as loaded.

 private:
  ExitProbe(const Process& process, const std::vector<ProbePoint>& points);

  ProbeSet probes_;
  std::vector<AddressRange> code_;
};

}  // namespace chanwatch
