#pragma once

#include <cstdint>
#include <map>

#include "static/checker/checker.hpp"
#include "static/checker/usage.hpp"

namespace chanwatch::checker {

struct ControlFacts {
  Control control = Control::Finite;
  // The steps that may run without bound and that spawn or make a primitive, numbered from 0.
  std::map<StepRef, std::uint32_t> repeated;
};

// A system is fenced when no reference can stay in a loop or recursion for ever while that hands it to new goroutines.
// This is the condition of Lange, Ng, Toninho and Yoshida (POPL 2017), stated on the flow of values so that it covers
// loops as well as recursive definitions.
ControlFacts classify_control(const System& system, const Usage& usage);

}  // namespace chanwatch::checker
