#include "projection/protocol/check.hpp"

#include <algorithm>

#include "projection/protocol/project.hpp"
#include "projection/protocol/unfold.hpp"

namespace chanwatch::protocol {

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
  // Branches that do not merge still compose, and show what would go wrong.
  Composition composition = compose(protocol, bounds.capacity, bounds.most_states);
  if (!defect && !composition.bad_run.empty()) {
    defect.emplace(composition.bad_run.back().place, composition.bad_run.back().text);
  }
  if (defect) {
    defect->run = std::move(composition.bad_run);
    throw IllFormed(*defect);
  }
  return {std::move(protocol), std::move(composition)};
}

}  // namespace chanwatch::protocol
