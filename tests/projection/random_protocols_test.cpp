// Seeded protocols against oracles that share no code with the product: the meaning of the text, and a plain search.
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <functional>
#include <random>
#include <set>

#include "projection/scribble/check.hpp"
#include "projection/scribble/print.hpp"

namespace chanwatch::protocol {
namespace {

constexpr std::size_t trace_length = 7;

struct Act {
  Role from = 0;
  Role to = 0;
  std::string label;

  bool has(Role role) const { return role == from || role == to; }
  auto operator<=>(const Act&) const = default;
};

// Writes a protocol, and beside it the graph that the text means. Node 0 is the end.
class RandomProtocol {
 public:
  struct Node {
    std::optional<Act> act;
    std::vector<std::size_t> next;
  };

  explicit RandomProtocol(unsigned seed) : random_(seed), roles(2 + below(3)) {
    text = "global protocol P(role R0";
    for (Role role = 1; role < roles; ++role) {
      text += fmt::format(", role R{}", role);
    }
    text += ") {\n";
    link(block({start}, 3), 0);
    text += "}\n";
  }

  // The nodes with an act, and the end, that come next.
  std::set<std::size_t> firsts(std::size_t node) const {
    std::set<std::size_t> found;
    for (const std::size_t next : nodes[node].next) {
      found.merge(next == 0 || nodes[next].act ? std::set{next} : firsts(next));
    }
    return found;
  }

 private:
  using Ends = std::vector<std::size_t>;

  unsigned below(std::size_t limit) { return random_() % limit; }
  Role other_than(Role role) { return (role + 1 + below(roles - 1)) % roles; }

  void link(const Ends& ends, std::size_t to) {
    for (const std::size_t end : ends) {
      nodes[end].next.push_back(to);
    }
  }

  Ends add(const Ends& ends, std::optional<Act> act) {
    if (act) {
      text += fmt::format("{}() from R{} to R{};\n", act->label, act->from, act->to);
    }
    nodes.push_back({std::move(act)});
    link(ends, nodes.size() - 1);
    return {nodes.size() - 1};
  }

  // Most branches tell each role, so that many protocols are accepted.
  Ends choice(const Ends& before, int depth) {
    const Role chooser = below(roles);
    std::vector<Act> news;
    for (Role step = 1; step < roles; ++step) {
      news.push_back({(chooser + below(step)) % roles, (chooser + step) % roles});
    }
    Ends after;
    text += fmt::format("choice at R{} ", chooser);
    for (unsigned branch = 0, count = 2 + below(2); branch < count; ++branch) {
      text += branch == 0 ? "{\n" : "or {\n";
      Ends ends = before;
      for (Act act : news) {
        const bool is_first = act.to == news.front().to;
        act.label = is_first || below(8) > 0 ? fmt::format("b{}", branch) : "same";
        ends = is_first || below(8) > 0 ? add(ends, act) : ends;
      }
      const std::size_t jumps = jumps_.size();
      ends = block(ends, depth - 1);
      if (!ends.empty() && !loops_.empty() && jumps_.size() == jumps && below(3) == 0) {
        const std::size_t loop = jumps_.emplace_back(loops_[below(loops_.size())]);
        text += fmt::format("continue X{};\n", loop);
        link(std::exchange(ends, {}), loop);
      }
      after.insert(after.end(), ends.begin(), ends.end());
      text += "}\n";
    }
    return after;
  }

  // Nothing follows a statement that continues a loop around it.
  Ends block(Ends ends, int depth) {
    const std::size_t jumps = jumps_.size();
    for (unsigned left = below(depth + 1) + (depth == 3 ? 1 : 0); left > 0 && !ends.empty() && jumps_.size() == jumps;
         --left) {
      if (const unsigned sort = below(4); sort < 2) {
        const Role from = below(roles);
        ends = add(ends, Act{from, other_than(from), fmt::format("m{}", below(2))});
      } else if (sort == 2) {
        ends = choice(ends, depth);
      } else {
        ends = add(ends, std::nullopt);
        text += fmt::format("rec X{} {{\n", loops_.emplace_back(ends.front()));
        ends = choice(ends, depth);
        std::erase(jumps_, loops_.back());
        loops_.pop_back();
        text += "}\n";
      }
    }
    return ends;
  }

  std::mt19937 random_;
  std::vector<std::size_t> loops_;
  std::vector<std::size_t> jumps_;  // To those loops.

