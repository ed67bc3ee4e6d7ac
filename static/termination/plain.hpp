#pragma once

#include "static/termination/subject.hpp"

namespace chanwatch::termination {

// Judges the loops whose form settles it: counted loops, range loops, and those with no way out.
std::optional<Judgement> judge_plain_loop(const Subject& subject);

// What a loop's end depends on that arithmetic cannot follow, as a clause. Empty if there is no such thing.
std::string obstacle_in(const Subject& subject);

}  // namespace chanwatch::termination
