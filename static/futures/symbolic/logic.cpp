#include "static/futures/symbolic/logic.hpp"

#include <algorithm>

namespace chanwatch::futures {
namespace {

constexpr unsigned effort_of_a_question = 400'000;
constexpr unsigned milliseconds_of_a_question = 10'000;  // Non-linear arithmetic does not always count its effort.
constexpr std::size_t cost_of_giving_up = 5'000;         // In questions.

expr magnitude(const expr& value) { return z3::ite(value >= 0, value, -value); }

}  // namespace

Logic::Logic(const Spec& spec) : solver_(context_, z3::solver::simple()), strings_(spec.strings) {
  z3::params settings(context_);
  settings.set("rlimit", effort_of_a_question);
  settings.set("timeout", milliseconds_of_a_question);
  solver_.set(settings);
}

expr Logic::power_of_two(int exponent) {
  return exponent == 64 ? number("18446744073709551616") : context_.int_val(std::uint64_t{1} << exponent);
}

expr Logic::all(const std::vector<expr>& conditions) { return z3::mk_and(vector_of(context_, conditions)); }

expr Logic::string(const std::string& quoted) {
  const std::int64_t id = std::ranges::find(strings_, quoted) - strings_.begin();
  strings_.resize(std::max<std::size_t>(strings_.size(), id + 1), quoted);
  return number(id);
}

expr Logic::fresh(bool is_array, const std::string& doubt) {
  const std::string name = "v" + std::to_string(symbols_++);
  if (!doubt.empty()) {
    doubts_[name] = doubt;
  }
  const z3::sort sort = context_.int_sort();
  return context_.constant(name.c_str(), is_array ? context_.array_sort(sort, sort) : sort);
}

std::string Logic::doubt_in(const std::vector<expr>& terms) const {
  for (const expr& symbol : symbols_in(terms)) {
    if (const auto found = doubts_.find(symbol.decl().name().str()); found != doubts_.end()) {
      return found->second;
    }
  }
  return {};
}

z3::check_result Logic::check(const Path& path, const expr& condition) { return ask(path, condition, nullptr); }

std::optional<z3::model> Logic::model(const Path& path, const expr& condition) {
  std::optional<z3::model> found;
  if (ask(path, condition, &found) == z3::unknown) {
    throw Unsupported{"the solver cannot decide its arithmetic"};
  }
  return found;
}

z3::check_result Logic::ask(const Path& path, const expr& condition, std::optional<z3::model>* model) {
  const expr plain = condition.simplify();
  if (plain.is_false()) {
    return z3::unsat;
  }
  if (questions_left_ == 0) {
    throw Exhausted{};
  }
  solver_.push();
  solver_.add(all(path.facts) && all(path.conditions) && plain);
  const z3::check_result answer = solver_.check();
  if (answer == z3::sat && model != nullptr) {
    model->emplace(solver_.get_model());
  }
  solver_.pop();
  questions_left_ -= std::min(questions_left_, answer == z3::unknown ? cost_of_giving_up : 1);
  return answer;
}

z3::expr_vector vector_of(z3::context& context, const std::vector<expr>& terms) {
  z3::expr_vector all(context);
  for (const expr& term : terms) {
    all.push_back(term);
  }
  return all;
}

// The last term's come first.
std::vector<expr> symbols_in(const std::vector<expr>& terms) {
  std::vector<expr> symbols;
  std::set<unsigned> seen;
  for (std::vector<expr> work = terms; !work.empty();) {
    const expr term = work.back();
    work.pop_back();
    if (!term.is_app() || !seen.insert(term.id()).second) {
      continue;
    }
    if (term.decl().decl_kind() == Z3_OP_UNINTERPRETED) {
      symbols.push_back(term);
    }
    for (unsigned i = 0; i < term.num_args(); ++i) {
      work.push_back(term.arg(i));
    }
  }
  return symbols;
}

expr quotient(const expr& left, const expr& right) {
  const expr size = magnitude(right);
  const expr towards_zero = z3::ite(left >= 0, left / size, -((-left) / size));
  return z3::ite(right >= 0, towards_zero, -towards_zero).simplify();
}

expr remainder(const expr& left, const expr& right) {
  const expr size = magnitude(right);
  return z3::ite(left >= 0, z3::mod(left, size), -z3::mod(-left, size)).simplify();
}

}  // namespace chanwatch::futures
