#pragma once

#include <vector>

#include "collector/binary/module_data.hpp"
#include "collector/fingerprint/function_code.hpp"

namespace chanwatch::record {

// The addresses of what a trace leaves out of an executable: the Go code, the text of strings and embedded files, the
// variables that have no pointers, and the linker's flags. A message may be a copy of any of these. Sorted by start.
// Throws Error if the strings cannot be told from the rest.
std::vector<LinkedRange> private_ranges(const GoBinary& binary, std::span<const fingerprint::FunctionCode> functions);

}  // namespace chanwatch::record
