#pragma once

#include "collector/objects/colouring.hpp"

namespace chanwatch::objects {

// Fills in all that points into the graph from outside it. That is of no use unless `room` is still ok.
void add_holdings(const LiveGraph& live, const Colouring& colouring, Room& room, ObjectGraph& graph);

}  // namespace chanwatch::objects
