#include "report/suppressions.hpp"

#include <absl/strings/str_replace.h>
#include <fnmatch.h>

#include <algorithm>

#include "base/go_names.hpp"

namespace chanwatch {
namespace {

// "(*" belongs to methods.
bool matches(const std::string& pattern, std::string_view name) {
  const std::string literal = absl::StrReplaceAll(source_name(pattern), {{"(*", "(\\*"}, {"?", "\\?"}});
  return fnmatch(literal.c_str(), source_name(name).c_str(), 0) == 0;
}

bool is_in(const std::string& pattern, const std::string& function) {
  constexpr std::string_view below = "/...";
  const std::string package = absl::StrReplaceAll(std::string(package_of(function)), {{"%2e", "."}});
  if (!pattern.ends_with(below)) {
    return matches(pattern, package);
  }
  const std::string top = pattern.substr(0, pattern.size() - below.size());
  return matches(top, package) || matches(top + "/*", package);
}

// SIGQUIT's traceback names the call of a go or defer statement "f.gowrap1" or "f.deferwrap1". A finding shows it as a
// frame of f: at the go statement, or just inside f's own frame.
bool names_wrapper(const std::string& pattern, const Finding& finding, const std::vector<Position>& stack) {
  const auto site = std::ranges::find(stack, finding.site);
  const bool deferred = site != stack.end() && std::any_of(site + 1, stack.end(), [&](const Position& outer) {
                          return outer.function == site->function && outer.line != site->line;
                        });
  const bool spawned = finding.created_at == finding.site;
  const std::string stem = pattern.substr(0, pattern.find_last_not_of("0123456789") + 1);
  return (deferred || spawned) &&
         matches(stem.ends_with("wrap") ? stem : pattern, finding.site.function + (spawned ? ".gowrap" : ".deferwrap"));
}

bool covers(const Suppression& rule, const Finding& finding, const std::vector<Position>& stack) {
  const auto runs = [&](const Position& frame) { return matches(rule.function, frame.function); };
  // Whoever accepts a leak for ever accepts it until shutdown.
  return (rule.kind.value_or(finding.kind) == finding.kind ||
          (rule.kind == Kind::PartialDeadlock && finding.kind == Kind::Stranded)) &&
         (rule.function.empty() || runs(finding.site) || std::ranges::any_of(stack, runs) ||
          names_wrapper(rule.function, finding, stack)) &&
         (rule.creator.empty() || (finding.created_at && matches(rule.creator, finding.created_at->function))) &&
         (rule.package.empty() || is_in(rule.package, finding.site.function));
}

}  // namespace

std::optional<std::string> reason_to_suppress(const std::vector<Suppression>& suppressions, const Finding& finding) {
  const auto reason_for = [&](const std::vector<Position>& stack) {
    const auto rule =
        std::ranges::find_if(suppressions, [&](const Suppression& each) { return covers(each, finding, stack); });
    return rule == suppressions.end() ? std::nullopt : std::optional(rule->reason);
  };
  // Goroutines that wait in one place may have come there through different callers.
  return std::ranges::all_of(finding.newcomers,
                             [&](const StackGroup& group) { return reason_for(group.stack).has_value(); })
             ? reason_for(finding.stack)
             : std::nullopt;
}

}  // namespace chanwatch
