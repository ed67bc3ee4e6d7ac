#pragma once

#include <functional>

#include "report/finding.hpp"
#include "static/checker/checker.hpp"
#include "static/fragments/translate/translation.hpp"

// Turns the engine's failures into findings.
namespace chanwatch::fragments {

struct Place {
  Position position;
  std::uint32_t function_line = 0;
  bool library = false;  // In the standard library, or in a function that the compiler wrote.
  std::string subject;   // What the operation there is on, as the source spells it.
};

// Where a step lies, then the calls around it in its goroutine. Nothing for a step that is not in the source.
using Locate = std::function<std::vector<Place>(const checker::Position&)>;

Place place_of(const Catalog& catalog, Site site);
Locate locate_in(const Scope& scope, const Translation& translation);
Locate locate_in(const checker::System& system);

// The failure's own step must be in the source.
Finding explain(const checker::System& system, const checker::Failure& failure, const Locate& locate);

Finding outline(Kind kind, std::string_view operation, const std::vector<Place>& stack, const Place* creator = nullptr);

// Leaves the most costly finding of each kind and site, and puts the most costly first.
void rank(std::vector<Finding>& findings);

}  // namespace chanwatch::fragments
