#include "projection/scribble/print.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

namespace chanwatch::protocol {
namespace {

using Lines = std::vector<std::string>;

constexpr std::size_t most_print_work = 2'000'000;
constexpr std::size_t deepest_printed = 300;

std::string global_text(const Protocol& protocol, const Exchange& exchange) {
  return fmt::format("{} from {} to {}", protocol.text_of(protocol.messages[exchange.message]),
                     protocol.roles[exchange.from], protocol.roles[exchange.to]);
}

// Turns an automaton back into nested choices and loops.
class Printer {
 public:
  // With no role, it prints the global machine.
  Printer(const Protocol& protocol, std::optional<Role> role)
      : protocol_(protocol),
        role_(role),
        states_((role ? protocol.locals[*role] : protocol.global).states),
        effort_(protocol.name.place, "print as text, but not as --format dot", most_print_work) {}

  Lines body() {
    const auto end = std::ranges::find_if(states_, [](const Machine::Node& node) { return node.transitions.empty(); });
    return indented(block(0, end - states_.begin(), 0));
  }

 private:
  Lines indented(Lines lines) {
    for (std::string& line : lines) {
      effort_.spend(1 + line.size() / 100);
      line.insert(0, "  ");
    }
    return lines;
  }

  static void append(Lines& lines, const Lines& more) { lines.insert(lines.end(), more.begin(), more.end()); }

  std::string statement(const Transition& transition) const {
    if (!role_) {
      return global_text(protocol_, transition) + ";";
    }
    const std::string& peer = protocol_.roles[transition.peer_of(*role_)];
    if (transition.verb == Verb::Disconnect) {
      return fmt::format("disconnect {};", peer);
    }
    const std::string message = protocol_.text_of(protocol_.messages[transition.message]);
    const bool sends = transition.from == role_;
    return transition.verb == Verb::Send
               ? fmt::format("{} {} {};", message, sends ? "to" : "from", peer)
               : fmt::format("{}{} {};", message == "()" ? "" : message + " ", sends ? "connect" : "accept", peer);
  }

  // Whether every way from `choice` to `until` passes `join`. Nothing may follow a choice that continues a loop.
  bool all_pass(State choice, State join, State until) {
    std::set<State> seen{join};
    for (std::vector<State> work{choice}; !work.empty();) {
      const Machine::Node& node = states_[work.back()];
      work.pop_back();
      effort_.spend(node.transitions.size());
      for (const Transition& transition : node.transitions) {
        if (transition.next == until || open_.contains(transition.next)) {
          return false;
        }
        if (seen.insert(transition.next).second) {
          work.push_back(transition.next);
        }
      }
    }
    return true;
  }

  // Where the branches meet again, so that what follows is written once.
  State join_of(State choice, State until) {
    std::map<State, std::size_t> arrivals;
    for (State state = choice;;) {
      effort_.spend(1 + states_[state].transitions.size());
      for (const Transition& transition : states_[state].transitions) {
        if (transition.next == until) {
          return until;
        }
        if (transition.next > state && !open_.contains(transition.next)) {
          ++arrivals[transition.next];
        }
      }
      if (arrivals.empty()) {
        return until;
      }
      const auto [first, ways] = *arrivals.begin();
      if (arrivals.size() == 1 && ways > 1 && all_pass(choice, first, until)) {
        return first;
      }
      arrivals.erase(state = first);
    }
  }

  Lines choice(State state, State join, std::size_t depth) {
    const Transition& first = states_[state].transitions.front();
    Lines lines;
    for (const Transition& transition : states_[state].transitions) {
      lines.push_back(&transition != &first
                          ? "} or {"
                          : fmt::format("choice at {} {{",
                                        protocol_.roles[role_ && first.is_begun_by(*role_) ? *role_ : first.from]));
      Lines branch{statement(transition)};
      append(branch, block(transition.next, join, depth + 1));
      append(lines, indented(std::move(branch)));
    }
    lines.emplace_back("}");
    return lines;
  }

  // Its lines either continue a loop, or fall through at `until`.
  Lines block(State state, State until, std::size_t depth) {
    effort_.spend(depth > deepest_printed ? most_print_work : 1);
    Lines lines;
    std::vector<std::pair<State, std::size_t>> passed;  // With the first line of each.
    bool falls_through = true;
    while (state != until && !open_.contains(state) && falls_through) {
      open_[state] = false;
      passed.emplace_back(state, lines.size());
      const Machine::Node& node = states_[state];
      if (node.may_end) {
        lines.emplace_back("// The session may end here.");
      }
      if (node.transitions.size() == 1) {
        lines.push_back(statement(node.transitions.front()));
        state = node.transitions.front().next;
      } else {
        const State join = join_of(state, until);
        append(lines, choice(state, join, depth));
        falls_through = join != until;
        state = join;
      }
    }
    if (state != until) {
      open_[state] = true;
      lines.push_back(fmt::format("continue X{};", state));
    }
    for (; !passed.empty(); passed.pop_back()) {
      if (const auto [head, first] = passed.back(); open_.extract(head).mapped()) {
        const Lines inside = indented({lines.begin() + static_cast<std::ptrdiff_t>(first), lines.end()});
        lines.resize(first);
        lines.push_back(fmt::format("rec X{} {{", head));
        append(lines, inside);
        lines.emplace_back("}");
      }
    }
    return lines;
  }

  const Protocol& protocol_;
  std::optional<Role> role_;
  const std::vector<Machine::Node>& states_;
  Effort effort_;
  std::map<State, bool> open_;  // The states that enclose this line, and whether something goes back to each.
};

}  // namespace

std::string local_type(const Protocol& protocol, Role role) {
  Lines lines{fmt::format("local protocol {} at {}(role {}) {{", protocol.name.text, protocol.roles[role],
                          fmt::join(protocol.roles, ", role "))};
  std::ranges::move(Printer(protocol, role).body(), std::back_inserter(lines));
  return fmt::format("{}\n}}\n", fmt::join(lines, "\n"));
}

std::string global_type(const Protocol& protocol) {
  return fmt::format("global protocol {}(role {}) {{\n{}\n}}\n", protocol.name.text,
                     fmt::join(protocol.roles, ", role "), fmt::join(Printer(protocol, std::nullopt).body(), "\n"));
}

Endpoint endpoint_of(const Protocol& protocol, std::optional<Role> role) {
  Endpoint endpoint;
  for (State state = 0; const Machine::Node& node : (role ? protocol.locals[*role] : protocol.global).states) {
    endpoint.may_end.push_back(node.may_end);
    for (const Transition& transition : node.transitions) {
      endpoint.transitions.push_back(
          {state, transition.next, role ? protocol.text_of(transition, *role) : global_text(protocol, transition)});
    }
    ++state;
  }
  return endpoint;
}

}  // namespace chanwatch::protocol
