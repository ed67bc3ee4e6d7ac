#include "report/suppressions.hpp"

#include <absl/strings/str_replace.h>
#include <fnmatch.h>

#include <algorithm>

namespace chanwatch {
namespace {

// "(*" belongs to methods.
bool matches(const std::string& pattern, std::string_view name) {
  const std::string literal = absl::StrReplaceAll(without_type_arguments(pattern), {{"(*", "(\\*"}, {"?", "\\?"}});
  return fnmatch(literal.c_str(), without_type_arguments(name).c_str(), 0) == 0;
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

bool covers(const Suppression& rule, const Finding& finding, const std::vector<Position>& stack) {
  const auto runs = [&](const Position& frame) { return matches(rule.function, frame.function); };
  return rule.kind.value_or(finding.kind) == finding.kind &&
         (rule.function.empty() || runs(finding.site) || std::ranges::any_of(stack, runs)) &&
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
