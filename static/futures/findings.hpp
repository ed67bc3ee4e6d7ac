#pragma once

#include "static/futures/composition/lower.hpp"
#include "static/futures/conformance/conformance.hpp"

namespace chanwatch::futures {

std::string range_text(const std::string& name, Range range);  // "N = 2" or "N in 1..3".
std::vector<std::string> parameter_texts(const Spec& spec, const Scope& scope);

// Puts what went wrong on the lines of the Go code. Where there is none, as for a future with no function, it is put
// on the future's own.
class Findings {
 public:
  Findings(const Spec& spec, const std::vector<Conformance>& functions) : spec_(spec), functions_(functions) {}

  Finding of(const Conformance& function) const;  // That has a departure.
  Finding of(const Scope& scope, const Composition& composition, const checker::Failure& failure) const;

 private:
  std::vector<Position> sites(FutureId root, const ActionRef& action) const;
  Position start_of(FutureId root, const ActionRef& otherwise) const;
  Position in_file(std::uint32_t line) const;
  std::uint32_t first_line(const Position& position) const;

  const Spec& spec_;
  const std::vector<Conformance>& functions_;
};

}  // namespace chanwatch::futures
