#include "projection/synthesis/synth.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/printable.hpp"
#include "projection/conformance/binding.hpp"
#include "projection/conformance/verify.hpp"
#include "projection/scribble/check.hpp"
#include "projection/scribble/print.hpp"

namespace chanwatch::protocol {
namespace {

constexpr std::array<Schedule, 4> schedules{{{0, false}, {0, true}, {16, false}, {16, true}}};

std::string for_a_shell(const std::string& word) {
  return word.find_first_of("(*") == std::string::npos ? word : "'" + word + "'";
}

// The graph is only a guess, so its text is held to all that a written protocol is.
std::string obstacle_to(const std::string& text, role::Operations& operations, const std::vector<std::string>& roles,
                        const std::set<std::string>& labels, std::size_t most_states) {
  try {
    const Library library(make_source("the protocol", text), {});
    const Protocol protocol = check(library.main(), library.main().module.protocols.front(), {0, most_states}).protocol;
    Contract contract = contract_of(protocol);
    std::ranges::for_each(roles, std::bind_front(bind_role, std::ref(contract)));
    std::ranges::for_each(labels, std::bind_front(map_label, std::ref(contract)));
    const CheckReport report = verify(protocol, contract, operations, most_states);
    if (!report.findings.empty()) {
      const Finding& first = report.findings.front();
      const Breach breach = first.breach.value_or(Breach{});
      return fmt::format("at {}, {} {}, where the graph says that it {}", brief(first.site), breach.role, breach.got,
                         fmt::join(breach.expected, " or "));
    }
    const auto unsure = std::ranges::find(report.summary.properties, "unknown", &PropertyVerdict::verdict);
    return unsure == report.summary.properties.end()
               ? ""
               : fmt::format("{} may not follow it: {}", unsure->name, unsure->note);
  } catch (const IllFormed& defect) {
    return defect.reason;
  }
}

Synthesis attempt(role::Operations& operations, const Participants& participants, const std::string& name,
                  Schedule schedule, std::size_t most_states) {
  Synthesis result{session_graph_of(operations, participants, schedule)};
  SessionGraph& graph = result.graph;
  graph.protocol.name.text = name;
  if (std::string replicated = participants.replicated_role(); !replicated.empty()) {
    graph.obstacle = std::move(replicated);
  }
  if (!graph.obstacle.empty()) {
    return result;
  }
  std::vector<std::string> roles;
  std::string text = "// Its program conforms to it, with these options of `chanwatch protocol verify`:\n";
  for (const Participants::Member& member : participants.members()) {
    text += fmt::format("//   --role {}\n",
                        printable(for_a_shell(roles.emplace_back(member.name + "=" + member.function))));
  }
  for (const std::string& label : graph.labels) {
    text += fmt::format("//   --label {}\n", printable(for_a_shell(label)));
  }
  text += global_type(graph.protocol);
  graph.obstacle = obstacle_to(text, operations, roles, graph.labels, most_states);
  result.scribble = graph.obstacle.empty() ? text : "";
  return result;
}

// The shortest text that will do, or else the simplest graph.
Synthesis best_of(role::Operations& operations, const Participants& participants, const std::string& name,
                  std::size_t most_states) {
  std::optional<Synthesis> best;
  for (const Schedule schedule : schedules) {
    Synthesis each = attempt(operations, participants, name, schedule, most_states);
    if (!best || (!each.scribble.empty() && (best->scribble.empty() || each.scribble.size() < best->scribble.size()))) {
      best = std::move(each);
    }
  }
  return *std::move(best);
}

}  // namespace

Synthesis synthesise(role::Operations& operations, const std::string& name, const std::vector<std::string>& roles,
                     std::size_t most_states) {
  std::vector<Participants::Member> members =
      roles.empty() ? Participants::find(operations) : Participants::chosen(operations, roles);
  if (members.size() < 2) {
    return {{.obstacle = "no two kinds of goroutine share a channel"}};
  }
  Synthesis whole = best_of(operations, Participants(operations, members), name, most_states);
  // A main function that only waits for the others to be done hears them in any order, which no protocol allows.
  std::erase_if(members, [](const Participants::Member& member) { return member.function == "main.main"; });
  if (whole.scribble.empty() && roles.empty() && members.size() >= 2 &&
      members.size() < whole.graph.protocol.roles.size()) {
    const Participants rest(operations, members);
    const bool only_hears = std::ranges::none_of(operations.all(), [&](const role::Operation& operation) {
      return operation.action == Action::Receive && rest.role_map().roles_of(operation) != 0 &&
             rest.role_map().doing(Action::Send, operation).has_others;
    });
    if (Synthesis part = best_of(operations, rest, name, most_states); only_hears && !part.scribble.empty()) {
      part.scribble.insert(0, "// main.main is left out: " + printable(whole.graph.obstacle) + ".\n");
      return part;
    }
  }
  return whole;
}

}  // namespace chanwatch::protocol
