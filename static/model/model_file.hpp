#pragma once

#include <filesystem>
#include <iosfwd>

#include "static/model/model.hpp"

namespace chanwatch {

// Replaces the file in one step, so a failure leaves what was there. Throws Error.
void save_model(const Model& model, const std::filesystem::path& path);

// Throws Error unless the file is a whole, sound model of a version that we know.
Model load_model(const std::filesystem::path& path);

// The same, for a model that is kept inside another file. Messages call it `name`.
std::string encode_model(const Model& model);
Model decode_model(std::istream& file, const std::string& name);

}  // namespace chanwatch
