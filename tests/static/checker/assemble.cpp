#include "tests/static/checker/assemble.hpp"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <map>
#include <span>
#include <stdexcept>

#include "static/checker/flow.hpp"

namespace chanwatch::checker {
namespace {

using Words = std::vector<std::string>;

Words split(const std::string& text, const char* separators) {
  return absl::StrSplit(text, absl::ByAnyChar(separators), absl::SkipWhitespace());
}

Op op_named(const std::string& name) {
  for (int op = 0; op <= static_cast<int>(Op::OnceEnd); ++op) {
    if (name == name_of(static_cast<Op>(op))) {
      return static_cast<Op>(op);
    }
  }
  throw std::invalid_argument("no operation is called " + name);
}

class Assembler {
 public:
  Assembler(const std::map<std::string, ProcedureId>& procedures, const Words& lines) : procedures_(procedures) {
    const Words header = split(lines[0], " ");
    procedure.name = header[1];
    std::for_each(header.begin() + 2, header.end(), [&](const std::string& name) { local(name); });
    procedure.parameters = locals_.size();
    labels_["end:"] = lines.size() - 1;
    for (StepId step = 0; step + 1 < lines.size(); ++step) {
      labels_[split(lines[step + 1], " ")[0]] = step;
    }
    std::for_each(lines.begin() + 1, lines.end(), [&](const std::string& line) { add_step(line); });
    procedure.locals = locals_.size();
  }

  Procedure procedure;

 private:
  Local local(const std::string& name) {
    return name == "_" ? discard : locals_.try_emplace(name, locals_.size()).first->second;
  }

  Operand operand(const std::string& word) {
    int number = 0;
    return absl::SimpleAtoi(word, &number) ? Operand::constant(number)
           : word == "?"                   ? Operand::unknown()
           : word == "shared"              ? Operand::shared()
                                           : Operand::local(local(word));
  }

  // Takes "results = name operands -> labels" apart, and returns the name.
  std::string read(const Words& words, Step& step) {
    const auto equals = std::ranges::find(words, "=");
    const auto arrow = std::ranges::find(words, "->");
    const auto name = equals == words.end() ? words.begin() : equals + 1;
    for (auto word = words.begin(); word != words.end(); ++word) {
      if (word + 1 < name) {
        step.results.push_back(local(*word));
      } else if (word == name + 1 && (*name == "call" || *name == "spawn" || *name == "defer")) {
        step.callee = procedures_.at(*word);
      } else if (word > name && word < arrow) {
        step.operands.push_back(operand(*word));
      } else if (word > arrow) {
        step.next.push_back(labels_.at(*word + ":"));
      }
    }
    return *name;
  }

  void add_step(const std::string& line) {
    Step& step = procedure.steps.emplace_back();
    step.position.line = procedure.steps.size();
    Words parts = split(line, "|");
    Words words = split(parts[0], " ");
    const auto skip = [&](bool matches) { return matches && (words.erase(words.begin()), true); };
    if (words[0].back() == ':') {
      step.note = words[0].substr(0, words[0].size() - 1);
      skip(true);
    }
    step.may_rest = skip(words[0] == "rest");
    const bool tests_loop = skip(words[0] == "loop");
    if (!skip(words[0] == "select")) {
      step.op = op_named(read(words, step));
      step.loop = tests_loop ? procedure.steps.size() - 1 : no_loop;
      step.exits = tests_loop ? 1U << (step.next.size() - 1) : 0;
      return;
    }
    step.op = Op::Select;
    for (std::size_t i = 0; i < parts.size() && !words.empty(); ++i) {
      Step option;
      const std::string kind = read(i == 0 ? words : split(parts[i], " "), option);
      option.operands.resize(2);
      step.cases.push_back({kind == "send"      ? Case::Kind::Send
                            : kind == "receive" ? Case::Kind::Receive
                            : kind == "outside" ? Case::Kind::Outside
                                                : Case::Kind::Default,
                            option.operands[0], option.operands[1], result_of(option, 0), result_of(option, 1),
                            option.next.at(0)});
    }
  }

  const std::map<std::string, ProcedureId>& procedures_;
  std::map<std::string, Local> locals_;
  std::map<std::string, StepId> labels_;
};

}  // namespace

System assemble(std::string_view text) {
  std::vector<Words> bodies;
  std::map<std::string, ProcedureId> procedures;
  for (const std::string& line : split(std::string(text), ";\n")) {
    if (const Words words = split(line, " "); words[0] == "def") {
      procedures[words[1]] = bodies.size();
      bodies.emplace_back();
    }
    bodies.at(bodies.size() - 1).push_back(line);
  }
  System system{.shared_variables = 2, .files = {"model"}};
  for (const Words& body : bodies) {
    system.procedures.push_back(Assembler(procedures, body).procedure);
  }
  return system;
}

std::string letters(const Result& result) {
  std::string text;
  for (const Outcome& outcome : result.outcomes) {
    text += "YN?"[static_cast<int>(outcome.verdict)];
  }
  return text;
}

}  // namespace chanwatch::checker
