// What is said when the code and its future part.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "static/futures/executor.hpp"

namespace chanwatch::futures {
namespace {

constexpr int small_number = 9;
constexpr std::size_t questions_after_a_doubt = 200;  // Longer runs mostly meet it again, and are slow.

std::string without_verb(const std::string& phrase) { return phrase.substr(std::min(phrase.find(' '), phrase.size())); }

}  // namespace

// Without the frames of code that the user did not write.
std::vector<Position> Executor::stack_of(const Path& path) const {
  std::vector<Position> stack;
  for (auto frame = path.frames.rbegin(); frame != path.frames.rend(); ++frame) {
    const ir::Function& function = program_.functions[frame->function];
    if (function.file != ir::none && function.kind != ir::FunctionKind::Wrapper &&
        program_.origin_of(function) != ir::Origin::Standard) {
      stack.push_back({program_.files[function.file], frame->line, function.name});
    }
  }
  return stack;
}

// No future panics, so a panic is a departure unless one of the future's assertions fails first.
void Executor::require(Path& path, const expr& safe, const std::string& otherwise) {
  if (logic_.must(path, safe)) {
    return;
  }
  Path unsafe = path;
  unsafe.conditions.push_back(!safe);
  match(std::move(unsafe), {.phrase = {otherwise}});
  if (!logic_.may(path, safe)) {
    throw PathEnded{};
  }
  path.facts.push_back(safe);
}

// A proof ends at the first. A search goes on, in case another path shows a departure.
void Executor::doubt(const Position& position, const std::string& reason) {
  if (result_.reason.empty()) {
    result_.position = position;
    result_.reason = reason;
    logic_.allow(questions_after_a_doubt);
  }
  if (cuts_) {
    throw Concluded{};
  }
}

// Small numbers read best.
std::optional<z3::model> Executor::smallest_model(const Path& path) {
  std::vector<expr> small;
  for (const expr& symbol : symbols_in(path.facts)) {
    if (!symbol.is_array()) {
      small.push_back(symbol >= 0 && symbol <= small_number);
    }
  }
  const expr wish = logic_.all(small);
  return logic_.model(path, logic_.check(path, wish) == z3::sat ? wish : logic_.always(true));
}

std::string Executor::spell(const Phrase& phrase, const z3::model* model) {
  std::vector<std::string> numbers;
  for (std::size_t i = 0; i < phrase.leaves.size() && model != nullptr; ++i) {
    model->eval(phrase.terms[i], true).is_numeral(numbers.emplace_back());
  }
  return phrase.before + (numbers.empty() ? "" : text_of(phrase.leaves, numbers, logic_.strings())) + phrase.after;
}

void Executor::depart(const Miss& miss, const Deed& deed) {
  const Path& path = miss.path;
  const auto sentence = [&](const z3::model* model) {
    return fmt::format("{} where its future would {}", spell(miss.did, model), spell(miss.expected, model));
  };
  if (cuts_) {
    return doubt(position_, fmt::format("no invariant was found to rule out that it {} (line {} of the futures)",
                                        sentence(nullptr), miss.line));
  }
  if (const std::string cause = logic_.doubt_in(path.conditions); !cause.empty()) {
    return doubt(position_, fmt::format("what it does here depends on {}, and that is not followed", cause));
  }
  if (path.has_guessed) {
    return doubt(position_, "a choice of its future cannot be told from the action that comes straight after it");
  }
  const std::optional<z3::model> model = smallest_model(path);
  if (!model) {
    return;
  }
  Departure departure{.stack = stack_of(path), .operation = operation_of(deed), .future_line = miss.line};
  const Future& future = spec_.futures[tie_.future];
  departure.message = fmt::format("{} {}", tie_.position.function, sentence(&*model));
  if (without_verb(spell(miss.did, &*model)) == without_verb(spell(miss.expected, &*model)) &&
      deed.op == follower_.node_of(path).op) {
    departure.message += ", but a channel, a WaitGroup or a slice differs";
  }
  const Node& node = follower_.node_of(path);
  if (deed.op != Op::Assert &&
      (deed.op != node.op || (deed.op == Op::Select && deed.offers.size() == 1 && node.cases.size() == 1 &&
                              deed.offers[0].kind != node.cases[0].kind))) {
    departure.turn = path.turn;
  }
  std::vector<std::string> values;
  for (std::size_t i = 0; i < arguments_.size(); ++i) {
    Leaf leaf = future.slots[i];
    const std::string name = std::exchange(leaf.name, {});
    if (const std::string value = spell({"", {leaf}, {arguments_[i]}}, &*model); !value.empty()) {
      values.push_back(fmt::format("{} ={}", name, value));
    }
  }
  departure.assuming = fmt::format("{}", fmt::join(values, ", "));
  for (const Path::Step& step : path.steps) {
    departure.trace.push_back({1, step.position, spell(step.action, &*model), step.operation});
  }
  departure.trace.push_back({1, departure.stack[0], spell(miss.did, &*model), "fault"});
  result_.verdict = checker::Verdict::Fails;
  result_.departure = std::move(departure);
  throw Concluded{};
}

}  // namespace chanwatch::futures
