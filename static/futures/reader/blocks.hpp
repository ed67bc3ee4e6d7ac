#pragma once

#include "static/futures/reader/expressions.hpp"

namespace chanwatch::futures::reader {

void read_body(File& file, Future& future);  // From its opening brace.

}  // namespace chanwatch::futures::reader
