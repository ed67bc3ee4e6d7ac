#include "static/checker/flatten.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "base/error.hpp"
#include "base/printable.hpp"
#include "static/checker/flow.hpp"
#include "static/checker/usage.hpp"

namespace chanwatch::checker {
namespace {

constexpr std::size_t most_steps = 100'000;
constexpr StepId goroutine_end = ~StepId{0};

// A frame without its values.
struct Activation {
  StepRef at;
  bool returning = false;
  std::size_t results = 0;       // If returning.
  std::vector<StepId> deferred;  // The Defer steps that it has passed.

  auto operator<=>(const Activation&) const = default;
};
using Context = std::vector<Activation>;

// Makes one step for each context that a goroutine can be in.
class Inliner {
 public:
  Inliner(const System& system, const Usage& usage, std::string_view language, std::vector<ProcedureId>& roots)
      : system_(system), usage_(usage), language_(language), roots_(roots) {}

  void add_goroutine(ProcedureId root, FlatSystem& flat) {
    const Procedure& original = system_.procedures[root];
    Procedure procedure{original.name, original.parameters};
    for (Local parameter = 0; parameter < original.parameters; ++parameter) {
      variable(Own, 0, root, parameter);
    }
    std::vector<bool>& silent = flat.silent.emplace_back();
    step_for({{{root, 0}}});
    while (procedure.steps.size() < contexts_.size()) {
      const Context& context = *contexts_[procedure.steps.size()];
      silent.push_back(is_silent(context));
      procedure.steps.push_back(translate(context));
    }
    for (Step& step : procedure.steps) {
      std::ranges::replace(step.next, goroutine_end, static_cast<StepId>(procedure.steps.size()));
    }
    procedure.locals = variables_.size();
    flat.system.procedures.push_back(std::move(procedure));
  }

 private:
  enum Role : std::uint8_t { Own, Result, DeferredArgument };

  Local variable(Role role, std::size_t depth, std::size_t owner, Local index) {
    return variables_.try_emplace({role, depth, owner, index}, variables_.size()).first->second;
  }

  StepId step_for(Context context) {
    if (context.empty()) {
      return goroutine_end;
    }
    const auto [entry, is_new] = steps_.try_emplace(std::move(context), contexts_.size());
    if (is_new) {
      contexts_.push_back(&entry->first);
    }
    return entry->second;
  }

  bool is_silent(const Context& context) const {
    return std::ranges::none_of(context, [&](const Activation& frame) {
      const bool calling = &frame != &context.back() && !frame.returning && step_at(system_, frame.at).op == Op::Call;
      return (!frame.returning && (calling ? usage_.during_call(frame.at) : usage_.before(frame.at)).communicates) ||
             std::ranges::any_of(frame.deferred, [&](StepId defer) {
               return usage_.entry(step_at(system_, {frame.at.procedure, defer}).callee).communicates;
             });
    });
  }

  // Makes `step` a Move that starts a new top frame with its operands as the arguments.
  void enter(Context context, ProcedureId callee, Step& step) {
    step.op = Op::Move;
    step.results.clear();
    const Procedure& procedure = system_.procedures[callee];
    for (Local local = 0; local < procedure.locals; ++local) {
      if (local < procedure.parameters || !usage_.entry(callee).of(local).dead()) {
        step.results.push_back(variable(Own, context.size(), callee, local));
      }
    }
    step.operands.resize(step.results.size());
    context.push_back({{callee, 0}});
    step.next = {step_for(std::move(context))};
  }

  Step run_deferred(Context context) {
    Activation& frame = context.back();
    const Step& defer = step_at(system_, {frame.at.procedure, frame.deferred.back()});
    frame.deferred.pop_back();
    Step step{.position = defer.position};
    for (Local i = 0; i < defer.operands.size(); ++i) {
      step.operands.push_back(Operand::local(variable(DeferredArgument, context.size() - 1, frame.deferred.size(), i)));
    }
    enter(std::move(context), defer.callee, step);
    return step;
  }

  Step unwind(Context context) {
    const std::size_t results = context.back().returning ? context.back().results : 0;
    context.pop_back();
    Step step;
    if (!context.empty() && !context.back().returning && step_at(system_, context.back().at).op == Op::Call) {
      StepRef& at = context.back().at;
      const Step& call = step_at(system_, at);
      step.position = call.position;
      for (Local i = 0; i < call.results.size(); ++i) {
        if (call.results[i] != discard) {
          step.results.push_back(variable(Own, context.size() - 1, at.procedure, call.results[i]));
          step.operands.push_back(i < results ? Operand::local(variable(Result, context.size(), 0, i))
                                              : Operand::unknown());
        }
      }
      at.step = step_after(call, at.step);
    }
    step.next = {step_for(std::move(context))};
    return step;
  }

