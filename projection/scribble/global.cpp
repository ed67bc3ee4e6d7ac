// The rules of well-formedness that an outline must meet, and the machine that it then stands for.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/graph_search.hpp"
#include "projection/scribble/project.hpp"
#include "projection/scribble/unfold.hpp"

namespace chanwatch::protocol {
namespace {

constexpr std::size_t most_check_work = 2'000'000;

bool behave_alike(const Machine& one, const Machine& other) {
  std::set<std::pair<State, State>> seen{{0, 0}};
  for (std::vector<std::pair<State, State>> work{{0, 0}}; !work.empty();) {
    const Machine::Node& left = one.states[work.back().first];
    const Machine::Node& right = other.states[work.back().second];
    work.pop_back();
    if (left.may_end != right.may_end || left.transitions.size() != right.transitions.size()) {
      return false;
    }
    for (const Transition& each : left.transitions) {
      const auto same = std::ranges::find_if(right.transitions, [&](const Exchange& its) { return its == each; });
      if (same == right.transitions.end()) {
        return false;
      }
      if (seen.emplace(each.next, same->next).second) {
        work.emplace_back(each.next, same->next);
      }
    }
  }
  return true;
}

// The subset construction. It makes one of the branches that start with the same message, so that the choice comes
// where they part. Throws IllFormed if the receiver of that message would have to tell them apart by it.
class Determiniser {
 public:
  Determiniser(const Machine& machine, Protocol protocol)
      : machine_(machine), protocol_(std::move(protocol)), effort_(protocol_.name.place, "check", most_check_work) {}

  Machine run() && {
    sets_.number_of({0});
    Machine result;
    while (result.states.size() < sets_.size()) {
      result.states.push_back(expand(sets_[result.states.size()]));
    }
    return renumbered(result, 0);
  }

 private:
  using States = std::set<State>;

  Machine part_of(Role role, State start) {
    effort_.spend(machine_.states.size());
    protocol_.global = renumbered(machine_, start);
    return project(protocol_, role).machine;
  }

  // What follows must be one role's choice too.
  bool may_join(const Transition& one, const Transition& other) {
    const Machine::Node& left = machine_.states[one.next];
    const Machine::Node& right = machine_.states[other.next];
    return one.message == other.message &&
           (one.next == other.next ||
            (left.may_end == right.may_end &&
             (left.may_end || left.transitions.front().from == right.transitions.front().from) &&
             behave_alike(part_of(one.to, one.next), part_of(one.to, other.next))));
  }

  Machine::Node expand(const States& members) {
    Machine::Node node;
    std::map<std::tuple<Verb, Role, Role, std::string_view>, std::size_t> openings;
    std::vector<States> targets;
    for (const State member : members) {
      const Machine::Node& old = machine_.states[member];
      effort_.spend(1 + old.transitions.size());
      node.may_end = old.may_end;
      node.choice = old.choice.source != nullptr ? old.choice : node.choice;
      for (const Transition& each : old.transitions) {
        const std::string_view label =
            each.verb == Verb::Disconnect ? std::string_view() : protocol_.messages[each.message].label;
        const auto [opening, added] = openings.try_emplace({each.verb, each.from, each.to, label}, targets.size());
        if (added) {
          node.transitions.push_back(each);
          targets.emplace_back();
        } else if (const Transition& first = node.transitions[opening->second]; !may_join(first, each)) {
          throw IllFormed(each.place,
                          fmt::format("{} cannot tell the branches apart: two start with the label `{}`",
                                      protocol_.roles[each.to], label),
                          {{first.place, "the other one"}});
        }
        targets[opening->second].insert(each.next);
      }
    }
    for (std::size_t index = 0; index < targets.size(); ++index) {
      node.choice = node.choice.source != nullptr ? node.choice : node.transitions[index].place;
      node.transitions[index].next = sets_.number_of(std::move(targets[index]));
    }
    return node;
  }

  const Machine& machine_;
  Protocol protocol_;
  Effort effort_;
  Numbering<States> sets_;
};

using Id = Outline::Id;
using Sort = syntax::Statement::Sort;

void require_reachable(const Outline& outline) {
  std::set<const syntax::Statement*> reached{nullptr};
  reachable_from<Id>({outline.start}, [&](Id id, auto& work) {
    reached.insert(outline.steps[id].statement);
    work.insert(work.end(), outline.steps[id].next.begin(), outline.steps[id].next.end());
  });
  // Steps were made from the last to the first.
  for (auto step = outline.steps.rbegin(); step != outline.steps.rend(); ++step) {
    if (!reached.contains(step->statement)) {
      throw IllFormed(step->statement->place, "this is unreachable: what comes before it never ends");
    }
  }
}

void require_parts(const Outline& outline, const Protocol& protocol) {
  for (Role role = 0; role < protocol.roles.size(); ++role) {
    const auto has_it = [&](const Outline::Step& step) { return step.exchange && step.exchange->involves(role); };
    if (std::ranges::none_of(outline.steps, has_it)) {
      throw IllFormed(protocol.name.place, protocol.roles[role] + " is declared, and has no part in any message");
    }
  }
}

class Builder {
 public:
  Builder(const Outline& outline, const Protocol& protocol)
      : steps_(outline.steps), protocol_(protocol), effort_(protocol.name.place, "check", most_check_work) {}

