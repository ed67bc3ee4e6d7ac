#include "projection/scribble/determinise.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "projection/scribble/project.hpp"

namespace chanwatch::protocol {
namespace {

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

// The subset construction.
class Determiniser {
 public:
  Determiniser(const Machine& machine, Protocol protocol)
      : machine_(machine), protocol_(std::move(protocol)), effort_(protocol_.name.place, "check", most_check_work) {}

  Machine run() && {
    number_of({0});
    Machine result;
    while (result.states.size() < sets_.size()) {
      result.states.push_back(expand(*sets_[result.states.size()]));
    }
    return renumbered(result, 0);
  }

 private:
  using States = std::set<State>;

  State number_of(States states) {
    const auto [known, added] = numbers_.try_emplace(std::move(states), sets_.size());
    if (added) {
      sets_.push_back(&known->first);
    }
    return known->second;
  }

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
      node.transitions[index].next = number_of(std::move(targets[index]));
    }
    return node;
  }

  const Machine& machine_;
  Protocol protocol_;
  Effort effort_;
  std::map<States, State> numbers_;
  std::vector<const States*> sets_;
};

}  // namespace

Machine determinised(const Machine& machine, const Protocol& protocol) { return Determiniser(machine, protocol).run(); }

}  // namespace chanwatch::protocol
