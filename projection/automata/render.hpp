#pragma once

#include <ostream>

#include "projection/automata/endpoint.hpp"

namespace chanwatch {

// Each entry's automaton, and the types of the functions that it runs, but for those further from the user's code.
void write_text(std::ostream& out, const Model& model, const std::vector<Entry>& entries, std::size_t most_states);

using NamedEndpoint = std::pair<std::string, Endpoint>;

// Each automaton as a cluster of one Graphviz graph.
void write_dot(std::ostream& out, const std::vector<NamedEndpoint>& endpoints, std::size_t most_states = SIZE_MAX);
void write_dot(std::ostream& out, const Model& model, const std::vector<Entry>& entries, std::size_t most_states);

}  // namespace chanwatch
