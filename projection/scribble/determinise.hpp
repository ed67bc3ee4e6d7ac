#pragma once

#include "projection/scribble/protocol.hpp"

namespace chanwatch::protocol {

inline constexpr std::size_t most_check_work = 2'000'000;

// Makes one of the branches that start with the same message, so that the choice comes where they part. Throws
// IllFormed if the receiver of that message would have to tell them apart by it.
Machine determinised(const Machine& machine, const Protocol& protocol);

}  // namespace chanwatch::protocol