 public:
  static constexpr std::size_t start = 1;
  Role roles;
  std::string text;
  std::vector<Node> nodes{{}, {}};
};

Act act_of(const Protocol& protocol, const Transition& transition) {
  return {transition.from, transition.to, protocol.messages[transition.message].label};
}

using States = std::vector<State>;

// What the endpoints can do together, with each message received as it is sent.
std::map<Act, States> meetings(const Protocol& protocol, const States& at) {
  std::map<Act, States> found;
  for (Role role = 0; role < at.size(); ++role) {
    for (const Transition& send : protocol.locals[role].states[at[role]].transitions) {
      for (const Transition& receive : protocol.locals[send.to].states[at[send.to]].transitions) {
        if (send.from == role && act_of(protocol, send) == act_of(protocol, receive)) {
          States& next = found[act_of(protocol, send)] = at;
          next[role] = send.next;
          next[send.to] = receive.next;
        }
      }
    }
  }
  return found;
}

bool all_have_ended(const Protocol& protocol, const States& at) {
  for (Role role = 0; role < at.size(); ++role) {
    if (!protocol.locals[role].states[at[role]].transitions.empty()) {
      return false;
    }
  }
  return true;
}

bool has_every_global_run(const RandomProtocol& written, const Protocol& protocol) {
  std::set<std::pair<std::size_t, States>> seen;
  for (std::vector work{std::pair(RandomProtocol::start, States(written.roles))}; !work.empty();) {
    const auto [node, at] = work.back();
    work.pop_back();
    const std::map<Act, States> possible = meetings(protocol, at);
    for (const std::size_t next : written.firsts(node)) {
      if (next == 0 ? !all_have_ended(protocol, at) : !possible.contains(*written.nodes[next].act)) {
        return false;
      }
      if (next != 0 && seen.emplace(next, possible.at(*written.nodes[next].act)).second) {
        work.emplace_back(next, possible.at(*written.nodes[next].act));
      }
    }
  }
  return true;
}

// Acts with no role in common may swap, so some global run must start as the trace does for each role alone.
bool is_global_trace(const RandomProtocol& written, const std::vector<Act>& trace) {
  std::set<std::pair<std::size_t, std::vector<Act>>> seen;
  for (std::vector work{std::pair(RandomProtocol::start, trace)}; !work.empty();) {
    const auto [node, left] = work.back();
    work.pop_back();
    if (left.empty()) {
      return true;
    }
    for (const std::size_t next : written.firsts(node)) {
      const std::optional<Act>& act = written.nodes[next].act;
      std::vector<Act> rest = left;
      const auto first = std::ranges::find_if(
          rest, [&](const Act& each) { return act && (each.has(act->from) || each.has(act->to)); });
      if (!act || (first != rest.end() && *first != *act)) {
        continue;
      }
      rest.erase(first, first == rest.end() ? first : first + 1);
      if (seen.emplace(next, rest).second) {
        work.emplace_back(next, rest);
      }
    }
  }
  return false;
}

bool has_only_global_traces(const RandomProtocol& written, const Protocol& protocol, const States& at,
                            std::vector<Act>& trace) {
  const std::map<Act, States> possible = meetings(protocol, at);
  if (possible.empty() || trace.size() == trace_length) {
    return is_global_trace(written, trace);
  }
  return std::ranges::all_of(possible, [&](const auto& meeting) {
    trace.push_back(meeting.first);
    const bool holds = has_only_global_traces(written, protocol, meeting.second, trace);
    trace.pop_back();
    return holds;
  });
}

// Every interleaving, with a sender that may wait for room with its message chosen.
bool is_safe(const Protocol& protocol, std::size_t capacity) {
  using Queues = std::map<std::pair<Role, Role>, std::vector<std::uint32_t>>;
  std::set<std::pair<States, Queues>> seen;
  for (std::vector work{std::pair(States(protocol.roles.size()), Queues())}; !work.empty();) {
    const auto [at, queues] = work.back();
    work.pop_back();
    std::set<Role> blocked;
    for (const auto& [channel, messages] : queues) {
      blocked.insert(messages.size() > capacity ? channel.first : at.size());
    }
    bool moves = false;
    for (Role role = 0; role < at.size(); ++role) {
      for (const Transition& transition : protocol.locals[role].states[at[role]].transitions) {
        std::pair next(at, queues);
        std::vector<std::uint32_t>& queue = next.second[{transition.from, transition.to}];
        if (blocked.contains(role) || (transition.to == role && (queue.empty() || queue[0] != transition.message))) {
          continue;
        }
        transition.to == role ? queue.erase(queue.begin()) : queue.insert(queue.end(), transition.message);
        std::erase_if(next.second, [](const auto& each) { return each.second.empty(); });
        next.first[role] = transition.next;
        moves = true;
        if (seen.insert(next).second) {
          work.push_back(next);
        }
      }
    }
    if (!moves && !(queues.empty() && all_have_ended(protocol, at))) {
      return false;
    }
  }
  return true;
}

// Runs a printed local type line by line, beside the automaton.
bool is_printed_truly(const Protocol& protocol, Role role) {
  const std::vector<std::string> lines = absl::StrSplit(local_type(protocol, role), '\n', absl::SkipEmpty());
  const auto depth = [&](std::size_t line) { return lines[line].find_first_not_of(' '); };
  const auto text = [&](std::size_t line) { return lines[line].substr(depth(line)); };
  const auto same_depth = [&](std::size_t line, int step) {
    const std::size_t wanted = depth(line);
    for (line += step; depth(line) > wanted;) line += step;
    return line;
  };
  const std::function<std::map<std::string, std::size_t>(std::size_t)> steps_from = [&](std::size_t line) {
    std::map<std::string, std::size_t> steps;
    if (line == lines.size()) return steps;
    if (text(line) == "} or {") return steps_from(same_depth(line, 1));
    if (text(line) == "}" || text(line).starts_with("rec ")) return steps_from(line + 1);
    if (text(line).starts_with("continue ")) {
      const std::string head = "rec " + text(line).substr(9, text(line).size() - 10) + " {";
      for (std::size_t inner = depth(line); text(line) != head || depth(line) > inner;) {
        if (line == 0) return decltype(steps){{"no such loop", 0}};
        inner = std::min(inner, depth(--line));
      }
      return steps_from(line);
    }
    if (!text(line).starts_with("choice ")) return decltype(steps){{text(line), line + 1}};
    for (; text(line) != "}"; line = same_depth(line, 1)) steps.merge(steps_from(line + 1));
    return steps;
  };
  std::set<std::pair<State, std::size_t>> seen;
  for (std::vector work{std::pair<State, std::size_t>(0, 1)}; !work.empty();) {
    const auto [state, line] = work.back();
    work.pop_back();
    const std::map<std::string, std::size_t> steps = steps_from(line);
    const std::vector<Transition>& transitions = protocol.locals[role].states[state].transitions;
    if (steps.size() != transitions.size()) return false;
    for (const Transition& each : transitions) {
      const auto step = steps.find(fmt::format("{}() {} R{};", act_of(protocol, each).label,
                                               each.from == role ? "to" : "from", each.peer_of(role)));
      if (step == steps.end()) return false;
      if (seen.emplace(each.next, step->second).second) work.emplace_back(each.next, step->second);
    }
  }
  return true;
}

TEST(RandomProtocols, EachAcceptedOneIsSafeAndHasTheGlobalTraces) {
  constexpr unsigned seeds = 1'000;
  unsigned accepted = 0;
  unsigned with_runs = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    const RandomProtocol written(seed);
    SCOPED_TRACE(fmt::format("seed {}:\n{}", seed, written.text));
    const Library library(make_source("random.scr", written.text), {});
    Protocol protocol;
    try {
      protocol = check(library.main(), library.main().module.protocols[0], {seed % 3}).protocol;
    } catch (const IllFormed& defect) {
      ASSERT_TRUE(defect.reason.find("cannot tell the branches of this choice") != std::string::npos) << defect.what();
      with_runs += defect.run.empty() ? 0 : 1;
      continue;
    }
    ++accepted;
    std::vector<Act> trace;
    ASSERT_TRUE(is_safe(protocol, 0) && is_safe(protocol, 1));
    ASSERT_TRUE(has_every_global_run(written, protocol));
    ASSERT_TRUE(has_only_global_traces(written, protocol, States(written.roles), trace));
    const Library reprinted(make_source("again.scr", global_type(protocol)), {});
    ASSERT_TRUE(
        has_every_global_run(written, check(reprinted.main(), reprinted.main().module.protocols[0], {0}).protocol));
    for (Role role = 0; role < written.roles; ++role) {
      ASSERT_TRUE(is_printed_truly(protocol, role)) << local_type(protocol, role);
    }
  }
  RecordProperty("accepted", static_cast<int>(accepted));
  RecordProperty("with_runs", static_cast<int>(with_runs));
  EXPECT_GT(accepted, seeds / 2);
  EXPECT_GT(with_runs, seeds / 10);
}

}  // namespace
}  // namespace chanwatch::protocol
