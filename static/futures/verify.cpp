#include "static/futures/verify.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "static/fragments/explain.hpp"
#include "static/futures/findings.hpp"

namespace chanwatch::futures {
namespace {

// What a value may reach, whatever the order of the steps. Channels are told apart only by their type.
struct Reach {
  std::set<std::pair<FutureId, SlotId>> slots;
  std::set<std::pair<TypeId, std::size_t>> leaves;  // Of messages.

  std::size_t size() const { return slots.size() + leaves.size(); }
  bool has(FutureId future, Operand operand) const { return slots.contains({future, operand.slot}); }
};

// These return true if the value affects an action there.
bool spread_through(const Case& option, FutureId future, Reach& reach) {
  for (std::size_t i = 0; i < option.sent.size(); ++i) {
    if (reach.has(future, option.sent[i])) {
      reach.leaves.emplace(option.message, i);
    }
  }
  for (std::size_t i = 0; i < option.received.size(); ++i) {
    if (reach.leaves.contains({option.message, i})) {
      reach.slots.emplace(future, option.received[i]);
    }
  }
  return reach.has(future, option.channel);
}

bool spread_through(const Spec& spec, const Node& node, FutureId future, Reach& reach) {
  const bool has_callee = node.op == Op::Call || node.op == Op::Go || node.op == Op::GroupGo;
  for (SlotId i = 0; i < node.operands.size(); ++i) {
    if (!reach.has(future, node.operands[i])) {
      continue;
    }
    if (has_callee && i < spec.futures[node.target].parameter_slots) {
      reach.slots.emplace(node.target, i);
    } else if (node.op == Op::Branch || is_action(node.op)) {
      return true;
    } else if (node.op == Op::Move) {
      reach.slots.emplace(future, node.results[i]);
    } else if (!node.results.empty()) {
      reach.slots.emplace(future, node.results[0]);
    }
  }
  return std::ranges::any_of(node.cases, [&](const Case& option) { return spread_through(option, future, reach); });
}

// Whether this Either or Any may decide, in any goroutine, which action comes next or what it waits on. One that does
// not only picks data that is passed around and asserted about.
bool may_affect_actions(const Spec& spec, FutureId future, NodeId choice) {
  const Node& source = spec.futures[future].nodes[choice];
  if (source.op != Op::Any) {
    return true;
  }
  Reach reach{.slots = {{future, source.results[0]}}};
  for (std::size_t known = 0; std::exchange(known, reach.size()) != reach.size();) {
    for (FutureId id = 0; id < spec.futures.size(); ++id) {
      if (std::ranges::any_of(spec.futures[id].nodes,
                              [&](const Node& node) { return spread_through(spec, node, id, reach); })) {
        return true;
      }
    }
  }
  return false;
}

using checker::Property;
using checker::Verdict;

constexpr Range usual_parameter{1, 3};
constexpr Range usual_sample{0, 2};
constexpr std::size_t most_combinations = 1000;
constexpr std::int64_t largest_parameter = 64;

struct Answer {
  Verdict verdict = Verdict::Holds;
  std::string note;