  // Only the start, and what follows an exchange, are states.
  Machine build(Id start) && {
    Machine machine{std::vector<Machine::Node>(steps_.size())};
    std::set<Id> states{start};
    for (Id id = 0; id < steps_.size(); ++id) {
      if (steps_[id].exchange) {
        states.insert(steps_[id].next.front());
      } else if (steps_[id].chooser) {
        require_choice(id);
      }
    }
    for (const Id id : states) {
      machine.states[id] = node_at(id);
    }
    return machine;
  }

  // A role is enabled at a step if it is on every path from the choice. A branch that recurs has the loop's body again.
  void require_enabled(Id choice) {
    const Outline::Step& top = steps_[choice];
    using Visit = std::pair<Id, Id>;  // A step, and the loop whose body it is met in again, or else the end.
    std::map<Visit, std::uint64_t> enabled;
    std::vector<std::pair<Visit, std::uint64_t>> work{{{choice, Outline::end}, bit(*top.chooser)}};
    while (!work.empty()) {
      const auto [id, loop] = work.back().first;
      std::uint64_t roles = work.back().second;
      work.pop_back();
      const Outline::Step& step = steps_[id];
      effort_.spend(step.next.size());
      if (const std::optional<Exchange>& exchange = step.exchange) {
        require_among(roles, exchange->from, step, top);
        if (exchange->verb == Verb::Disconnect) {
          require_among(roles, exchange->to, step, top);
        }
        roles |= bit(exchange->to);
      }
      for (const Id next : step.next) {
        const bool is_inside = loop == Outline::end ? next >= top.first_inside && next < choice
                                                    : next > loop && next < steps_[loop].end_of_body;
        const bool recurs = loop == Outline::end && next < choice && steps_[next].end_of_body > choice;
        if (!is_inside && !recurs) {
          continue;
        }
        const Visit visit(next, is_inside ? loop : next);
        if (const auto [known, added] = enabled.try_emplace(visit, roles); added || (known->second & ~roles) != 0) {
          work.emplace_back(visit, known->second &= roles);
        }
      }
    }
  }

 private:
  static std::uint64_t bit(Role role) { return std::uint64_t{1} << role; }

  void require_among(std::uint64_t enabled, Role role, const Outline::Step& step, const Outline::Step& choice) const {
    if ((enabled & bit(role)) == 0) {
      throw not_enabled(role, step.statement->place, choice);
    }
  }

  IllFormed not_enabled(Role role, const Place& place, const Outline::Step& choice) const {
    return {place,
            fmt::format("{} is not enabled: it acts before any message has told it of {}'s choice",
                        protocol_.roles[role], protocol_.roles[*choice.chooser]),
            {{choice.statement->place, "the choice"}}};
  }

  // A step with no exchange has the transitions of those that it leads to. A way back to itself adds none.
  Machine::Node node_at(Id first) {
    Machine::Node node;
    const syntax::Statement* jump = nullptr;
    std::set<Id> seen;
    for (std::vector work{first}; !work.empty();) {
      const Id id = work.back();
      work.pop_back();
      const Outline::Step& step = steps_[id];
      effort_.spend();
      if (!seen.insert(id).second) {
        continue;
      }
      if (step.exchange) {
        node.transitions.push_back({*step.exchange, step.next.front(), step.statement->place});
        continue;
      }
      node.may_end = node.may_end || id == Outline::end;
      if (step.chooser && node.choice.source == nullptr) {
        node.choice = step.statement->place;
      } else if (step.statement != nullptr &&
                 (step.statement->sort == Sort::Continue || step.statement->sort == Sort::Do)) {
        jump = step.statement;
      }
      work.insert(work.end(), step.next.rbegin(), step.next.rend());
    }
    if (jump != nullptr && !node.may_end && node.transitions.empty()) {
      throw IllFormed(jump->place, "this recursion is unguarded: it goes round for ever with no message");
    }
    return node;
  }

  void require_choice(Id id) {
    const Outline::Step& choice = steps_[id];
    const Machine::Node node = node_at(id);
    if (node.may_end && !node.transitions.empty()) {
      throw IllFormed(choice.statement->place, fmt::format("a branch is empty, so no role can tell that {} chose it",
                                                           protocol_.roles[*choice.chooser]));
    }
    for (const Transition& first : node.transitions) {
      if (!first.is_begun_by(*choice.chooser)) {
        throw not_enabled(first.from, first.place, choice);
      }
    }
  }

  const std::vector<Outline::Step>& steps_;
  const Protocol& protocol_;
  Effort effort_;
};

}  // namespace

Machine global_machine(const Outline& outline, const Protocol& protocol, bool is_module) {
  require_reachable(outline);
  Builder builder(outline, protocol);
  for (Id id = outline.steps.size(); is_module && id-- > 0;) {
    if (outline.steps[id].chooser) {
      builder.require_enabled(id);
    }
  }
  Machine machine = Determiniser(renumbered(std::move(builder).build(outline.start), outline.start), protocol).run();
  if (is_module) {
    require_parts(outline, protocol);
  }
  return machine;
}

}  // namespace chanwatch::protocol
