#pragma once

#include <iosfwd>
#include <string>
#include <string_view>

#include "static/checker/system.hpp"

namespace chanwatch::checker {

// Reads a MiGo program. An Error names the place as "file:line:column". Each `ifFor` is a free choice whose Step::loop
// is set, and whose note is its header, such as "int i = 0; i < 10; i++". Data arguments and `ifE`'s test are erased.
System read_migo(std::string_view text, const std::string& file);

// Writes a system as MiGo, with its data erased. Throws an Error that names the first step that MiGo cannot express.
void write_migo(std::ostream& out, const System& system);

// The nearest name that Gong, Godel and nickng/migo all read. Different names may give the same one.
std::string migo_name(std::string_view name);

}  // namespace chanwatch::checker