  // A failure outweighs a doubt, and the first of each stands.
  void lower_to(Verdict other, const std::string& why) {
    if (other != Verdict::Holds && verdict != Verdict::Fails && verdict != other) {
      *this = {other, why};
    }
  }
};

std::string coverage(const Spec& spec, const Scope& scope) {
  std::vector<std::string> texts = parameter_texts(spec, scope);
  for (const auto& [name, range] : scope.samples) {
    texts.push_back(range_text(name, range));
  }
  for (const std::string& range : spec.ranges) {
    if (std::ranges::count(texts, range) == 0) {
      texts.push_back(range);
    }
  }
  return fmt::format("{}", fmt::join(texts, ", "));
}

std::vector<Scope> combinations(const Scope& scope) {
  std::vector<Scope> all{scope};
  for (std::size_t i = 0; i < scope.parameters.size(); ++i) {
    for (Scope& each : std::exchange(all, {})) {
      for (std::int32_t value = scope.parameters[i].low; value <= scope.parameters[i].high; ++value) {
        each.parameters[i] = {value, value};
        all.push_back(each);
      }
    }
  }
  return all;
}

// What a proof of conformance rests on.
std::string terms_of(const Spec& spec, const std::vector<Conformance>& functions) {
  std::set<FutureId> untied{spec.main};
  for (const Future& future : spec.futures) {
    for (const Node& node : future.nodes) {
      if (node.op == Op::Go || node.op == Op::GroupGo) {
        untied.insert(node.target);
      }
    }
  }
  const bool natural = std::ranges::any_of(functions, &Premises::natural, &Conformance::premises);
  const bool open = std::ranges::any_of(functions, &Premises::open, &Conformance::premises);
  std::string note =
      fmt::format("{}, for all {}arguments and all messages within 1<<60{}{}", counted(functions.size(), "function"),
                  natural ? "non-negative " : "", open ? " on open channels" : "",
                  std::ranges::any_of(functions, &Conformance::needs_assertions) ? " that pass the assertions" : "");
  for (const Conformance& function : functions) {
    untied.erase(function.tie->future);
    if (function.tie->future == spec.main &&
        std::ranges::count(function.tie->arguments, ir::none, &Argument::root) != 0) {
      note += fmt::format("; {} is {}", function.tie->position.function, function.tie->text);
    }
  }
  std::vector<std::string> names;
  std::ranges::transform(untied, std::back_inserter(names), [&](FutureId id) { return spec.futures[id].name; });
  return names.empty() ? note : fmt::format("{}; no function is tied to {}", note, fmt::join(names, ", "));
}

// A comment such as main(5) says which value the program has. Without --param that is the one to check. Returns a
// doubt if it is left out.
std::string cover_constants(const Spec& spec, const Ties& ties, const fragments::Settings& settings, Scope& scope) {
  std::string doubt;
  std::set<std::size_t> fixed;
  for (const auto& [function, tie] : ties) {
    for (std::size_t i = 0; tie.future == spec.main && i < tie.arguments.size(); ++i) {
      const std::int64_t value = tie.arguments[i].constant;
      const std::string& name = spec.futures[spec.main].parameters[i].name;
      Range& range = scope.parameters[i];
      if (tie.arguments[i].root != ir::none) {
        continue;
      }
      if (!settings.counts.contains(name) && !settings.counts.contains("") && value >= 0 &&
          value <= largest_parameter && fixed.insert(i).second) {
        range.low = range.high = static_cast<std::int32_t>(value);
      } else if (value < range.low || value > range.high) {
        doubt = fmt::format("it holds for {}, but {} has {} = {}", range_text(name, range), tie.position.function, name,
                            value);
      }
    }
  }
  return doubt;
}

// Liveness and reception ask for some path, and the code need not ever pick the way that leads onto it. If such choices
// come to an end, every run of the code gets to where it has all the paths that the futures have.
std::string doubt_about_choices(const Spec& spec, const Composition& composition, const checker::Result& result) {
  for (const checker::StepRef choice : result.repeated_choices) {
    const checker::Position& position = step_at(composition.system, choice).position;
    const Composition::Origin origin = composition.origins[position.tag];
    if (may_affect_actions(spec, origin.future, origin.node)) {
      return fmt::format("the choice at {} can be made without end, and the code may always pick the same way",
                         brief({spec.path, position.line}));
    }
  }
  return {};
}

class Verifier {
 public:
  Verifier(const Spec& spec, std::vector<Conformance> functions)
      : spec_(spec), functions_(std::move(functions)), findings_(spec, functions_) {}

