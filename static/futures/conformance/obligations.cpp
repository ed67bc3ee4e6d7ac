#include "static/futures/conformance/obligations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace chanwatch::futures {
namespace {

constexpr int small_number = 9;
constexpr std::size_t questions_after_a_doubt = 200;  // Longer runs mostly meet it again, and are slow.

std::string without_verb(const std::string& phrase) { return phrase.substr(std::min(phrase.find(' '), phrase.size())); }

void note_site(std::vector<Position>& sites, const Position& position) {
  if (std::ranges::count(sites, position) == 0) {
    sites.push_back(position);
  }
}

}  // namespace

std::string operation_of(const CodeAction& action) {
  if (action.op == Op::Select && action.offers.size() == 1) {
    return action.offers[0].kind == Case::Kind::Send ? "send" : "receive";
  }
  return action.op == Op::Assert ? "panic" : name_of(action.op);
}

std::vector<Match> Obligations::match(Path path, const CodeAction& action) {
  if (!path.locked.empty() && action.op != Op::Assert) {
    throw Unsupported{"it holds a mutex here, and futures say nothing of mutexes"};
  }
  Matching found = matcher_.find_matches(std::move(path), action);
  for (const Mismatch& mismatch : found.mismatches) {
    depart(mismatch, action);
  }
  for (const Match& each : found.matches) {
    const FutureFrame& frame = each.path.future.back();
    note_site(context_.result.sites[{frame.future, frame.at}], position_);
    for (std::size_t way = 0; way < each.cases.size(); ++way) {
      Position position = position_;
      position.line =
          action.offers.size() > 1 && action.offers[way].line != 0 ? action.offers[way].line : position.line;
      note_site(context_.result.sites[{frame.future, frame.at, each.cases[way]}], position);
    }
  }
  return std::move(found.matches);
}

// No future panics, so a panic is a departure unless one of the future's assertions fails first.
void Obligations::require(Path& path, const expr& safe, const std::string& otherwise) {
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

Datum Obligations::checked(Path& path, const Datum& pointer) {
  if (pointer.kind == Datum::Kind::Scalar) {
    throw Unsupported{"it copies or overwrites a WaitGroup"};
  }
  if (pointer.kind == Datum::Kind::Pointer) {
    require(path, pointer.terms[0] != 0, "panics on a nil pointer");
  }
  return pointer;
}

// A proof ends at the first. A search goes on, in case another path shows a departure.
void Obligations::doubt(const std::string& reason) {
  if (context_.result.reason.empty()) {
    context_.result.position = position_;
    context_.result.reason = reason;
    logic_.allow(questions_after_a_doubt);
  }
  if (is_proof_) {
    throw Concluded{};
  }
}

// Without the frames of code that the user did not write.
std::vector<Position> Obligations::stack_of(const Path& path) const {
  std::vector<Position> stack;
  for (auto frame = path.frames.rbegin(); frame != path.frames.rend(); ++frame) {
    const ir::Function& function = context_.program.functions[frame->function];
    if (function.file != ir::none && function.kind != ir::FunctionKind::Wrapper &&
        context_.program.origin_of(function) != ir::Origin::Standard) {
      stack.push_back({context_.program.files[function.file], frame->line, function.name});
    }
  }
  return stack;
}

// Small numbers read best.
std::optional<z3::model> Obligations::smallest_model(const Path& path) {
  std::vector<expr> small;
  for (const expr& symbol : symbols_in(path.facts)) {
    if (!symbol.is_array()) {
      small.push_back(symbol >= 0 && symbol <= small_number);
    }
  }
  const expr wish = logic_.all(small);
  return logic_.model(path, logic_.check(path, wish) == z3::sat ? wish : logic_.always(true));
}

std::string Obligations::spell(const Phrase& phrase, const z3::model* model) {
  std::vector<std::string> numbers;
  for (std::size_t i = 0; i < phrase.leaves.size() && model != nullptr; ++i) {
    model->eval(phrase.terms[i], true).is_numeral(numbers.emplace_back());
  }
  return phrase.before + (numbers.empty() ? "" : text_of(phrase.leaves, numbers, logic_.strings())) + phrase.after;
}

void Obligations::depart(const Mismatch& mismatch, const CodeAction& action) {
  const Path& path = mismatch.path;
  const auto sentence = [&](const z3::model* model) {
    return fmt::format("{} where its future would {}", spell(mismatch.did, model), spell(mismatch.expected, model));
  };
  if (is_proof_) {
    return doubt(fmt::format("no invariant was found to rule out that it {} (line {} of the futures)",
                             sentence(nullptr), mismatch.line));
  }
  if (const std::string cause = logic_.doubt_in(path.conditions); !cause.empty()) {
    return doubt(fmt::format("what it does here depends on {}, and that is not followed", cause));
  }
  if (path.has_guessed) {
    return doubt("a choice of its future cannot be told from the action that comes straight after it");
  }
  const std::optional<z3::model> model = smallest_model(path);
  if (!model) {
    return;
  }
  Departure departure{.stack = stack_of(path), .operation = operation_of(action), .future_line = mismatch.line};
  const Future& future = context_.spec.futures[context_.tie.future];
  departure.message = fmt::format("{} {}", context_.tie.position.function, sentence(&*model));
  if (without_verb(spell(mismatch.did, &*model)) == without_verb(spell(mismatch.expected, &*model)) &&
      action.op == context_.follower.node_of(path).op) {
    departure.message += ", but a channel, a WaitGroup or a slice differs";
  }
  const Node& node = context_.follower.node_of(path);
  if (action.op != Op::Assert &&
      (action.op != node.op || (action.op == Op::Select && action.offers.size() == 1 && node.cases.size() == 1 &&
                                action.offers[0].kind != node.cases[0].kind))) {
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
    departure.trace.push_back({main_goroutine, step.position, spell(step.action, &*model), step.operation});
  }
  departure.trace.push_back({main_goroutine, departure.stack[0], spell(mismatch.did, &*model), "fault"});
  context_.result.verdict = checker::Verdict::Fails;
  context_.result.departure = std::move(departure);
  throw Concluded{};
}

}  // namespace chanwatch::futures
