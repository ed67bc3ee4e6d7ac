#pragma once

#include "collector/details/frames.hpp"

namespace chanwatch::details {

// For the waits on channels, WaitGroups and Conds that are not plainly idle: names their objects, and finds the
// goroutines whose frames have the matching operation ahead, on the same address. Needs the loops. Throws OutOfWork.
void add_counterparts(const Subject& subject, WaitDetails& details);

}  // namespace chanwatch::details
