#pragma once

#include "projection/conformance/participants.hpp"
#include "projection/scribble/protocol.hpp"

namespace chanwatch::protocol {

struct SessionGraph {
  Protocol protocol;             // With a global machine and no local ones.
  std::set<std::string> labels;  // The --label options that its program needs.
  std::string obstacle;          // The first reason why it is no protocol. The graph is then only a picture.
};

struct Schedule {
  std::int64_t largest_count = 0;    // Loops that count no higher are written out.
  bool prefers_later_roles = false;  // Of the senders that are ready at once.
};

// Runs the participants' automata together, one message at a time, as if no channel had a buffer.
SessionGraph session_graph_of(role::Operations& operations, const Participants& participants, Schedule schedule);

}  // namespace chanwatch::protocol
