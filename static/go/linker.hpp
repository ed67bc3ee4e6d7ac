#pragma once

#include "static/go/symbols.hpp"

namespace chanwatch::linking {

// Makes one program of all that can be reached in the manifest's packages, whose entries these are. Functions are
// numbered by package and name, and all else in the order of first use, so the same source always gives the same ids.
ir::Program link(exported::Manifest::Reader manifest, std::span<const exported::Entry::Reader> entries);

}  // namespace chanwatch::linking