  void add_functions(Scope& scope) {
    for (const Conformance& function : functions_) {
      const std::string& name = function.tie->position.function;
      const Position& at = function.departure ? function.departure->stack[0] : function.position;
      const std::string place = brief(at);
      conformance_.lower_to(function.verdict, function.departure
                                                  ? fmt::format("{} departs from its future at {}", name, place)
                                                  : fmt::format("{} at {}: {}", name, place, function.reason));
      count("function", function.verdict, {function.position, name, function.reason});
      if (function.departure) {
        report_.findings.push_back(findings_.of(function));
      }
      if (function.verdict == Verdict::Holds && function.premises.natural) {
        scope.natural.insert(function.tie->future);
      }
      if (function.verdict == Verdict::Holds && function.premises.open) {
        scope.open.insert(function.unchecked_receives.begin(), function.unchecked_receives.end());
      }
    }
  }

  void add_search(const Scope& scope, checker::Options options) {
    options.find_loops = false;
    options.find_repeated_choices = true;
    const Composition composition = compose(spec_, scope);
    checker::Result result = checker::verify(composition.system, options);
    const bool lost_a_number =
        std::erase_if(result.failures, [&](const checker::Failure& each) { return !is_exact(composition, each); }) != 0;
    const std::string values = fmt::format("{}", fmt::join(parameter_texts(spec_, scope), ", "));
    const std::string when = values.empty() ? "" : "when " + values;
    report_.summary.states += result.states;

    std::array<Verdict, checker::property_count + 1> verdicts{};
    for (const checker::Failure& failure : result.failures) {
      const Finding& finding = failures_.emplace_back(findings_.of(scope, composition, failure));
      verdicts[finding.kind == Kind::PropertyViolation ? assertions : index_of(property_of(failure.kind))] =
          Verdict::Fails;
    }
    // The code goes on after a failed assertion, and may after a panic. A bound on channels makes numbers unknown.
    std::string doubt = verdicts[assertions] == Verdict::Fails                   ? "a run ends at a failed assertion"
                        : verdicts[index_of(Property::Safety)] == Verdict::Fails ? "a run ends at a panic"
                        : result.k != 0 ? "the futures make channels or goroutines without bound"
                                        : "";
    for (const checker::Outcome& outcome : result.outcomes) {
      doubt = doubt.empty() && outcome.verdict == Verdict::Unknown ? outcome.reason : doubt;
      report_.summary.timed_out |= outcome.limit == checker::Limit::Time;
    }

    if (doubt.empty() && lost_a_number) {
      doubt = fmt::format("a number is beyond {}", checker::largest_constant);
    }
    const bool is_complete = doubt.empty();
    doubt = is_complete ? doubt_about_choices(spec_, composition, result) : doubt;
    for (std::size_t i = 0; i < verdicts.size(); ++i) {
      const bool needs_a_path = i == index_of(Property::Liveness) || i == index_of(Property::EventualReception);
      answers_[i].lower_to(verdicts[i], when);
      answers_[i].lower_to(doubt.empty() || (is_complete && !needs_a_path) ? Verdict::Holds : Verdict::Unknown,
                           fmt::format("{}{}{}", when, when.empty() ? "" : ", ", doubt));
    }
    const Future& main = spec_.futures[spec_.main];
    count("composition",
          !result.failures.empty() ? Verdict::Fails
          : doubt.empty()          ? Verdict::Holds
                                   : Verdict::Unknown,
          {{spec_.path, main.line}, fmt::format("main({})", values), doubt});
  }

