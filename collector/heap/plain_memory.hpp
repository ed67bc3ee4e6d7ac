#pragma once

#include "collector/heap/copy.hpp"

namespace chanwatch {

// Reads the pointer-free memory that was too much to copy in the pause, and keeps only the words that are addresses in
// the heap. The image must be indexed. A failure goes to the copy's allowance.
void scan_plain_memory(HeapCopy& copy);

}  // namespace chanwatch
