#pragma once

#include <memory>

#include "collector/fingerprint.hpp"
#include "static/model.hpp"
#include "tools/commands.hpp"

namespace chanwatch {

// Infers a model, showing progress. With a binary, it reads the source as that binary's build did.
Model infer_from_source(const std::string& source, const GoBinary* binary, const std::string& tags, bool fingerprint);

// The model that --src or --model names, or null.
std::unique_ptr<Model> obtain_model(const WatchOptions& options, const GoBinary& binary);

// Warns if the binary is not the model's program. Throws Error if the model cannot be of any program.
CodeMatch match_model(const Model& model, const GoBinary& binary);

}  // namespace chanwatch