  CheckReport conclude(const Scope& scope, const std::string& uncovered) {
    if (!uncovered.empty()) {
      count("composition", Verdict::Unknown, {{spec_.path, spec_.futures[spec_.main].line}, "main", uncovered});
    }
    // The smallest parameters come first, and their finding stands for the others at its place.
    std::vector<Finding> distinct;
    for (Finding& finding : failures_) {
      const auto is_alike = [&](const Finding& known) {
        return known.kind == finding.kind && known.site == finding.site;
      };
      if (std::ranges::none_of(distinct, is_alike)) {
        distinct.push_back(std::move(finding));
      }
    }
    fragments::rank(distinct);
    std::ranges::move(distinct, std::back_inserter(report_.findings));

    CheckSummary& summary = report_.summary;
    summary.parameters = coverage(spec_, scope);
    const bool conforms = conformance_.verdict == Verdict::Holds;
    summary.properties = {
        {"conformance", name_of(conformance_.verdict), conforms ? terms_of(spec_, functions_) : conformance_.note}};
    for (std::size_t i = 0; i < answers_.size(); ++i) {
      answers_[i].lower_to(conforms ? Verdict::Holds : Verdict::Unknown,
                           "it holds of the futures, but the code is not shown to follow them");
      answers_[i].lower_to(uncovered.empty() ? Verdict::Holds : Verdict::Unknown, uncovered);
      summary.properties.push_back({i == assertions ? "assertions" : name_of(static_cast<Property>(i)),
                                    name_of(answers_[i].verdict), answers_[i].note});
    }
    return std::move(report_);
  }

 private:
  static constexpr std::size_t assertions = checker::property_count;
  static std::size_t index_of(Property property) { return static_cast<std::size_t>(property); }

  void count(const char* sort, Verdict verdict, UnknownFragment fragment) {
    CheckSummary& summary = report_.summary;
    ++(verdict == Verdict::Holds ? summary.held : verdict == Verdict::Fails ? summary.failed : summary.unknown);
    ++summary.sorts[sort][name_of(verdict)];
    if (verdict == Verdict::Unknown) {
      summary.unknown_fragments.push_back(std::move(fragment));
    }
  }

  const Spec& spec_;
  const std::vector<Conformance> functions_;
  const Findings findings_;
  Answer conformance_;
  std::array<Answer, checker::property_count + 1> answers_;
  std::vector<Finding> failures_;
  CheckReport report_;
};

}  // namespace

Scope scope_of(const Spec& spec, const fragments::Settings& settings) {
  std::set<std::string> names;
  const auto range_of = [&](const std::string& name, Range otherwise) {
    const auto given = settings.counts.find(name);
    return given == settings.counts.end() ? otherwise : Range{given->second.low, given->second.high};
  };
  Scope scope;
  std::size_t count = 1;
  for (const Parameter& parameter : spec.futures[spec.main].parameters) {
    const Range range = scope.parameters.emplace_back(range_of(parameter.name, range_of("", usual_parameter)));
    names.insert(parameter.name);
    count *= range.high - range.low + 1;
    if (count > most_combinations) {
      throw Error(fmt::format("the parameters have more than {} combinations", most_combinations),
                  "give them narrower ranges with --param");
    }
  }
  for (const Future& future : spec.futures) {
    for (const Node& node : future.nodes) {
      if (node.op == Op::Any && node.operands.empty()) {
        scope.samples[node.text] = range_of(node.text, usual_sample);
        names.insert(node.text);
      }
    }
  }
  for (const auto& [name, range] : settings.counts) {
    if (!name.empty() && !names.contains(name)) {
      throw Error(fmt::format("--param names {}, which {} does not have", name, spec.path),
                  names.empty() ? "give the future main a parameter, as in `future main(N int)`"
                                : fmt::format("it has {}", fmt::join(names, ", ")));
    }
  }
  return scope;
}

CheckReport verify(const ir::Program& program, const Spec& spec, Scope scope, const fragments::Settings& settings) {
  const auto announce = [&](const std::string& stage) {
    if (settings.progress) {
      settings.progress(stage);
    }
  };
  const Ties ties = find_ties(program, spec);
  const std::string uncovered = cover_constants(spec, ties, settings, scope);
  announce(fmt::format("holding {} to their futures", counted(ties.size(), "function")));
  Verifier verifier(spec, check_conformance(program, spec, ties));
  verifier.add_functions(scope);
  announce("searching the composed futures");
  for (const Scope& each : combinations(scope)) {
    verifier.add_search(each, settings.engine);
  }
  return verifier.conclude(scope, uncovered);
}

}  // namespace chanwatch::futures