  // A copy of a step, with the flat procedure's variables.
  Step renamed(StepRef at, std::size_t depth) {
    Step step = step_at(system_, at);
    const auto rename = [&](Local& local) {
      local = local == discard ? discard : variable(Own, depth, at.procedure, local);
    };
    const auto rename_operand = [&](Operand& operand) {
      if (operand.kind == Operand::Kind::Variable) {
        operand = Operand::local(variable(Own, depth, at.procedure, operand.number));
      }
    };
    std::ranges::for_each(step.results, rename);
    std::ranges::for_each(step.operands, rename_operand);
    for (Case& option : step.cases) {
      rename(option.received);
      rename(option.ok);
      rename_operand(option.channel);
      rename_operand(option.message);
    }
    return step;
  }

  Step translate(Context context) {
    const std::size_t depth = context.size() - 1;
    Activation& frame = context.back();
    const StepRef at = frame.at;
    frame.returning |= at.step == system_.procedures[at.procedure].steps.size();
    if (!frame.deferred.empty() && (frame.returning || step_at(system_, at).op == Op::RunDefers)) {
      return run_deferred(std::move(context));
    }
    if (frame.returning) {
      return unwind(std::move(context));
    }
    if (contexts_.size() > most_steps) {
      cannot_express(system_, at, language_, fmt::format("more than {} steps once calls are inlined", most_steps));
    }

    Step step = renamed(at, depth);
    if (step.op == Op::Call) {
      if (std::ranges::count(context, at, &Activation::at) > 1) {
        cannot_express(system_, at, language_, "recursion other than by a tail call");
      }
      if (frame.deferred.empty() && usage_.is_tail_call(at)) {
        context.pop_back();
      }
      enter(std::move(context), step.callee, step);
      return step;
    }
    if (step.op == Op::Return || step.op == Op::Goexit) {
      for (Activation& each : std::span(context).subspan(step.op == Op::Return ? depth : 0)) {
        each.returning = true;
        each.results = step.operands.size();
      }
      for (Local i = 0; i < step.operands.size(); ++i) {
        step.results.push_back(variable(Result, depth, 0, i));
      }
      step.op = Op::Move;
      step.next = {step_for(std::move(context))};
      return step;
    }
    if (step.op == Op::Defer) {
      if (std::ranges::count(frame.deferred, at.step) != 0 || depth > system_.procedures.size()) {
        cannot_express(system_, at, language_, "a defer in a loop or under recursion");
      }
      for (Local i = 0; i < step.operands.size(); ++i) {
        step.results.push_back(variable(DeferredArgument, depth, frame.deferred.size(), i));
      }
      frame.deferred.push_back(at.step);
    }
    if (step.op == Op::Defer || step.op == Op::RunDefers) {
      step.op = Op::Move;
    }
    if (step.op == Op::Spawn) {
      const std::size_t root = std::ranges::find(roots_.begin() + 1, roots_.end(), step.callee) - roots_.begin();
      roots_.resize(std::max(roots_.size(), root + 1), step.callee);
      step.callee = root;
    }
    const auto successors = successors_of(step, at.step);
    step.next.clear();
    for (std::size_t way = 0; way < successors.size(); ++way) {
      frame.at.step = successors[way];
      (step.op == Op::Select ? step.cases[way].next : step.next.emplace_back()) = step_for(context);
    }
    return step;
  }

  const System& system_;
  const Usage& usage_;
  std::string_view language_;
  std::vector<ProcedureId>& roots_;
  std::map<Context, StepId> steps_;
  std::vector<const Context*> contexts_;
  std::map<std::tuple<Role, std::size_t, std::size_t, Local>, Local> variables_;
};

}  // namespace

FlatSystem flatten(const System& system, std::string_view language) {
  validate(system);
  const Usage usage(system);
  FlatSystem flat{{{}, 0, system.shared_variables, system.integer_limit, system.files}};
  std::vector<ProcedureId> roots{system.entry};
  while (flat.silent.size() < roots.size()) {
    Inliner(system, usage, language, roots).add_goroutine(roots[flat.silent.size()], flat);
  }
  return flat;
}

void cannot_express(const System& system, StepRef at, std::string_view language, std::string_view what) {
  const Position position = step_at(system, at).position;
  const std::string& place =
      position.file < system.files.size() ? system.files[position.file] : system.procedures[at.procedure].name;
  const std::string column = position.column == 0 ? "" : fmt::format(":{}", position.column);
  throw Error(fmt::format("{}:{}{}: {} cannot express {}", printable(place), position.line, column, language, what),
              "export another format, or one function's fragment with --fragment");
}

std::string identifier_from(std::string_view name, std::string_view marks) {
  std::string identifier;
  for (const char letter : name) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || marks.find(letter) != std::string_view::npos) {
      identifier += letter;
    } else if (!identifier.ends_with('_')) {
      identifier += '_';
    }
  }
  return identifier;
}

}  // namespace chanwatch::checker
