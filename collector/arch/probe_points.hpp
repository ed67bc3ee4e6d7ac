#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "collector/runtime/runtime_layout.hpp"
#include "probes/control.h"

namespace chanwatch {

struct ProbePoint {
  std::string_view function;
  Pc pc;  // An instruction that the kernel emulates, unless the probe is for a protocol.
  cw_cookie cookie{};
};

// A function of the runtime whose every call is an event.
struct EntryProbe {
  std::string_view function;
  cw_action action;
  cw_event_kind kind;
  cw_operand operand;
  bool always_linked = false;  // The linker drops the others from a program that does not use them.
};

std::span<const EntryProbe> entry_probes();

// Every probe for a binary. Throws Error if a runtime function does not have the expected shape.
std::vector<ProbePoint> find_probe_points(const GoBinary& binary, const RuntimeLayout& layout);

}  // namespace chanwatch
