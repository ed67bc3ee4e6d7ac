#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "base/strong_types.hpp"
#include "probes/event.h"

namespace chanwatch {

// cw_event and cw_fault with types. probes/event.h says what the fields mean, and the layouts are the same.
struct Event {
  std::uint64_t time = 0;
  GoroutineId goroutine;
  Pc pc;
  std::uint64_t object = 0;  // By kind: one of the two below, a type's descriptor or a role's number.
  std::uint32_t lost = 0;
  std::uint32_t kind = 0;

  Address channel() const { return Address(object); }
  GoroutineId child() const { return GoroutineId(object); }
};

struct Fault {
  std::uint64_t time = 0;
  GoroutineId goroutine;
  Address channel;
  Pc created_at;
  std::uint32_t lost = 0;
  std::uint16_t kind = 0;
  std::uint16_t depth = 0;
  std::array<Pc, CW_FAULT_FRAMES> pcs;

  std::span<const Pc> stack() const { return std::span(pcs).first(std::min<std::size_t>(depth, pcs.size())); }
};

}  // namespace chanwatch
