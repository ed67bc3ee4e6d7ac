#include "static/ltl/program/explain.hpp"

#include <fmt/format.h>

#include <bit>
#include <boost/crc.hpp>

#include "static/ltl/program/wording.hpp"

namespace chanwatch::data {
namespace {

// Follows a lasso with no reduction, and writes down each step.
class TraceWriter {
 public:
  TraceWriter(const Model& model, const Lasso& lasso)
      : model_(model), lasso_(lasso), stepper_(model, {}), bytes_(lasso.start) {}

  Finding write(const std::string& property) {
    stepper_.open(bytes_);
    begin();
    for (std::size_t i = 0; i < lasso_.moves.size(); ++i) {
      if (lasso_.cycle_from == i) {
        finding_.repeats_from = trace().size();
        starved_ = ~Slots{0};
      }
      follow(lasso_.moves[i], lasso_.cycle_from == i || lasso_.settled_after == i + 1);
      settled_at_ = lasso_.settled_after == i + 1 ? trace().size() - 1 : settled_at_;
    }
    if (lasso_.cycle_from == lasso_.moves.size()) {
      end();
    }
    const std::size_t blamed = lasso_.settled_after ? settled_at_ : *finding_.repeats_from;
    finding_.site = trace()[blamed].position;
    finding_.stack = {finding_.site};
    finding_.goroutines = {trace()[blamed].goroutine};
    finding_.operation = trace()[blamed].operation;
    finding_.message = fmt::format("{} {}", property, why(trace()[blamed]));
    if (lasso_.settled_after) {
      trace()[blamed].operation = "fault";
    }
    // One property has one finding, whichever run shows it.
    const std::string identity = fmt::format("{} {} {}", name_of(finding_.kind), model_.program.name, property);
    boost::crc_32_type digest;
    digest.process_bytes(identity.data(), identity.size());
    finding_.id = fmt::format("{:08x}", digest.checksum());
    return std::move(finding_);
  }

 private:
  std::vector<TraceStep>& trace() { return finding_.trace; }

  void begin() {
    const ir::Function& main = model_.program.functions[model_.program.main];
    trace().push_back({.goroutine = main_goroutine,
                       .position = {model_.program.files[main.file], main.line, main.name},
                       .action = "begins",
                       .operation = "run",
                       .values = values_in(model_, stepper_.state)});
  }

  void follow(const Move& move, bool must_show) {
    const Local& local = *stepper_.state.goroutine(move.slot);
    const std::uint32_t free_slot = stepper_.state.free_slot();
    std::vector<TraceStep> steps = steps_of(model_, stepper_.state, move);
    if (steps.empty() && must_show) {
      steps.push_back({GoroutineId(move.slot), model_.position_of(local.site), "computes", "run"});
    }
    starved_ &= stepper_.able & ~move.movers();
    stepper_.take(move);
    const Bytes next = stepper_.state.pack();
    bytes_ = std::vector(next.begin(), next.end());
    stepper_.open(bytes_);
    for (TraceStep& step : steps) {
      const std::uint64_t slot = step.goroutine.value();
      step.peer = move.partner == Move::nobody ? GoroutineId() : numbers_[slot == move.slot ? move.partner : move.slot];
      step.goroutine = numbers_[slot];
      if (local.op == Op::Spawn) {
        step.peer = numbers_[free_slot] = started_ += 1;
        step.action += fmt::format(" as goroutine {}", started_);
      }
      step.values = values_in(model_, stepper_.state);
      trace().push_back(std::move(step));
    }
  }

  // The last state repeats.
  void end() {
    has_ended_ = true;
    finding_.repeats_from = trace().size();
    const State& state = stepper_.state;
    for (std::uint32_t slot = 0; slot < state.slots(); ++slot) {
      if (state.goroutine(slot) != nullptr) {
        TraceStep& step = trace().emplace_back(wait_of(model_, state, slot));
        step.goroutine = numbers_[slot];
        step.values = values_in(model_, state);
      }
    }
    if (state.slots() == 0) {
      const TraceStep last = trace().back();
      trace().push_back({.goroutine = last.goroutine,
                         .position = last.position,
                         .action = "has ended",
                         .operation = "run",
                         .values = last.values});
    }
  }

