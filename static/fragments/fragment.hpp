#pragma once

#include "report/check_report.hpp"
#include "static/checker/checker.hpp"
#include "static/go/ir.hpp"

namespace chanwatch::fragments {

struct Answer {
  checker::Verdict verdict = checker::Verdict::Holds;
  std::string reason;  // Of an unknown verdict.

  // Keeps the worse of the two: fails, then unknown.
  void weaken(const Answer& other);
};

struct Answers {
  std::array<Answer, checker::property_count> properties;
  Answer termination;

  Answer& operator[](checker::Property property) { return properties[static_cast<std::size_t>(property)]; }
  const Answer& operator[](checker::Property property) const { return properties[static_cast<std::size_t>(property)]; }

  void weaken(const Answers& other);
  void doubt(const std::string& reason);  // Whatever held is unknown.
};

// A group of primitives with the code that uses them, and what checking them showed.
struct Fragment {
  enum class Sort : std::uint8_t {
    Program,  // From main, with its package-level variables.
    Scope,    // One call of a function, with the primitives that never leave it.
    Lock,     // The functions that take the locks in one field or variable.
    Escaped,  // Primitives that no scope holds. Always unknown.
  };

  Sort sort = Sort::Scope;
  std::string name;
  Position position;
  Answers answers;
  std::vector<Finding> findings;
  std::set<std::string> counts;  // Its parameters with their ranges, such as "len(items) in 0..3".
  std::string trusted_loop;      // One that liveness needs to end, and that is not shown to.
  checker::Control control = checker::Control::Finite;
  std::uint32_t k = 0;
  std::uint64_t states = 0;
  bool complete = false;  // Every run of its model was searched.
  bool timed_out = false;
  bool waits_outside = false;  // It waits for something outside itself, which is taken to respond.
  bool cached = true;          // No search had to be run.

  Answer answer() const;  // Of liveness and safety together.
};

const char* name_of(Fragment::Sort sort);

// `properties` are the verdicts on the whole that the fragments are parts of.
CheckReport report_on(std::vector<Fragment> fragments, const Answers& properties, bool classic);

}  // namespace chanwatch::fragments
