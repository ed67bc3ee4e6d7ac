#pragma once

#include "projection/scribble/syntax.hpp"

namespace chanwatch::protocol {

// A block's statements in the order in which they are to be unfolded. Roles that have no part in an endless loop do not
// wait for it, so what they do after it comes before it. Throws IllFormed if a statement follows a `continue`.
std::vector<const syntax::Statement*> sequence_of(const syntax::Block& block);

}  // namespace chanwatch::protocol
