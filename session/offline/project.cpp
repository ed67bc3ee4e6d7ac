#include <filesystem>
#include <iostream>

#include "base/error.hpp"
#include "projection/automata/render.hpp"
#include "session/models.hpp"
#include "static/model/migo.hpp"
#include "static/model/model_file.hpp"

namespace chanwatch {

int project_command(const ProjectOptions& options) {
  std::error_code absent;
  const bool is_model = std::filesystem::is_regular_file(options.input, absent) && !options.input.ends_with(".go");
  const Model model = is_model
                          ? load_model(options.input)
                          : infer_from_source({.source = options.input, .tags = options.tags, .fingerprint = false});

  std::vector<Entry> entries = find_entries(model);
  std::erase_if(entries, [&](const Entry& entry) {
    return options.entry.empty() ? entry.origin != CodeOrigin::Main
                                 : entry.name.find(options.entry) == std::string::npos;
  });
  if (entries.empty()) {
    throw Error("no goroutine that communicates starts in a function named like " + options.entry,
                "leave --entry out to see the main module's goroutines");
  }
  if (options.format == "text") {
    write_text(std::cout, model, entries, options.most_states);
  } else if (options.format == "dot") {
    write_dot(std::cout, model, entries, options.most_states);
  } else {
    std::vector<RoutineId> routines;
    for (const Entry& entry : std::span(entries).first(options.entry.empty() ? 1 : entries.size())) {
      routines.push_back(entry.routines.front());
    }
    write_migo(std::cout, model, routines);
  }
  if (!std::cout.flush()) {
    throw system_error("cannot write to standard output", "send it somewhere with room");
  }
  return status::clean;
}

}  // namespace chanwatch
