#pragma once

#include <filesystem>
#include <memory>

#include "collector/recording/playback.hpp"
#include "monitor/code_map.hpp"
#include "session/commands.hpp"

namespace chanwatch {

std::filesystem::path frontend_path();

struct Inference {
  std::string source;
  const GoBinary* binary = nullptr;  // If there is one, the source is read as its build read it.
  std::string tags;
  bool fingerprint = true;
  std::chrono::milliseconds check_for{0};  // How long the offline check may take. Zero leaves it out.
  bool is_outline = false;                 // The binary is a trace's, and has no code.
};

// Infers a model, showing progress.
Model infer_from_source(const Inference& inference);

// Warns if the binary is not the model's program. Throws Error if the model cannot be of any program.
CodeMatch match_model(const Model& model, const GoBinary& binary);

// The model that --src or --model names, if either does. Throws Error if it cannot be of any program.
std::unique_ptr<const Model> chosen_model(const WatchOptions& options, const GoBinary* binary, bool is_outline = false);

// What the monitor will know of a binary: its symbols, and the model that --src or --model names, if either does.
struct Knowledge {
  Knowledge(const WatchOptions& options, const GoBinary& binary);
  Knowledge(const GoBinary& binary, std::shared_ptr<const Model> known, CodeMatch match);
  Knowledge(const WatchOptions& options, Playback& trace, const std::string& name);  // Or else the trace's own model.

  std::shared_ptr<const Model> model;
  Subject subject;
};

// What the proof about instances must know of the program's variables. Nothing if that proof cannot be used.
std::optional<std::vector<ProgramVariable>> variables_to_follow(const Subject& subject);

bool is_test_binary(const GoBinary& binary);

}  // namespace chanwatch
