#include "projection/scribble/check.hpp"

#include <algorithm>

#include "projection/scribble/project.hpp"
#include "projection/scribble/unfold.hpp"

namespace chanwatch::protocol {

namespace {

constexpr std::size_t short_search = 20'000;

}  // namespace

Checked check(const Unit& unit, const syntax::Protocol& written, const Bounds& bounds) {
  Protocol protocol{written.name, written.is_explicit};
  std::ranges::transform(written.roles, std::back_inserter(protocol.roles), &syntax::Name::text);
  const Outline outline = unfold(unit, written, protocol);
  protocol.global = global_machine(outline, protocol, unit.module.name.has_value());
  std::optional<IllFormed> defect;
  for (Role role = 0; role < protocol.roles.size(); ++role) {
    Projection projection = project(protocol, role);
    protocol.locals.push_back(std::move(projection.machine));
    defect = defect ? defect : projection.defect;
  }
  // If all branches merge, each role follows one global run, whose earliest step that is left can always be taken. So
  // only connections need the whole search. Branches that do not merge still compose, and show what would go wrong.
  const bool has_connections = written.is_explicit || std::ranges::any_of(outline.steps, [](const Outline::Step& step) {
                                 return step.exchange && step.exchange->verb != Verb::Send;
                               });
  Composition composition = compose(protocol, bounds.capacity,
                                    has_connections ? bounds.most_states : std::min(bounds.most_states, short_search));
  if (!defect && !composition.bad_run.empty()) {
    defect.emplace(composition.bad_run.back().place, composition.bad_run.back().text);
  }
  if (defect) {
    defect->run = std::move(composition.bad_run);
    throw IllFormed(*defect);
  }
  const bool is_safe = composition.is_complete || !has_connections;
  return {std::move(protocol), std::move(composition), is_safe};
}

}  // namespace chanwatch::protocol