  std::string why(const TraceStep& step) const {
    std::string values;
    for (const auto& [name, value] : step.values) {
      values += fmt::format("{}{} = {}", values.empty() ? ", with " : ", ", name, value);
    }
    if (lasso_.settled_after == 0) {
      const bool has_locals = std::ranges::any_of(
          model_.atoms.named, [](const Atoms::Named& each) { return !each.variable->allocs.empty(); });
      return fmt::format("is false from the start{}{}", values,
                         has_locals ? "; a local is zero until it is first assigned" : "");
    }
    if (lasso_.settled_after) {
      return "is false after this step" + values;
    }
    if (has_ended_) {
      return fmt::format("is false of a run that {} here{}", step.operation == "wait" ? "deadlocks" : "ends", values);
    }
    return "is false of a run that repeats for ever from here" +
           (starved_ == 0 ? ""
                          : fmt::format("; goroutine {} could move all that time, so --fair rules this run out",
                                        numbers_[std::countr_zero(starved_)]));
  }

  const Model& model_;
  const Lasso& lasso_;
  Stepper stepper_;
  std::vector<std::uint8_t> bytes_;
  Finding finding_{
      .kind = chanwatch::Kind::PropertyViolation, .certainty = Certainty::Possible, .proof = "model-checking"};
  std::array<GoroutineId, most_goroutines> numbers_{main_goroutine};  // By slot.
  GoroutineId started_ = main_goroutine;
  std::size_t settled_at_ = 0;
  Slots starved_ = 0;
  bool has_ended_ = false;
};

// A property may hold only because a run is cut short, which its user will want to know.
std::string bad_endings(const Model& model, const Outcome& outcome) {
  std::vector<std::string> endings;
  if (outcome.panic != nullptr) {
    endings.push_back("can end in a panic at " + brief(model.position_of(outcome.panic->site)));
  }
  if (outcome.deadlock != nullptr) {
    endings.push_back("can deadlock at " + brief(model.position_of(outcome.deadlock->site)));
  }
  return endings.empty() ? "" : fmt::format("but a run {}", fmt::join(endings, ", and "));
}

std::string ranges_of_inputs(const Model& model) {
  std::vector<std::string> ranges;
  for (const Variable& variable : model.variables.all()) {
    if (variable.input) {
      const bool is_signed = model.types.integer(variable.type).value_or(Integer{}).is_signed;
      const auto text = [&](Word word) {
        return is_signed ? std::to_string(word) : std::to_string(static_cast<std::uint64_t>(word));
      };
      ranges.push_back(
          fmt::format("{} in {}..{}", variable.name, text(variable.input->first), text(variable.input->second)));
    }
  }
  return fmt::format("{}", fmt::join(ranges, ", "));
}

}  // namespace

CheckReport report_of(const Model& model, const Outcome& outcome, const std::string& property) {
  CheckReport report;
  CheckSummary& summary = report.summary;
  summary.states = outcome.states;
  summary.parameters = ranges_of_inputs(model);
  std::string note;
  const bool is_raced = outcome.verdict == checker::Verdict::Holds && outcome.race;
  const checker::Verdict verdict = is_raced ? checker::Verdict::Unknown : outcome.verdict;
  if (verdict == checker::Verdict::Holds) {
    summary.held = summary.sorts["program"]["held"] = 1;
    note = bad_endings(model, outcome);
  } else if (verdict == checker::Verdict::Fails) {
    summary.failed = summary.sorts["program"]["failed"] = 1;
    report.findings.push_back(TraceWriter(model, *outcome.counterexample).write(property));
  } else {
    summary.unknown = summary.sorts["program"]["unknown"] = 1;
    const std::optional<Site> site = is_raced ? outcome.race->site : outcome.lost_at;
    const std::string& reason = is_raced ? outcome.race->reason : outcome.reason;
    const Position place = model.position_of(site.value_or(Site{}));
    summary.unknown_fragments.push_back({place, model.program.name, reason});
    note = site ? fmt::format("at {}, {}", brief(place), reason) : reason;
  }
  summary.properties.push_back({"ltl", name_of(verdict), note});
  return report;
}

}  // namespace chanwatch::data
