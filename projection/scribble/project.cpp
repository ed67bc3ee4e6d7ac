// A role's state is the set of global states that it cannot tell apart. The full merge is then a rule for each set.
#include "projection/scribble/project.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/graph_search.hpp"

namespace chanwatch::protocol {
namespace {

using States = std::set<State>;

constexpr std::size_t most_projection_work = 5'000'000;
constexpr std::size_t most_states = 20'000;

}  // namespace

// Splits classes until none has states that differ. Only those that lead to a state that moved can have come to differ.
Machine minimised(Machine machine, Effort& effort) {
  const std::size_t size = machine.states.size();
  std::vector<std::vector<State>> sources(size);
  States doubtful;
  for (State state = 0; state < size; ++state) {
    doubtful.insert(state);
    for (const Transition& transition : machine.states[state].transitions) {
      sources[transition.next].push_back(state);
    }
  }
  std::vector<State> classes(size);
  std::vector<std::size_t> counts{size};
  while (!doubtful.empty()) {
    using Behaviour = std::pair<bool, std::map<Exchange, State>>;
    std::map<State, std::map<Behaviour, std::vector<State>>> parts;
    for (const State state : std::exchange(doubtful, {})) {
      Behaviour behaviour{machine.states[state].may_end, {}};
      for (const Transition& transition : machine.states[state].transitions) {
        behaviour.second[transition] = classes[transition.next];
      }
      effort.spend(1 + behaviour.second.size());
      parts[classes[state]][behaviour].push_back(state);
    }
    for (const auto& [whole, groups] : parts) {
      std::size_t size_of_all = 0;
      const std::vector<State>* largest = &groups.begin()->second;
      for (const auto& [behaviour, members] : groups) {
        size_of_all += members.size();
        largest = members.size() > largest->size() ? &members : largest;
      }
      const std::vector<State>* staying = size_of_all == counts[whole] ? largest : nullptr;
      for (const auto& [behaviour, members] : groups) {
        if (&members == staying) {
          continue;
        }
        counts[whole] -= members.size();
        for (const State member : members) {
          classes[member] = counts.size();
          doubtful.insert(sources[member].begin(), sources[member].end());
        }
        counts.push_back(members.size());
      }
    }
  }
  Machine smallest{std::vector<Machine::Node>(counts.size())};
  for (State state = size; state-- > 0;) {
    for (Transition& transition : (smallest.states[classes[state]] = std::move(machine.states[state])).transitions) {
      transition.next = classes[transition.next];
    }
  }
  return renumbered(smallest, classes[0]);
}

namespace {

class Projector {
 public:
  Projector(const Protocol& protocol, Role role)
      : protocol_(protocol),
        global_(protocol.global.states),
        role_(role),
        effort_(protocol.name.place, "project", most_projection_work),
        states_(protocol.name.place, "project", most_states),
        unseen_sources_(global_.size()) {
    States acting;
    for (State state = 0; state < global_.size(); ++state) {
      for (const Transition& transition : global_[state].transitions) {
        if (transition.involves(role_)) {
          acting.insert(state);
        } else {
          unseen_sources_[transition.next].push_back(state);
        }
      }
    }
    may_act_ = leading_to(acting, nullptr);
  }

  Projection project() && {
    number_of({0}, protocol_.name.place);
    Machine machine;
    while (machine.states.size() < sets_.size()) {
      machine.states.push_back(expand(machine.states.size()));
    }
    return {minimised(std::move(machine), effort_), std::move(defect_)};
  }

 private:
  struct Set {
    const States* entered;
    Place choice;  // The last one that the role did not see.
  };
  struct Option {
    Transition transition;
    States from;
    States to;
  };

  State number_of(const States& entered, const Place& choice) {
    const auto [known, added] = numbers_.try_emplace(entered, sets_.size());
    if (added) {
      states_.spend();
      sets_.push_back({&known->first, choice});
    }
    return known->second;
  }

