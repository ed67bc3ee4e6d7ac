#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "collector/binary/go_binary.hpp"
#include "projection/automata/endpoint.hpp"
#include "session/models.hpp"
#include "session/output/console.hpp"
#include "session/output/files.hpp"
#include "static/model/model_file.hpp"

namespace chanwatch {

int infer_command(const InferOptions& options) {
  refuse_shared_files({{"the executable", options.executable}}, {{"-o", options.output}});
  // Inference can take minutes, so a mistyped path is refused first.
  if (access(std::filesystem::absolute(options.output).parent_path().c_str(), F_OK) != 0) {
    throw system_error("cannot write the model " + options.output, "name a file that can be written with -o");
  }
  const auto binary = options.executable.empty() ? nullptr : std::make_unique<GoBinary>(options.executable);
  using std::chrono::milliseconds;
  const Model model = infer_from_source(
      {.source = options.source,
       .binary = binary.get(),
       .tags = options.tags,
       .check_for = options.no_check ? milliseconds(0) : std::chrono::ceil<milliseconds>(options.check_time)});
  if (binary != nullptr) {
    match_model(model, *binary);
  }
  save_model(model, options.output);
  const auto channels =
      std::ranges::count_if(model.objects, [](const Object& object) { return object.channel && object.line != 0; });
  const auto escaped = std::ranges::count_if(
      model.objects, [](const Object& object) { return object.channel && object.line != 0 && object.escaped; });
  console::note(fmt::format("wrote {}: {} of goroutine, {} ({} open to reflection, unsafe or cgo)", options.output,
                            counted(find_entries(model).size(), "kind"), counted(channels, "channel"), escaped));
  return status::clean;
}

}  // namespace chanwatch
