#include "session/models.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <sstream>

#include "base/error.hpp"
#include "base/isolated.hpp"
#include "base/printable.hpp"
#include "collector/binary/go_binary.hpp"
#include "session/output/console.hpp"
#include "static/fragments/guarded.hpp"
#include "static/fragments/ignore.hpp"
#include "static/go/source.hpp"
#include "static/inference/infer.hpp"
#include "static/model/model_file.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t most_named_functions = 8;
constexpr auto check_before_watching = std::chrono::seconds(4);  // Someone is waiting for the monitor to start.
constexpr auto check_overrun = std::chrono::seconds(10);

class ScratchDirectory {
 public:
  ScratchDirectory() {
    std::error_code failure;
    std::string name = (std::filesystem::temp_directory_path(failure) / "chanwatch-XXXXXX").string();
    if (failure || mkdtemp(name.data()) == nullptr) {
      throw Error("cannot make a temporary directory", "set TMPDIR to a directory that can be written");
    }
    path_ = std::filesystem::absolute(name);
  }
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;
  ~ScratchDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

std::string_view file_of(const GoBinary& binary, std::string_view function) {
  const CompiledFunction* found = binary.function_named(function);
  const std::vector<SourceFrame> frames =
      found == nullptr ? std::vector<SourceFrame>() : binary.frames_at(found->entry);
  return frames.empty() ? "" : frames.back().file;
}

CheckReport check_within(const ir::Program& program, std::chrono::milliseconds limit) {
  fragments::Settings settings{.overall_time_limit = limit};
  settings.engine.time_limit = std::min(settings.engine.time_limit, limit / 2);
  return fragments::check_guarded(program, settings);
}

// The model may be used far from its source. A faulty comment is no reason not to monitor.
void mark_ignored(CheckReport& report) {
  Ignores ignores;
  try {
    for (Finding& finding : report.findings) {
      finding.ignored = ignores.reason_for(finding.site);
    }
  } catch (const Error& error) {
    console::warning(error.what());
  }
}

// Predictions are an extra, so no failure of the check may cost the model.
std::string predictions_of(Isolated& check, Isolated::Clock::time_point deadline) {
  std::string failure;
  try {
    const Isolated::Outcome outcome = check.wait(deadline);
    if (std::optional<CheckReport> report = deserialise(outcome.result.value_or(""))) {
      mark_ignored(*report);
      return serialise(*report);
    }
    failure = "the check " + outcome.failure;
  } catch (const std::exception& error) {
    failure = error.what();
  }
  console::warning("the model is whole, but has no predictions, as " + failure);
  return {};
}

void require_program(const Model& model, const std::string& program) {
  if (model.fingerprint.empty()) {
    throw Error(model.program + " is a library, so its model says nothing of " + program,
                "name the program's main package");
  }
}

// Says so if the program is not the model's.
void warn_of_limits(const Model& model, const CodeMatch& match, const std::string& program) {
  if (!match.differing.empty()) {
    // The user's own functions tell them most.
    std::vector<std::string> named = match.differing;
    std::ranges::stable_partition(
        named, [&](const std::string& name) { return name.starts_with("main.") || name.starts_with(model.program); });
    named.resize(std::min(named.size(), most_named_functions));
    console::warning(
        fmt::format("{} differs from the model's source in {}:\n{}{}\nWhat they do is unknown, so the model can only "
                    "raise suspicions. "
                    "For proofs, infer from the source of this binary, with --exe.",
                    program, counted(match.differing.size(), "function"), fmt::join(named, "\n"),
                    named.size() < match.differing.size() ? "\n..." : ""));
  }
  if (!model.unbounded.empty()) {
    console::warning("the model can prove nothing, as " + model.unbounded);
  }
}

}  // namespace

std::filesystem::path frontend_path() {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename("chanwatch-frontend");
}

