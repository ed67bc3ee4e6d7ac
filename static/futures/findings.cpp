#include "static/futures/findings.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "static/fragments/explain.hpp"
#include "static/futures/composition/replay.hpp"

namespace chanwatch::futures {

std::string range_text(const std::string& name, Range range) {
  return range.low == range.high ? fmt::format("{} = {}", name, range.low)
                                 : fmt::format("{} in {}..{}", name, range.low, range.high);
}

std::vector<std::string> parameter_texts(const Spec& spec, const Scope& scope) {
  std::vector<std::string> texts;
  texts.reserve(scope.parameters.size());
  for (std::size_t i = 0; i < scope.parameters.size(); ++i) {
    texts.push_back(range_text(spec.futures[spec.main].parameters[i].name, scope.parameters[i]));
  }
  return texts;
}

Position Findings::in_file(std::uint32_t line) const {
  const auto owner = std::find_if(spec_.futures.rbegin(), spec_.futures.rend(),
                                  [&](const Future& future) { return future.line <= line; });
  return {spec_.path, line, owner == spec_.futures.rend() ? "" : "future " + owner->name};
}

// Of the function that it is in, so that a finding keeps its id when that moves.
std::uint32_t Findings::first_line(const Position& position) const {
  for (const Conformance& function : functions_) {
    if (function.tie->position.function == position.function) {
      return function.tie->position.line;
    }
  }
  return 0;
}

// Never empty. Several futures may call one, so the functions of the goroutine's own go first.
std::vector<Position> Findings::sites(FutureId root, const ActionRef& action) const {
  std::vector<Position> found;
  for (const bool is_own : {true, false}) {
    for (const Conformance& function : functions_) {
      const auto known = function.sites.find(action);
      if (function.tie->future == (is_own ? root : action.future) && known != function.sites.end()) {
        found.insert(found.end(), known->second.begin(), known->second.end());
      }
    }
    if (!found.empty()) {
      return found;
    }
  }
  const Node& node = spec_.futures[action.future].nodes[action.node];
  return {in_file(action.way ? node.cases[*action.way].line : node.line)};
}

Position Findings::start_of(FutureId root, const ActionRef& otherwise) const {
  const auto function = std::ranges::find(functions_, root, [](const Conformance& each) { return each.tie->future; });
  return function != functions_.end() ? function->tie->position : sites(root, otherwise)[0];
}

Finding Findings::of(const Conformance& function) const {
  const Departure& departure = *function.departure;
  std::vector<fragments::Place> stack;
  stack.reserve(departure.stack.size());
  for (const Position& position : departure.stack) {
    stack.push_back({position, first_line(position)});
  }
  Finding finding = fragments::outline(Kind::PropertyViolation, departure.operation, stack);
  finding.proof = "future";
  finding.message = departure.message;
  finding.assuming = departure.assuming;
  finding.trace = departure.trace;
  finding.related = {{"expected", in_file(departure.future_line), "its future is here"}};
  if (departure.turn.line != 0 && departure.turn != finding.site) {
    finding.related.push_back({"expected", departure.turn, "its first branch on the way there"});
  }
  return finding;
}

Finding Findings::of(const Scope& scope, const Composition& composition, const checker::Failure& failure) const {
  const ReplayedRun run = replay(spec_, scope, composition, failure,
                                 [&](FutureId root, const ActionRef& action) { return sites(root, action)[0]; });
  const auto action_at = [&](const checker::Position& position) {
    return ActionRef{composition.origins[position.tag].future, composition.origins[position.tag].node};
  };
  ActionRef action = action_at(step_at(composition.system, failure.step).position);
  const Node& node = spec_.futures[action.future].nodes[action.node];
  action.way = failure.kind == checker::FailureKind::SendOnClosed ? std::optional(failure.way) : std::nullopt;

  Finding finding;
  if (node.op == Op::Assert) {
    const Position site = run.last_action ? *run.last_action : start_of(run.root, action);
    finding = fragments::outline(Kind::PropertyViolation, "assert", {{site, first_line(site)}});
    finding.proof = "future";
    finding.goroutines = {main_goroutine + failure.goroutine};
    finding.message = fmt::format("after this, {}{}{}", node.text, run.values.empty() ? "" : ": ", run.values);
    if (run.last_sender) {
      finding.related.push_back({"counterpart", *run.last_sender, "what it last received was sent here"});
    }
    finding.related.push_back({"expected", in_file(node.line), "asserted here"});
  } else {
    const std::uint32_t failing_tag = step_at(composition.system, failure.step).position.tag;
    finding = fragments::explain(composition.system, failure, [&](const checker::Position& position) {
      const ActionRef at = position.tag == failing_tag ? action : action_at(position);
      const Node& there = spec_.futures[at.future].nodes[at.node];
      const Position site = sites(run.root, at)[0];
      const bool has_one_case = there.cases.size() == 1 || at.way;
      return std::vector<fragments::Place>{
          {site, first_line(site), false, has_one_case ? there.cases[at.way.value_or(0)].subject : there.text}};
    });
    const std::vector<Position> all = sites(run.root, action);
    for (std::size_t i = 1; i < all.size(); ++i) {
      finding.related.push_back({"expected", all[i], "or here, which is the same step of the future"});
    }
    if (run.unread) {
      finding.related.push_back({"counterpart", *run.unread, "sent here"});
    }
    if (finding.site.file != spec_.path) {
      finding.related.push_back({"expected", in_file(node.line), "its future is here"});
    }
  }
  finding.trace = run.trace;
  if (failure.goroutine != checker::no_goroutine) {
    const bool waits = property_of(failure.kind) != checker::Property::Safety;
    const Position site = node.op == Op::Assert ? in_file(node.line) : finding.site;
    const char* const outcome = node.op == Op::Assert ? "fails an assertion" : waits ? "waits for ever" : "panics";
    finding.trace.push_back({main_goroutine + failure.goroutine, site, outcome, waits ? "wait" : "fault"});
  }
  finding.assuming = fmt::format("{}", fmt::join(parameter_texts(spec_, scope), ", "));
  return finding;
}

}  // namespace chanwatch::futures
