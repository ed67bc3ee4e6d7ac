#include "projection/conformance/verify.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/printable.hpp"
#include "projection/conformance/binding.hpp"
#include "projection/conformance/conformance.hpp"
#include "projection/conformance/pairing.hpp"

namespace chanwatch::protocol {
namespace {

constexpr std::int64_t largest_count = 16;
constexpr std::size_t most_permuted = 5;
constexpr std::size_t most_counting_states = 100'000;

std::vector<role::InstanceId> calls_of(const std::string& function, role::Operations& operations) {
  std::vector<role::InstanceId> found;
  const auto& instances = operations.analysis().instances();
  for (role::InstanceId instance = 0; instance < instances.size(); ++instance) {
    if (instances[instance].reached && instances[instance].function != ir::none &&
        operations.function_of(instance).kind == ir::FunctionKind::Source &&
        names_function(function, operations.function_of(instance).name)) {
      found.push_back(instance);
    }
  }
  if (found.empty()) {
    throw Error(fmt::format("{} never calls a function {}", operations.program().name, function),
                "name it as a traceback does, such as main.seller, and give --src the program that runs it");
  }
  // A function that calls itself is one instance.
  for (std::size_t index = 0; index < found.size(); ++index) {
    const std::set<role::InstanceId> below = operations.called_from(found[index], {});
    found.erase(std::remove_if(found.begin() + static_cast<std::ptrdiff_t>(index) + 1, found.end(),
                               [&](role::InstanceId other) { return below.contains(other); }),
                found.end());
  }
  return found;
}

RoleSearch::Outcome check_role(RoleSearch::Setting setting, Role role, std::size_t most_states,
                               std::deque<RoleSearch>& searches) {
  RoleSearch::Outcome all;
  for (const role::InstanceId root : setting.role_map.roots()[role]) {
    setting.most_states = std::min(most_states, most_counting_states);
    RoleSearch::Outcome one = check_conformance(searches.emplace_back(setting, role, root, largest_count));
    if (!one.is_complete && searches.back().confirmed(one.violations).empty()) {
      searches.pop_back();
      setting.most_states = most_states;
      one = check_conformance(searches.emplace_back(setting, role, root, 0));
    }
    all.states += one.states;
    if (all.doubt.empty()) {
      all.doubt = one.is_complete ? one.doubt : "the search stopped at " + counted(most_states, "state");
    }
    std::ranges::move(one.violations, std::back_inserter(all.violations));
    for (auto& [half, uses] : one.uses) {
      all.uses[half].merge(uses);
    }
    for (auto& [close, states] : one.closes) {
      all.closes[close].merge(states);
    }
  }
  return all;
}

// A violation that data may rule out is only a doubt.
void confirm_violations(const std::deque<RoleSearch>& searches, RoleSearch::Outcome& outcome) {
  std::vector<RoleSearch::Violation> confirmed;
  for (const RoleSearch& search : searches) {
    std::ranges::move(search.confirmed(outcome.violations), std::back_inserter(confirmed));
  }
  if (confirmed.empty() && !outcome.violations.empty() && outcome.doubt.empty()) {
    const Finding& first = outcome.violations.front().finding;
    outcome.doubt =
        fmt::format("at {}, unless data that is not followed rules it out, {}", brief(first.site), first.message);
  }
  outcome.violations = std::move(confirmed);
}

// Code with no role that sends a role's message to its peer may do so for the role, as a timer or a pool does.
void doubt_roles_with_proxies(const RoleSearch::Setting& setting, std::vector<RoleSearch::Outcome>& outcomes) {
  for (const Contract::State& state : setting.contract.states) {
    for (const Contract::Step& step : state.steps) {
      if (!step.sends || setting.contract.is_left_to_others(true, step.label)) {
        continue;
      }
      for (const role::Operation* send : setting.labeller.sends_of(step.label)) {
        if (setting.role_map.is_run_by_others(*send) &&
            (setting.role_map.doing(Action::Receive, *send).roles & only(step.peer)) != 0) {
          RoleSearch::Outcome& outcome = outcomes[state.role];
          if (outcome.doubt.empty()) {
            outcome.doubt = fmt::format("at {}, code that has no role sends its {}", brief(setting.operations, *send),
                                        setting.contract.text_of({step.label}));
          }
          std::erase_if(outcome.violations, [&](const RoleSearch::Violation& each) {
            return each.finding.breach && std::ranges::count(each.finding.breach->expected, step.text) != 0;
          });
        }
      }
    }
  }
}

void refuse_unused_names(const Contract& contract, const role::Operations& operations) {
  std::set<std::string, std::less<>> names;
  for (const role::Operation& operation : operations.all()) {
    names.insert({operation.subject, operations.name_of_type(operation.element)});
    std::ranges::transform(operation.channels, std::inserter(names, names.end()),
                           [&](role::Channel each) { return operations.name_of(each); });
    std::ranges::transform(operation.types, std::inserter(names, names.end()),
                           [&](ir::TypeId each) { return operations.name_of_type(each); });
  }
  for (const auto& mapping : contract.mapped) {
    const auto is_it = [&](const std::string& name) {
      return bare_name(name) == mapping.first || fmt::format("close({})", bare_name(name)) == mapping.first;
    };
    if (std::ranges::none_of(names, is_it)) {
      throw Error(fmt::format("{} has no channel or type of message {}", operations.program().name, mapping.first),
                  "mend the --label or --not-message that names it");
    }
  }
}

void drop_what_follows_from_others(const Contract& contract, std::vector<RoleSearch::Outcome>& outcomes) {
  std::vector<std::vector<RoleSearch::Violation>> before;
  std::ranges::transform(outcomes, std::back_inserter(before), &RoleSearch::Outcome::violations);
  for (RoleSearch::Outcome& outcome : outcomes) {
    std::erase_if(outcome.violations, [&](const RoleSearch::Violation& violation) {
      const auto is_worse = [&](const RoleSearch::Violation& other) { return other.mismatch < violation.mismatch; };
      const bool follows =
          violation.peers != 0 && std::ranges::any_of(before[std::countr_zero(violation.peers)], is_worse);
      if (follows) {
        outcome.doubt = contract.names_of(violation.peers) + " must be mended first";
      }
      return follows;
    });
  }
}

CheckReport verify_roles(const Protocol& protocol, const Contract& contract, role::Operations& operations,
                         const role::RoleMap& role_map, const Labeller& labeller, std::size_t most_states) {
  const bool is_unbuffered = std::ranges::all_of(operations.all(), [&](const role::Operation& operation) {
    return !labeller.has_label(operation) || (operation.action != Action::Close && operations.is_unbuffered(operation));
  });
  role::Origins origins(operations, role_map, std::bind_front(&Labeller::has_label, &labeller));
  const RoleSearch::Setting setting{protocol, contract, operations, role_map, labeller, origins, is_unbuffered};
  std::deque<RoleSearch> searches;
  std::vector<RoleSearch::Outcome> outcomes;
  outcomes.reserve(contract.roles.size());
  for (Role role = 0; role < contract.roles.size(); ++role) {
    outcomes.push_back(check_role(setting, role, most_states, searches));
  }
  Pairing pairing(setting, outcomes);
  pairing.add_unmet_uses();
  doubt_roles_with_proxies(setting, outcomes);
  for (RoleSearch::Outcome& outcome : outcomes) {
    confirm_violations(searches, outcome);
  }
  pairing.add_doubts();
  drop_what_follows_from_others(contract, outcomes);

  CheckReport report;
  CheckSummary& summary = report.summary;
  const std::string unbound = contract.names_of(~contract.bound_roles());
  for (Role role = 0; role < contract.roles.size(); ++role) {
    if (!contract.is_bound(role)) {
      continue;
    }
    auto& [uses, closes, violations, doubt, states, is_complete] = outcomes[role];
    const std::string& name = contract.roles[role].name;
    summary.states += states;
    ++(!violations.empty() ? summary.failed : doubt.empty() ? summary.held : summary.unknown);
    summary.properties.push_back(
        !violations.empty() ? PropertyVerdict{name, "fails"}
        : !doubt.empty()
            ? PropertyVerdict{name, "unknown", doubt}
            : PropertyVerdict{name, "holds",
                              unbound.empty() ? "" : "if the code for " + unbound + " keeps to the protocol"});
    ++summary.sorts["role"][summary.properties.back().verdict];
    for (RoleSearch::Violation& violation : violations) {
      if (std::ranges::count(report.findings, violation.finding.id, &Finding::id) == 0) {
        report.findings.push_back(std::move(violation.finding));
      }
    }
  }
  summary.findings = report.findings.size();
  return report;
}

}  // namespace

role::RoleMap::Roots find_roots(const Contract& contract, role::Operations& operations) {
  role::RoleMap::Roots roots(contract.roles.size());
  for (Role role = 0; role < roots.size(); ++role) {
    if (const std::string& function = contract.roles[role].function; !function.empty()) {
      roots[role] = calls_of(function, operations);
      const RoleSet sharing = contract.roles_of(operations.function_of(roots[role].front()).name);
      if (std::cmp_equal(std::popcount(sharing), roots[role].size())) {
        roots[role] = {roots[role][std::popcount(sharing & (only(role) - 1))]};
      }
    }
  }
  return roots;
}

CheckReport verify(const Protocol& protocol, const Contract& contract, role::Operations& operations,
                   std::size_t most_states) {
  refuse_unused_names(contract, operations);
  const Labeller labeller(contract, operations);
  role::RoleMap::Roots best_roots = find_roots(contract, operations);
  const auto with = [&](const role::RoleMap::Roots& roots) {
    return verify_roles(protocol, contract, operations, role::RoleMap(operations, roots), labeller, most_states);
  };
  const auto badness = [](const CheckReport& report) {
    return std::pair(report.summary.failed, report.summary.unknown);
  };
  CheckReport best = with(best_roots);
  // Nothing says which call of a shared function has which of its roles, so the best way counts.
  for (Role first = 0; first < contract.roles.size(); ++first) {
    const std::string& function = contract.roles[first].function;
    std::vector<Role> sharing;
    for (Role role = 0; role < contract.roles.size(); ++role) {
      sharing.insert(sharing.end(), !function.empty() && contract.roles[role].function == function ? 1 : 0, role);
    }
    if (sharing.size() < 2 || sharing.size() > most_permuted || sharing.front() != first) {
      continue;
    }
    const role::RoleMap::Roots given = best_roots;
    for (std::vector<Role> order = sharing;
         best.summary.failed + best.summary.unknown > 0 && std::ranges::next_permutation(order).found;) {
      role::RoleMap::Roots roots = given;
      for (std::size_t index = 0; index < order.size(); ++index) {
        roots[sharing[index]] = given[order[index]];
      }
      if (CheckReport report = with(roots); badness(report) < badness(best)) {
        best = std::move(report);
        best_roots = std::move(roots);
      }
    }
  }
  return best;
}

}  // namespace chanwatch::protocol
