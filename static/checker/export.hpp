#pragma once

#include <iosfwd>
#include <string>

#include "static/checker/checker.hpp"
#include "static/checker/system.hpp"

// Systems in other checkers' languages. Each writer throws an Error that names the first step that it cannot express.
namespace chanwatch::checker {

// For SPIN. A global deadlock is an invalid end state, and a safety failure is a failed assertion.
void write_promela(std::ostream& out, const System& system, bool classic);

// An mCRL2 specification, and a property as a formula of the modal mu-calculus over its actions.
void write_mcrl2(std::ostream& out, const System& system);
std::string mcrl2_formula(Property property, bool classic);

}  // namespace chanwatch::checker
