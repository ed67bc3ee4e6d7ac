#include "tools/check_future.hpp"

#include <fmt/core.h>

#include "report/error.hpp"
#include "report/small_file.hpp"
#include "static/future/verify.hpp"
#include "tools/files.hpp"

namespace chanwatch {
namespace {

namespace fs = std::filesystem;

future::Spec read_futures(const std::string& name) {
  future::Spec spec = future::read_spec(name, read_small_file(name, "give --future a file of futures"));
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

CheckReport check_futures(const CheckOptions& options, const extract::Settings& settings,
                          const std::function<ir::Program()>& load) {
  const future::Spec spec = read_futures(options.future);
  const future::Scope scope = future::scope_of(spec, settings);
  return future::verify(load(), spec, scope, settings);
}

check::System composed_futures(const CheckOptions& options, const extract::Settings& settings) {
  const future::Spec spec = read_futures(options.future);
  return future::compose(spec, future::scope_of(spec, settings)).system;
}

}  // namespace chanwatch
