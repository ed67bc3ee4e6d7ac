#pragma once

#include "collector/objects/colouring.hpp"

namespace chanwatch::objects {

// One for each colour. They are of no use unless `room` is still ok.
std::vector<ObjectGraph::Node> make_nodes(const LiveGraph& live, const Sources& sources, const Colouring& colouring,
                                          Types& types, Room& room);

}  // namespace chanwatch::objects