  // Both go only by steps that the role has no part in.
  States following(const States& states) {
    return reachable_from<State>({states.begin(), states.end()}, [&](State state, auto& work) {
      effort_.spend(1 + global_[state].transitions.size());
      for (const Transition& transition : global_[state].transitions) {
        if (!transition.involves(role_)) {
          work.push_back(transition.next);
        }
      }
    });
  }

  States leading_to(const States& states, const States* within) {
    return reachable_from<State>({states.begin(), states.end()}, [&](State state, auto& work) {
      effort_.spend(1 + unseen_sources_[state].size());
      std::ranges::copy_if(unseen_sources_[state], std::back_inserter(work),
                           [&](State source) { return within == nullptr || within->contains(source); });
    });
  }

  Machine::Node expand(State number) {
    const States members = following(*sets_[number].entered);
    Place choice = sets_[number].choice;
    std::vector<Option> options;
    std::map<Exchange, std::size_t> indices;
    Machine::Node node;
    for (const State member : members) {
      node.may_end = node.may_end || !may_act_.contains(member);
      const std::vector<Transition>& transitions = global_[member].transitions;
      for (const Transition& transition : transitions) {
        if (!transition.involves(role_)) {
          choice = transitions.size() > 1 ? global_[member].choice : choice;
          continue;
        }
        const auto [index, added] = indices.try_emplace(transition, options.size());
        Option& option = added ? options.emplace_back(Option{transition}) : options[index->second];
        option.from.insert(member);
        option.to.insert(transition.next);
      }
    }
    for (const Option& option : options) {
      node.transitions.emplace_back(option.transition).next = number_of(option.to, choice);
    }
    if (!defect_ && !options.empty()) {
      defect_ = merge_defect(members, options, node.may_end, choice);
    }
    return node;
  }

  Remark remark(const Option& option) const {
    return {option.transition.place, "here it " + protocol_.text_of(option.transition, role_)};
  }

  std::optional<IllFormed> merge_defect(const States& members, const std::vector<Option>& options, bool may_end,
                                        const Place& choice) {
    const auto defect = [&](std::string_view what, std::vector<Remark> remarks) {
      return IllFormed(choice,
                       fmt::format("{} cannot tell the branches of this choice apart, so it does not know {}",
                                   protocol_.roles[role_], what),
                       std::move(remarks));
    };
    const Option& first = options.front();
    for (const Option& option : options) {
      if (option.transition.is_begun_by(role_) != first.transition.is_begun_by(role_)) {
        return defect("whether to send or to receive", {remark(first), remark(option)});
      }
    }
    std::map<std::string_view, const Option*> labels;
    for (const Option& option : options) {
      const Transition& transition = option.transition;
      const Option& other = &option == &first ? options.back() : first;
      const bool begins = transition.is_begun_by(role_);
      // A role that waits to be connected to may be left out.
      if (may_end && (begins || transition.verb != Verb::Connect)) {
        return defect("whether it has ended", {remark(option)});
      }
      if (begins && leading_to(option.from, &members).size() < members.size()) {
        return defect("what to send", {remark(option), remark(other)});
      }
      if (!begins && transition.from != first.transition.from) {
        return defect("whom to receive from", {remark(first), remark(option)});
      }
      if (!begins) {
        if (const auto [same, added] = labels.try_emplace(protocol_.messages[transition.message].label, &option);
            !added) {
          return defect("what comes with this label", {remark(*same->second), remark(option)});
        }
      }
    }
    return std::nullopt;
  }

  const Protocol& protocol_;
  const std::vector<Machine::Node>& global_;
  Role role_;
  Effort effort_;
  Effort states_;
  std::vector<std::vector<State>> unseen_sources_;
  States may_act_;
  std::map<States, State> numbers_;
  std::vector<Set> sets_;
  std::optional<IllFormed> defect_;
};

}  // namespace

Projection project(const Protocol& protocol, Role role) { return Projector(protocol, role).project(); }

}  // namespace chanwatch::protocol
