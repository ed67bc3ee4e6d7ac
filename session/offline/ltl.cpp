#include "session/offline/ltl.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

#include "base/error.hpp"
#include "session/models.hpp"
#include "session/output/console.hpp"
#include "static/go/source.hpp"
#include "static/ltl/program/explain.hpp"
#include "static/ltl/program/listings.hpp"
#include "static/ltl/program/pins.hpp"

namespace chanwatch {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t largest_file = 64 << 20;
constexpr std::chrono::minutes usual_time_limit{1};

std::string read_whole(const fs::path& path, const std::string& remedy) {
  std::error_code unsized;
  if (fs::exists(path, unsized) && fs::file_size(path, unsized) > largest_file) {
    throw Error(fmt::format("{} is not a plain file of at most {} MiB", path.string(), largest_file >> 20), remedy);
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    throw system_error("cannot read " + path.string(), remedy);
  }
  return {std::istreambuf_iterator<char>(file), {}};
}

bool has_property(const LtlOptions& ltl) { return ltl.formula || !ltl.automaton.empty(); }

// With no property, one that names nothing.
ltl::Automaton bad_runs_of(const LtlOptions& options) {
  if (options.formula) {
    return ltl::translate(ltl::negation(ltl::parse_formula(*options.formula)));
  }
  return options.automaton.empty()
             ? ltl::Automaton{.stutter_invariant = true}
             : ltl::read_hoa(read_whole(options.automaton, "name a file in the HOA format"), options.automaton);
}

ir::Program load(const CheckOptions& options, std::string* records = nullptr) {
  SourceRequest request{.pattern = options.input,
                        .others = options.others,
                        .survey = [](const std::string&) { return true; },
                        .data = true,
                        .records = records,
                        .cache = options.no_cache ? std::filesystem::path() : cache_directory()};
  if (!options.tags.empty()) {
    request.settings["-tags"] = options.tags;
  }
  return load_source(frontend_path(), request, console::progress);
}

data::ModelOptions model_options(const CheckOptions& options, const ir::Program& program,
                                 const ltl::Automaton& bad_runs) {
  data::ModelOptions model{bad_runs.atoms, data::marked_inputs(program), options.ltl.depth, !options.ltl.no_black_boxes,
                           !has_property(options.ltl) && !options.ltl.list_variables};
  for (std::string text : options.parameters) {
    std::erase(text, ' ');
    const std::size_t equals = text.find('=');
    model.inputs.push_back(
        {.name = text.substr(0, equals), .range = equals == std::string::npos ? "" : text.substr(equals + 1)});
  }
  return model;
}

checker::Options engine_options(const CheckOptions& options) {
  return {.time_limit = options.ltl.has_time_limit ? std::chrono::ceil<std::chrono::milliseconds>(options.time_limit)
                                                   : usual_time_limit,
          .memory_limit = options.memory_limit,
          .state_limit = options.state_limit,
          .threads = options.jobs,
          .reductions = !options.ltl.no_reduction};
}

// It lies beside the program in a build, and under lib once installed.
std::string pins_library() {
  const fs::path library = "exports/chanwatch-pins.so";
  const fs::path here = frontend_path().parent_path();
  std::error_code absent;
  return read_whole((fs::exists(here / library, absent) ? here : here / "../lib/chanwatch") / library,
                    "install all of chanwatch");
}

}  // namespace

bool has_data(const CheckOptions& options) {
  const LtlOptions& ltl = options.ltl;
  const bool wanted = has_property(ltl) || ltl.list_variables || ltl.format == "dot" || options.format == "pins";
  if (!wanted && (ltl.fair || ltl.no_black_boxes || ltl.no_reduction || ltl.depth != LtlOptions{}.depth)) {
    throw Error("--fair, --depth, --no-black-boxes and --no-reduction are for an LTL property",
                "give one with --ltl or --hoa");
  }
  if (wanted && (options.classic || !options.fragment.empty() || !options.properties.empty() ||
                 (!options.format.empty() && options.format != "pins"))) {
    throw Error("--classic, --fragment, --property and every export but pins are for a model without data",
                "run them in a check of their own");
  }
  std::error_code absent;
  if (wanted && fs::is_regular_file(options.input, absent) && !options.input.ends_with(".go")) {
    throw Error(options.input + " is not Go source, and so has no data", "name the program's package");
  }
  if (static_cast<int>(ltl.list_variables) + static_cast<int>(ltl.format == "dot") +
          static_cast<int>(!options.format.empty()) +
          static_cast<int>(!options.json.empty() || !options.sarif.empty() || !options.html.empty()) >
      1) {
    throw Error("--list-variables, --format dot and --export each write something else instead of a verdict",
                "give only one, and no --json, --sarif or --html");
  }
  return wanted;
}

bool write_data_model(const CheckOptions& options) {
  const bool exports = !options.format.empty();
  if (!exports && !options.ltl.list_variables && options.ltl.format != "dot") {
    return false;
  }
  if (exports && isatty(STDOUT_FILENO) != 0) {
    throw Error("--export pins writes a shared library", "send it to a file, as in > model.so");
  }
  const ltl::Automaton bad_runs = bad_runs_of(options.ltl);
  data::PinsModel pins{.partial_order = bad_runs.stutter_invariant && !options.ltl.no_reduction};
  const ir::Program program = load(options, exports ? &pins.records : nullptr);
  pins.options = model_options(options, program, bad_runs);
  const data::Model model(program, pins.options);
  console::clear_progress();
  if (exports) {
    data::require_one_beginning(model, !bad_runs.stutter_invariant);
    std::cout << pins_library() << data::pins_appendix(pins);
  } else if (options.ltl.list_variables) {
    data::list_variables(std::cout, model);
  } else {
    data::write_dot(std::cout, model, {pins.partial_order, options.ltl.fair}, engine_options(options));
  }
  if (!std::cout.flush()) {
    throw system_error("cannot write to standard output", "send it somewhere with room");
  }
  return true;
}

CheckReport check_ltl(const CheckOptions& options) {
  const ltl::Automaton bad_runs = bad_runs_of(options.ltl);
  const ir::Program program = load(options);
  const data::Model model(program, model_options(options, program, bad_runs));
  console::progress("exploring the program's states");
  const data::Outcome outcome = data::verify(model, bad_runs, {engine_options(options), options.ltl.fair});
  spdlog::debug("{} states, {} transitions", outcome.states, outcome.transitions);
  return data::report_of(model, outcome, options.ltl.formula.value_or("the property of " + options.ltl.automaton));
}

}  // namespace chanwatch