Model infer_from_source(const Inference& inference) {
  const auto& [source, binary, tags, fingerprint, check_for, is_outline] = inference;
  const ScratchDirectory scratch;
  SourceRequest request{.pattern = source, .reference = fingerprint ? scratch.path() / "reference" : ""};
  if (binary != nullptr) {
    request.go_version = binary->build().go_version;
    request.main_package = binary->build().main_package;
    request.settings = binary->build().settings;
    request.tests = is_test_binary(*binary);
  } else if (!tags.empty()) {
    request.settings["-tags"] = tags;
  }
  const ir::Program program = load_source(frontend_path(), request, console::progress);
  // A check that crashes starts again once.
  const auto deadline = Isolated::Clock::now() + 2 * check_for + check_overrun;
  std::optional<Isolated> check;
  if (check_for.count() > 0) {
    check.emplace([&] { return serialise(check_within(program, inference.check_for)); });
  }
  Model model = infer_model(program, console::progress);
  if (fingerprint && program.main != ir::none) {
    console::progress("fingerprinting the compiled code");
    model.fingerprint = take_fingerprint(GoBinary(request.reference, "the build of " + source));
    if (binary != nullptr && !is_outline) {
      model.fingerprint = remember_match(model.fingerprint, *binary);
    }
  }
  if (check) {
    console::progress("model checking");
    model.offline = predictions_of(*check, deadline);
  }
  console::clear_progress();
  return model;
}

std::unique_ptr<const Model> chosen_model(const WatchOptions& options, const GoBinary* binary, bool is_outline) {
  if (options.source.empty() && options.model.empty()) {
    return nullptr;
  }
  auto model =
      std::make_unique<const Model>(options.source.empty() ? load_model(options.model)
                                                           : infer_from_source({.source = options.source,
                                                                                .binary = binary,
                                                                                .check_for = check_before_watching,
                                                                                .is_outline = is_outline}));
  require_program(*model, binary == nullptr ? "a program" : binary->name());
  return model;
}

Knowledge::Knowledge(const GoBinary& binary, std::shared_ptr<const Model> known, CodeMatch match)
    : model(std::move(known)),
      subject{binary, std::string(file_of(binary, "runtime.main")), model.get(), std::move(match)} {
  subject.standard_prefix.resize(std::min(subject.standard_prefix.rfind("runtime/"), subject.standard_prefix.size()));
}

Knowledge::Knowledge(const WatchOptions& options, const GoBinary& binary)
    : Knowledge(binary, chosen_model(options, &binary), {}) {
  if (model != nullptr) {
    subject.match = match_model(*model, binary);
  }
}

Knowledge::Knowledge(const WatchOptions& options, Playback& trace, const std::string& name)
    : subject{trace.symbols(), trace.opening().standard_prefix} {
  std::istringstream own_model(trace.take_model());
  if (!options.source.empty() || !options.model.empty()) {
    model = chosen_model(options, &trace.binary(), true);
    subject.match = trace.match(model->fingerprint);
  } else if (!own_model.view().empty()) {
    model = std::make_unique<Model>(decode_model(own_model, "in " + name));
    subject.match = trace.opening().match;
  }
  if (model != nullptr) {
    subject.model = model.get();
    warn_of_limits(*model, subject.match, trace.opening().program);
  }
}

CodeMatch match_model(const Model& model, const GoBinary& binary) {
  require_program(model, binary.name());
  CodeMatch match = match_fingerprint(model.fingerprint, binary);
  warn_of_limits(model, match, binary.name());
  return match;
}

std::optional<std::vector<ProgramVariable>> variables_to_follow(const Subject& subject) {
  if (subject.model == nullptr || subject.model->slice.empty()) {
    return std::nullopt;
  }
  absl::flat_hash_set<std::string> guards;
  for (const slice::Global& global : subject.model->slice.globals) {
    if ((global.flags & slice::Global::Guard) != 0) {
      guards.insert(subject.model->texts[global.name]);
    }
  }
  std::vector<ProgramVariable> variables = subject.match.variables;
  for (ProgramVariable& variable : variables) {
    variable.is_guard = guards.contains(variable.name);
  }
  return variables;
}

bool is_test_binary(const GoBinary& binary) { return file_of(binary, "main.main").ends_with("_testmain.go"); }

}  // namespace chanwatch
