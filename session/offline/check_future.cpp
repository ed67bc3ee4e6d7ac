#include "session/offline/check_future.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/small_file.hpp"
#include "session/output/files.hpp"
#include "static/futures/verify.hpp"

namespace chanwatch {
namespace {

namespace fs = std::filesystem;

futures::Spec read_futures(const std::string& name) {
  futures::Spec spec = futures::read_spec(name, read_small_file(name, "give --future a file of futures"));
  spec.path = fs::absolute(name).lexically_normal();
  return spec;
}

}  // namespace

CheckOptions with_future_defaults(CheckOptions options) {
  if (options.future.empty()) {
    return options;
  }
  for (const auto& [is_given, option] : {std::pair(options.classic, "--classic"),
                                         {!options.fragment.empty(), "--fragment"},
                                         {options.dependencies, "--dependencies"}}) {
    if (is_given) {
      throw Error(fmt::format("{} does not go with --future", option), "leave one of them out");
    }
  }
  if (std::error_code absent; fs::is_regular_file(options.input, absent) && !options.input.ends_with(".go")) {
    throw Error(options.input + " is not Go source, which --future needs", "name a directory or a package pattern");
  }
  refuse_shared_files({{"the futures", options.future}},
                      {{"--json", options.json}, {"--sarif", options.sarif}, {"--html", options.html}});
  options.strict = options.lingering = true;
  if (options.properties.empty()) {
    options.properties = {"liveness", "channel-safety", "eventual-reception"};
  }
  return options;
}

CheckReport check_futures(const CheckOptions& options, const fragments::Settings& settings,
                          const std::function<ir::Program()>& load) {
  const futures::Spec spec = read_futures(options.future);
  const futures::Scope scope = futures::scope_of(spec, settings);
  return futures::verify(load(), spec, scope, settings);
}

checker::System composed_futures(const CheckOptions& options, const fragments::Settings& settings) {
  const futures::Spec spec = read_futures(options.future);
  return futures::compose(spec, futures::scope_of(spec, settings)).system;
}

}  // namespace chanwatch
