#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <ostream>
#include <set>

#include "static/checker/flatten.hpp"
#include "static/checker/flow.hpp"
#include "static/checker/migo.hpp"
#include "static/checker/usage.hpp"

namespace chanwatch::checker {
namespace {

constexpr std::string_view language = "MiGo";

// In place of a name, for a local that holds no channel or mutex of the model.
const std::string nil = "0";
const std::string outside = "?";

bool is_object(Use use) { return ((use.direct | use.deep) & access::any_operation) != 0; }

// Whether some step needs its caller's frame for more than returning to it.
bool needs_inlining(const System& system) {
  const Usage usage(system);
  for (ProcedureId procedure = 0; procedure < system.procedures.size(); ++procedure) {
    const auto unwinds = [](const Step& step) { return step.op == Op::Defer || step.op == Op::Goexit; };
    if (usage.is_reachable(procedure) && (std::ranges::any_of(system.procedures[procedure].steps, unwinds) ||
                                          std::ranges::any_of(usage.results(procedure), is_object))) {
      return true;
    }
  }
  return false;
}

// Writes a definition for each point where control branches or joins, and for each way in which its locals can be
// nil, outside the model or named.
class MigoWriter {
 public:
  explicit MigoWriter(const System& system) : system_(system), usage_(system) {
    for (const Procedure& procedure : system.procedures) {
      std::vector<std::uint32_t>& entries = entries_.emplace_back(procedure.steps.size() + 1);
      entries[0] = 1;
      for (StepId step = 0; step < procedure.steps.size(); ++step) {
        for (const StepId next : successors_of(procedure.steps[step], step)) {
          ++entries[next];
        }
      }
    }
  }

  std::string write() {
    text_ = fmt::format("def main.main():\n    call {};\n", invocation({system_.entry, 0}, {}));
    for (std::size_t next = 0; next < wanted_.size(); ++next) {
      const auto [at, names] = *wanted_[next];
      text_ += fmt::format("def {}:\n", invocation(at, names));
      const std::size_t empty = text_.size();
      write_body(at, names);
      text_ += text_.size() == empty ? "    tau;\n" : "";
    }
    return std::move(text_);
  }

 private:
  using Names = std::map<Local, std::string>;  // A local that is missing is nil.
  using Definition = std::pair<StepRef, Names>;

  static std::string name_of(const Names& names, Operand operand) {
    if (operand.kind != Operand::Kind::Variable) {
      return operand == Operand::nil() ? nil : outside;
    }
    const auto found = names.find(operand.number);
    return found == names.end() ? nil : found->second;
  }

  // "name(arguments)" of the definition that goes on from a point.
  std::string invocation(StepRef at, const Names& names) {
    Names parameters;
    std::vector<std::string> arguments;
    for (const auto& [local, use] : usage_.before(at).locals) {
      if (const std::string name = name_of(names, Operand::local(local)); is_object(use) && name != nil) {
        parameters[local] = name == outside ? outside : fmt::format("v{}", local);
        if (name != outside) {
          arguments.push_back(name);
        }
      }
    }
    const auto [entry, is_new] = numbers_.try_emplace({at, std::move(parameters)}, wanted_.size());
    if (is_new) {
      wanted_.push_back(&entry->first);
    }
    return fmt::format("{}#{}({})", migo_name(system_.procedures[at.procedure].name), entry->second,
                       fmt::join(arguments, ", "));
  }

  std::string go_on(StepRef at, const Names& names) {
    const bool ends = at.step == system_.procedures[at.procedure].steps.size();
    return ends ? "tau;" : fmt::format("call {};", invocation(at, names));
  }

  void line(std::string_view statement) { text_ += fmt::format("    {}\n", statement); }

  void write_body(StepRef at, Names names) {
    while (at.step < system_.procedures[at.procedure].steps.size()) {
      const Step& step = step_at(system_, at);
      if (step.op == Op::Branch || step.op == Op::Choose) {
        return write_choice(at, names);
      }
      if (step.op == Op::Select) {
        return write_select(at, names);
      }
      if (step.op == Op::Return) {
        return;
      }
      write_step(at, names);
      at.step = step_after(step, at.step);
      if (entries_[at.procedure][at.step] > 1) {
        return line(go_on(at, names));
      }
    }
  }

  void write_choice(StepRef at, const Names& names) {
    const Step& step = step_at(system_, at);
    const bool is_for = step.loop != no_loop && step.exits == 0b10 && step.note.starts_with("int ");
    std::string text = go_on({at.procedure, step.next.back()}, names);
    for (std::size_t way = step.next.size() - 1; way-- > 0;) {
      text = fmt::format("{} {} else {} endif;", is_for ? fmt::format("ifFor ({}) then", step.note) : "if",
                         go_on({at.procedure, step.next[way]}, names), text);
    }
    line(text);
  }

