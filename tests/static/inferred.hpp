#pragma once

#include "static/go/source.hpp"
#include "static/inference/infer.hpp"

namespace chanwatch {

// The model of a Go program under tests/, through the real front end.
inline Model inferred(const std::string& directory) {
  const Progress quiet = [](const auto&) {};
  return infer_model(
      load_source(CHANWATCH_BUILD_DIR "/chanwatch-frontend", {.pattern = CHANWATCH_TESTS_DIR "/" + directory}, quiet),
      quiet);
}

}  // namespace chanwatch
