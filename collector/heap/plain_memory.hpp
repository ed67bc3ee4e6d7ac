#pragma once

#include <functional>

#include "collector/heap/copy.hpp"

namespace chanwatch {

using PlainReader = std::function<void(Address from, Words words)>;

// Reads the pointer-free memory that was too much to copy in the pause, and keeps only the words that are addresses in
// the heap. The image must be indexed. A failure goes to the copy's allowance. `also`, if set, is shown each piece.
void scan_plain_memory(HeapCopy& copy, const PlainReader& also);

}  // namespace chanwatch