  void refuse_object(StepRef at, Operand message, const Names& names) const {
    if (const std::string name = name_of(names, message); name != nil && name != outside) {
      cannot_express(system_, at, language, "a channel or a lock that is sent over a channel");
    }
  }

  // Marks a result that MiGo does not follow.
  void erase(StepRef at, StepId next, Local result, Names& names) const {
    if (is_object(usage_.before({at.procedure, next}).of(result))) {
      cannot_express(system_, at, language, "an object that is kept in memory");
    }
    names.erase(result);
  }

  void write_select(StepRef at, const Names& names) {
    line("select");
    for (const Case& option : step_at(system_, at).cases) {
      const std::string channel = option.kind >= Case::Kind::Outside ? outside : name_of(names, option.channel);
      Names after = names;
      refuse_object(at, option.message, names);
      after[option.received] = outside;
      if (channel != nil) {
        const char* verb = option.kind == Case::Kind::Send ? "send " : "recv ";
        line(fmt::format("  case {}; {}", channel == outside ? "tau" : verb + channel,
                         go_on({at.procedure, option.next}, after)));
      }
    }
    line("endselect;");
  }

  void write_operation(StepRef at, const std::string& target) {
    const Op op = step_at(system_, at).op;
    if (target == nil && op != Op::Send && op != Op::Receive) {
      cannot_express(system_, at, language, fmt::format("{} of nil", checker::name_of(op)));
    }
    line(target == nil       ? "select endselect;"
         : target == outside ? "tau;"
                             : fmt::format("{} {};", op == Op::Receive ? "recv" : checker::name_of(op), target));
  }

  void write_step(StepRef at, Names& names) {
    const Step& step = step_at(system_, at);
    Names operands;
    for (Local i = 0; i < step.operands.size(); ++i) {
      operands[i] = name_of(names, step.operands[i]);
    }
    switch (step.op) {
      case Op::Move:
        for (Local i = 0; i < step.results.size(); ++i) {
          names[step.results[i]] = operands[i];
        }
        return;
      case Op::NewTimer:
        names[result_of(step, 0)] = outside;
        return;
      case Op::NewChannel:
      case Op::NewMutex: {
        const std::string& name = names[result_of(step, 0)] = fmt::format("t{}", at.step);
        if (step.op == Op::NewMutex) {
          return line(fmt::format("letsync {} rwmutex;", name));
        }
        if (step.operands[0].kind != Operand::Kind::Constant || step.operands[0].number < 0) {
          cannot_express(system_, at, language, "a capacity that is not a constant");
        }
        return line(fmt::format("let {} = newchan {}, {};", name, step.note.empty() ? name : migo_name(step.note),
                                step.operands[0].number));
      }
      case Op::Call:
      case Op::Spawn:
        line(fmt::format("{} {};", checker::name_of(step.op), invocation({step.callee, 0}, operands)));
        break;
      case Op::Send:
        refuse_object(at, step.operands.size() > 1 ? step.operands[1] : Operand::nil(), names);
        return write_operation(at, operands[0]);
      case Op::Receive:
        names[result_of(step, 0)] = outside;
        return write_operation(at, operands[0]);
      case Op::Close:
      case Op::Lock:
      case Op::Unlock:
      case Op::RLock:
      case Op::RUnlock:
        write_operation(at, operands[0]);
        break;
      case Op::NewRecord:
        names[result_of(step, 0)] = outside;
        return;
      case Op::RunDefers:
      case Op::Length:
      case Op::Capacity:
      case Op::StopTimer:
      case Op::ResetTimer:
        break;
      default:
        if (step.op < Op::NewRecord) {
          names.erase(result_of(step, 0));
          return;
        }
        if (step.op > Op::CompareAndSwap) {
          cannot_express(system_, at, language, checker::name_of(step.op));
        }
    }
    for (const Local result : step.results) {
      erase(at, step_after(step, at.step), result, names);
    }
  }

  const System& system_;
  const Usage usage_;
  std::vector<std::vector<std::uint32_t>> entries_;  // How many edges lead to each step.
  std::map<Definition, std::size_t> numbers_;
  std::vector<const Definition*> wanted_;
  std::string text_;
};

}  // namespace

std::string migo_name(std::string_view name) {
  static const std::set<std::string_view> keywords{
      "call",    "case",    "close",   "def",  "else",  "endif",   "endselect", "if",     "ifE",  "ifFor",
      "let",     "letmem",  "letsync", "lock", "mutex", "newchan", "newsync",   "read",   "recv", "rlock",
      "runlock", "rwmutex", "select",  "send", "spawn", "tau",     "then",      "unlock", "write"};
  const std::string word = identifier_from(name, "_.$");
  return keywords.contains(word) ? word + "_" : std::isalpha(word[0]) == 0 ? "x" + word : word;
}

void write_migo(std::ostream& out, const System& system) {
  validate(system);
  out << (needs_inlining(system) ? MigoWriter(flatten(system, language).system).write() : MigoWriter(system).write());
}

}  // namespace chanwatch::checker
