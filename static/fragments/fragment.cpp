#include "static/fragments/fragment.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "static/fragments/explain.hpp"

namespace chanwatch::fragments {
namespace {

using checker::Property;
using checker::Verdict;

constexpr std::size_t most_named_counts = 4;

std::string counts_text(const std::set<std::string>& counts) {
  const std::vector all(counts.begin(), counts.end());
  const auto named = std::span(all).first(std::min(all.size(), most_named_counts));
  return fmt::format("{}{}", fmt::join(named, ", "),
                     named.size() == all.size() ? "" : fmt::format(", and {} more", all.size() - named.size()));
}

}  // namespace

void Answer::weaken(const Answer& other) {
  if (verdict == Verdict::Holds || other.verdict == Verdict::Fails) {
    *this = other;
  }
}

void Answers::weaken(const Answers& other) {
  for (std::size_t index = 0; index < properties.size(); ++index) {
    properties[index].weaken(other.properties[index]);
  }
  termination.weaken(other.termination);
}

void Answers::doubt(const std::string& reason) {
  const Answer unknown{Verdict::Unknown, reason};
  weaken({{unknown, unknown, unknown, unknown}, unknown});
}

Answer Fragment::answer() const {
  Answer both = answers[Property::Liveness];
  both.weaken(answers[Property::Safety]);
  if (answers.termination.verdict == Verdict::Fails) {
    both.weaken(answers.termination);
  }
  return both;
}

const char* name_of(Fragment::Sort sort) {
  constexpr std::array names{"program", "scope", "lock", "escaped"};
  return names[static_cast<std::size_t>(sort)];
}

CheckReport report_on(std::vector<Fragment> fragments, const Answers& properties, bool classic) {
  CheckReport report{.summary = {.classic = classic}};
  CheckSummary& summary = report.summary;
  std::set<std::string> counts;
  std::string trusted_loop;
  checker::Control control = checker::Control::Finite;
  for (Fragment& fragment : fragments) {
    std::ranges::move(fragment.findings, std::back_inserter(report.findings));
    counts.merge(fragment.counts);
    trusted_loop = trusted_loop.empty() ? fragment.trusted_loop : trusted_loop;
    control = std::max(control, fragment.control);
    summary.k = std::max(summary.k, fragment.k);
    summary.states += fragment.states;
    summary.cached += fragment.cached && fragment.states > 0 ? 1 : 0;
    summary.timed_out |= fragment.timed_out;
    const Answer answer = fragment.answer();
    ++(answer.verdict == Verdict::Holds   ? summary.held
       : answer.verdict == Verdict::Fails ? summary.failed
                                          : summary.unknown);
    ++summary.sorts[name_of(fragment.sort)][name_of(answer.verdict)];
    if (answer.verdict == Verdict::Unknown) {
      // What follows a colon is particular to the fragment.
      ++summary.unknown_reasons[answer.reason.substr(0, answer.reason.find(": "))];
      summary.unknown_fragments.push_back({fragment.position, fragment.name, answer.reason});
    }
  }
  rank(report.findings);
  summary.findings = report.findings.size();
  summary.parameters = counts_text(counts);
  summary.control = std::array{"finite", "fenced", "unfenced"}[static_cast<std::size_t>(control)];
  for (std::size_t index = 0; index < checker::property_count; ++index) {
    const auto property = static_cast<Property>(index);
    const Answer& answer = properties[property];
    const bool trusts = property == Property::Liveness && answer.verdict == Verdict::Holds && !trusted_loop.empty();
    summary.properties.push_back(
        {name_of(property), name_of(answer.verdict), trusts ? "only if " + trusted_loop + " ends" : answer.reason});
  }
  summary.properties.push_back({"termination", name_of(properties.termination.verdict), properties.termination.reason});
  return report;
}

}  // namespace chanwatch::fragments
