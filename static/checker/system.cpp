#include "static/checker/system.hpp"

#include <fmt/format.h>

#include <array>
#include <ostream>

#include "base/error.hpp"
#include "static/checker/flow.hpp"

namespace chanwatch::checker {
namespace {

constexpr std::size_t many = 1 << 16;

struct Signature {
  const char* name;
  std::size_t least_operands;
  std::size_t most_operands;
  std::size_t results;
};

// In the order of Op.
constexpr auto signatures = std::to_array<Signature>({
    {"move", 0, many, many},     {"add", 2, 2, 1},         {"subtract", 2, 2, 1},      {"multiply", 2, 2, 1},
    {"divide", 2, 2, 1},         {"remainder", 2, 2, 1},   {"equal", 2, 2, 1},         {"not-equal", 2, 2, 1},
    {"less", 2, 2, 1},           {"less-equal", 2, 2, 1},  {"new-record", 1, many, 1}, {"load", 2, 2, 1},
    {"store", 3, 3, 0},          {"fetch-add", 3, 3, 1},   {"swap", 3, 3, 1},          {"compare-and-swap", 4, 4, 1},
    {"branch", 1, 1, 0},         {"choose", 0, 0, 0},      {"call", 0, many, many},    {"spawn", 0, many, 0},
    {"defer", 0, many, 0},       {"run-defers", 0, 0, 0},  {"return", 0, many, 0},     {"goexit", 0, 0, 0},
    {"exit", 0, 0, 0},           {"give-up", 0, 0, 0},     {"new-channel", 1, 1, 1},   {"send", 1, 2, 0},
    {"receive", 1, 1, 2},        {"close", 1, 1, 0},       {"length", 1, 1, 1},        {"capacity", 1, 1, 1},
    {"select", 0, 0, 0},         {"new-context", 1, 2, 1}, {"cancel", 1, 1, 0},        {"cancelled", 1, 1, 1},
    {"new-timer", 0, 1, 1},      {"stop-timer", 1, 1, 1},  {"reset-timer", 1, 1, 1},   {"new-mutex", 0, 0, 1},
    {"lock", 1, 1, 0},           {"unlock", 1, 1, 0},      {"rlock", 1, 1, 0},         {"runlock", 1, 1, 0},
    {"try-lock", 1, 1, 1},       {"try-rlock", 1, 1, 1},   {"new-waitgroup", 0, 0, 1}, {"waitgroup-add", 2, 2, 0},
    {"waitgroup-wait", 1, 1, 0}, {"new-cond", 0, 0, 1},    {"cond-wait", 2, 2, 0},     {"signal", 1, 1, 0},
    {"broadcast", 1, 1, 0},      {"new-once", 0, 0, 1},    {"once-begin", 1, 1, 1},    {"once-end", 1, 1, 0},
});
static_assert(signatures.size() == static_cast<std::size_t>(Op::OnceEnd) + 1);

// What is wrong with a step, or null.
const char* flaw_of(const System& system, const Procedure& procedure, const Step& step) {
  const Signature& signature = signatures[static_cast<std::size_t>(step.op)];
  if (step.operands.size() < signature.least_operands || step.operands.size() > signature.most_operands) {
    return "has the wrong number of operands";
  }
  if (step.results.size() > (step.op == Op::Move ? step.operands.size() : signature.results)) {
    return "has too many results";
  }
  if (has_callee(step.op) && step.callee >= system.procedures.size()) {
    return "names no procedure";
  }
  if (has_callee(step.op) && step.operands.size() != system.procedures[step.callee].parameters) {
    return "has the wrong number of arguments";
  }
  if (step.op == Op::Branch   ? step.next.size() != 2
      : step.op == Op::Choose ? step.next.empty()
                              : step.next.size() > 1) {
    return "has the wrong number of successors";
  }
  bool in_range = step.op == Op::Select || step.cases.empty();
  const auto read = [&](Operand operand) {
    in_range &= operand.kind != Operand::Kind::Variable || static_cast<Local>(operand.number) < procedure.locals;
  };
  const auto write = [&](Local local) { in_range &= local == discard || local < procedure.locals; };
  for (const Operand operand : step.operands) {
    read(operand);
  }
  for (const Local result : step.results) {
    write(result);
  }
  for (const StepId next : step.next) {
    in_range &= next <= procedure.steps.size();
  }
  for (const Case& option : step.cases) {
    read(option.channel);
    read(option.message);
    write(option.received);
    write(option.ok);
    in_range &= option.next <= procedure.steps.size();
  }
  return in_range ? nullptr : "names a local, a case or a successor that is out of range";
}

std::string text_of(Operand operand) {
  switch (operand.kind) {
    case Operand::Kind::Constant:
      return std::to_string(operand.number);
    case Operand::Kind::Variable:
      return fmt::format("v{}", operand.number);
    case Operand::Kind::Unknown:
      return "?";
    case Operand::Kind::Shared:
      break;
  }
  return "shared";
}

std::string text_of(Local local) { return local == discard ? "_" : fmt::format("v{}", local); }

std::string text_of(const Case& option) {
  switch (option.kind) {
    case Case::Kind::Send:
      return fmt::format("send {} {}", text_of(option.channel), text_of(option.message));
    case Case::Kind::Receive:
      return fmt::format("{} {} = receive {}", text_of(option.received), text_of(option.ok), text_of(option.channel));
    case Case::Kind::Outside:
      return "outside";
    case Case::Kind::Default:
      break;
  }
  return "default";
}

void dump_step(std::ostream& out, const System& system, const Step& step) {
  for (const Local result : step.results) {
    out << text_of(result) << ' ';
  }
  out << (step.results.empty() ? "" : "= ") << name_of(step.op);
  if (has_callee(step.op) && step.callee < system.procedures.size()) {
    out << ' ' << system.procedures[step.callee].name << '#' << step.callee;
  }
  for (const Operand operand : step.operands) {
    out << ' ' << text_of(operand);
  }
  for (const Case& option : step.cases) {
    out << " [" << text_of(option) << " -> " << option.next << ']';
  }
  if (!step.next.empty()) {
    out << fmt::format(" -> {}", fmt::join(step.next, ", "));
  }
  if (step.loop != no_loop) {
    out << fmt::format(" (loop {}, exits {:b})", step.loop, step.exits);
  }
  out << (step.may_rest ? " (may rest)" : "") << "  ; line " << step.position.line << (step.note.empty() ? "" : ": ")
      << step.note << '\n';
}

}  // namespace

const char* name_of(Op op) { return signatures[static_cast<std::size_t>(op)].name; }

void validate(const System& system) {
  if (system.entry >= system.procedures.size() || system.procedures[system.entry].parameters != 0) {
    throw Error("the model has no entry without parameters");
  }
  for (const Procedure& procedure : system.procedures) {
    if (procedure.locals < procedure.parameters) {
      throw Error(fmt::format("{} has fewer locals than parameters", procedure.name));
    }
    for (StepId id = 0; id < procedure.steps.size(); ++id) {
      const Step& step = procedure.steps[id];
      if (const char* flaw = flaw_of(system, procedure, step)) {
        throw Error(fmt::format("step {} of {} ({}, line {}) {}", id, procedure.name, name_of(step.op),
                                step.position.line, flaw));
      }
    }
  }
}

void dump(std::ostream& out, const System& system) {
  for (ProcedureId id = 0; id < system.procedures.size(); ++id) {
    const Procedure& procedure = system.procedures[id];
    out << fmt::format("{}#{} ({} parameters){}\n", procedure.name, id, procedure.parameters,
                       id == system.entry ? ", the entry" : "");
    for (StepId step = 0; step < procedure.steps.size(); ++step) {
      out << fmt::format("{:5}  ", step);
      dump_step(out, system, procedure.steps[step]);
    }
  }
}

}  // namespace chanwatch::checker
