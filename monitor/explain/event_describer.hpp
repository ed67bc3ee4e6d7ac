#pragma once

#include "monitor/code_map.hpp"

namespace chanwatch {

// Puts events and faults into words.
class EventDescriber {
 public:
  explicit EventDescriber(const CodeMap& code) : code_(code) {}

  TraceStep describe(const Event& event);
  TraceStep describe(const Fault& fault) const;
  const Position& position_of(Pc return_address);  // Valid until the next call.

  static TraceStep gap(std::uint64_t time);

 private:
  const CodeMap& code_;
  absl::flat_hash_map<Pc, Position> positions_;
};

inline bool names_channel(const Event& event) {
  return event.kind <= CW_MAKE && event.kind != CW_SELECT && event.object != 0;
}

}  // namespace chanwatch
