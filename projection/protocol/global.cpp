// The rules of well-formedness that an outline must meet, and the machine that it then stands for.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "projection/protocol/unfold.hpp"

namespace chanwatch::protocol {
namespace {

using Id = Outline::Id;
using Sort = syntax::Statement::Sort;

constexpr std::size_t most_work = 2'000'000;

void require_reachable(const Outline& outline) {
  std::vector<bool> seen(outline.steps.size());
  std::set<const syntax::Statement*> reached{nullptr};
  for (std::vector<Id> work{outline.start}; !work.empty();) {
    const Id id = work.back();
    work.pop_back();
    if (!seen[id]) {
      seen[id] = true;
      reached.insert(outline.steps[id].statement);
      work.insert(work.end(), outline.steps[id].next.begin(), outline.steps[id].next.end());
    }
  }
  // Steps were made from the last to the first.
  for (auto step = outline.steps.rbegin(); step != outline.steps.rend(); ++step) {
    if (!reached.contains(step->statement)) {
      throw IllFormed(step->statement->place, "this is unreachable: what comes before it never ends");
    }
  }
}

class Builder {
 public:
  Builder(const Outline& outline, const Protocol& protocol)
      : steps_(outline.steps), protocol_(protocol), effort_(protocol.name.place, "check", most_work) {}

  // A step with no exchange has the transitions of those that it leads to, so these come first.
  Machine build() && {
    enum class Mark : std::uint8_t { New, Open, Done };
    std::vector<Mark> marks(steps_.size());
    machine_.states.resize(steps_.size());
    for (Id first = 0; first < steps_.size(); ++first) {
      for (Path path{{first, 0}}; marks[first] != Mark::Done;) {
        auto& [id, tried] = path.back();
        marks[id] = Mark::Open;
        if (steps_[id].exchange || tried == steps_[id].next.size()) {
          fill(id);
          marks[id] = Mark::Done;
          path.pop_back();
        } else if (const Id next = steps_[id].next[tried++]; marks[next] == Mark::Open) {
          refuse_unguarded(path);
        } else if (marks[next] == Mark::New) {
          path.emplace_back(next, 0);
        }
      }
    }
    return std::move(machine_);
  }

  // A role is enabled at a step if it is on every path from the choice.
  void require_enabled(Id choice) {
    const Outline::Step& top = steps_[choice];
    std::map<Id, std::uint64_t> enabled;
    std::vector<std::pair<Id, std::uint64_t>> work{{choice, bit(*top.chooser)}};
    while (!work.empty()) {
      auto [id, roles] = work.back();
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
        if (next < top.first_inside || next >= choice) {
          continue;
        }
        if (const auto [known, added] = enabled.try_emplace(next, roles); added || (known->second & ~roles) != 0) {
          work.emplace_back(next, known->second &= roles);
        }
      }
    }
  }

 private:
  using Path = std::vector<std::pair<Id, std::size_t>>;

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

  [[noreturn]] void refuse_unguarded(const Path& path) const {
    const auto jump = std::find_if(path.rbegin(), path.rend(), [&](const auto& each) {
      const syntax::Statement* statement = steps_[each.first].statement;
      return statement != nullptr && (statement->sort == Sort::Continue || statement->sort == Sort::Do);
    });
    throw IllFormed(steps_[jump->first].statement->place,
                    "this recursion is unguarded: it can go round with no message");
  }

  void fill(Id id) {
    const Outline::Step& step = steps_[id];
    Machine::Node& node = machine_.states[id];
    if (step.exchange) {
      node.transitions = {{*step.exchange, step.next.front(), step.statement->place}};
    } else if (step.chooser) {
      fill_choice(step, node);
    } else {
      node = id == Outline::end ? Machine::Node{.may_end = true} : machine_.states[step.next.front()];
    }
    effort_.spend(node.transitions.size());
  }

  void fill_choice(const Outline::Step& choice, Machine::Node& node) const {
    node.choice = choice.statement->place;
    const std::string& chooser = protocol_.roles[*choice.chooser];
    std::map<std::tuple<Verb, Role, std::string_view>, const Place*> openings;
    for (const Id branch : choice.next) {
      if (machine_.states[branch].may_end) {
        throw IllFormed(node.choice, fmt::format("a branch is empty, so no role can tell that {} chose it", chooser));
      }
      for (const Transition& first : machine_.states[branch].transitions) {
        if (!first.is_begun_by(*choice.chooser)) {
          throw not_enabled(first.from, first.place, choice);
        }
        const Role peer = first.peer_of(*choice.chooser);
        const std::string_view label =
            first.verb == Verb::Disconnect ? std::string_view() : protocol_.messages[first.message].label;
        if (const auto [other, added] = openings.try_emplace({first.verb, peer, label}, &first.place); !added) {
          throw IllFormed(first.place,
                          fmt::format("{} cannot tell the branches apart: two start with the label `{}`",
                                      protocol_.roles[peer], label),
                          {{*other->second, "the other one"}});
        }
        node.transitions.push_back(first);
      }
    }
  }

  const std::vector<Outline::Step>& steps_;
  const Protocol& protocol_;
  Effort effort_;
  Machine machine_;
};

}  // namespace

Machine global_machine(const Outline& outline, const Protocol& protocol, bool only_enabled_act) {
  require_reachable(outline);
  Builder builder(outline, protocol);
  for (Id id = outline.steps.size(); only_enabled_act && id-- > 0;) {
    if (outline.steps[id].chooser) {
      builder.require_enabled(id);
    }
  }
  return renumbered(std::move(builder).build(), outline.start);
}

}  // namespace chanwatch::protocol
