#pragma once

#include "static/ltl/program/running/moves.hpp"

// Values and moves, in the source's terms.
namespace chanwatch::data {

using Values = std::vector<std::pair<std::string, std::string>>;

// Of the variables that the atoms name.
Values values_in(const Model& model, const State& state);

// What a goroutine is about to do. Nothing for a move that the source does not show. A meeting is two steps.
// The goroutines are slots.
std::vector<TraceStep> steps_of(const Model& model, const State& state, const Move& move);

TraceStep wait_of(const Model& model, const State& state, std::uint32_t slot);

}  // namespace chanwatch::data
