#include "monitor/dump/dump_symbols.hpp"

#include <algorithm>

#include "base/go_names.hpp"

namespace chanwatch {
namespace {

bool is_closure(std::string_view name) { return name.find(".func") != std::string_view::npos; }

bool may_be_renamed(std::string_view printed, std::string_view own) {
  return is_closure(printed) && is_closure(own) &&
         printed.substr(0, printed.rfind(".func")) != own.substr(0, own.rfind(".func"));
}

// The function of that name, in a file of that name. A closure is renamed when its maker is inlined, so it may instead
// be the last to start before the line. Among several checkouts' paths, the longest common ending decides.
const ModelFunction* find_function(const Model& model, std::span<const ModelFunction* const> namesakes,
                                   const SourceFrame& frame) {
  const std::string name = source_name(frame.function);
  const ModelFunction* best = nullptr;
  std::tuple<std::ptrdiff_t, bool, std::uint32_t> best_fit;
  for (const ModelFunction* function : namesakes) {
    const bool named = source_name(function->name) == name;
    if (function->line > frame.line || !(named || may_be_renamed(name, function->name))) {
      continue;
    }
    const std::string& file = model.files[function->file];
    const auto common = std::mismatch(file.rbegin(), file.rend(), frame.file.rbegin(), frame.file.rend()).first;
    const std::tuple fit(std::count(file.rbegin(), common, '/'), named, function->line);
    if (best == nullptr || fit > best_fit) {
      best = function;
      best_fit = fit;
    }
  }
  return best;
}

}  // namespace

DumpSymbols::DumpSymbols(const Dump& dump, const Model* model) : frames_(dump.frames) {
  if (model == nullptr) {
    return;
  }
  absl::flat_hash_map<std::string_view, std::vector<const ModelFunction*>> by_file_name;
  for (const ModelFunction& function : model->functions) {
    if (function.file != no_id) {
      by_file_name[base_name(model->files[function.file])].push_back(&function);
    }
  }
  for (SourceFrame& frame : frames_) {
    if (const ModelFunction* function = find_function(*model, by_file_name[base_name(frame.file)], frame)) {
      frame.function_line = function->line;
      match_.files.emplace(frame.file, model->files[function->file]);
    } else if (is_closure(frame.function) && !by_file_name[base_name(frame.file)].empty()) {
      frame.wrapper = true;  // Go 1.21 names those of go and defer statements as closures.
    }
  }
}

std::vector<SourceFrame> DumpSymbols::frames_at(Pc pc) const {
  const std::uint64_t index = pc.value();
  return index < frames_.size() && !frames_[index].function.empty() ? std::vector{frames_[index]}
                                                                    : std::vector<SourceFrame>();
}

}  // namespace chanwatch
