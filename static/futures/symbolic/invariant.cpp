#include "static/futures/symbolic/invariant.hpp"

#include <algorithm>
#include <boost/multiprecision/cpp_int.hpp>
#include <numeric>

namespace chanwatch::futures {
namespace {

using Integer = boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>, boost::multiprecision::et_off>;
using Point = std::vector<Integer>;

constexpr std::size_t most_ordered = 30;  // Pairs of more numbers than this would swamp the solver.

// Arrays count as 0. The last coordinate is 1, for the equalities' constant terms.
Point point_of(const std::vector<expr>& terms, const z3::model& model) {
  Point point;
  for (const expr& term : terms) {
    std::string digits = "0";
    if (!term.is_array() && !model.eval(term, true).is_numeral(digits)) {
      throw Unsupported{"the solver cannot decide its arithmetic"};
    }
    point.emplace_back(digits);
  }
  point.emplace_back(1);
  return point;
}

}  // namespace

struct Invariant::Hull {
  std::vector<Point> rows;    // The product of each with every point is 0.
  std::vector<Point> points;  // That span it.

  // False if the point is in it already.
  bool add(const Point& point) {
    std::vector<Integer> misses;
    std::optional<std::size_t> pivot;
    for (const Point& row : rows) {
      misses.push_back(std::inner_product(row.begin(), row.end(), point.begin(), Integer(0)));
      if (misses.back() != 0 && (!pivot || abs(misses.back()) < abs(misses[*pivot]))) {
        pivot = misses.size() - 1;
      }
    }
    if (!pivot) {
      return false;
    }
    for (std::size_t other = 0; other < rows.size(); ++other) {
      if (other == *pivot || misses[other] == 0) {
        continue;
      }
      Integer divisor = 0;
      for (std::size_t i = 0; i < point.size(); ++i) {
        rows[other][i] = rows[other][i] * misses[*pivot] - rows[*pivot][i] * misses[other];
        divisor = gcd(divisor, rows[other][i]);
      }
      for (Integer& coefficient : rows[other]) {
        coefficient /= divisor;
      }
    }
    rows.erase(rows.begin() + static_cast<std::ptrdiff_t>(*pivot));
    points.push_back(point);
    return true;
  }

  bool is_fixed(std::size_t i) const {
    return std::ranges::all_of(points, [&](const Point& point) { return point[i] == points[0][i]; });
  }
  bool are_equal(std::size_t i, std::size_t j) const {
    return std::ranges::all_of(points, [&](const Point& point) { return point[i] == point[j]; });
  }
};

Invariant::Invariant(Logic& logic, std::vector<bool> is_number, std::vector<std::int64_t> constants)
    : logic_(logic), is_number_(std::move(is_number)), constants_(std::move(constants)) {}

Invariant::~Invariant() = default;

expr Invariant::of(expr formula, const std::vector<expr>& terms) const {
  return formula.substitute(vector_of(formula.ctx(), variables_), vector_of(formula.ctx(), terms));
}

expr Invariant::formula() const {
  std::vector<expr> all = guesses_;
  for (const Point& row : hull_->rows) {
    expr sum = logic_.number(row.back().str());
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      if (row[i] != 0) {
        set(sum, sum + logic_.number(row[i].str()) * variables_[i]);
      }
    }
    all.push_back(sum == 0);
  }
  return logic_.all(all);
}

void Invariant::guess_orders() {
  const bool pairs = static_cast<std::size_t>(std::ranges::count(is_number_, true)) <= most_ordered;
  for (std::size_t i = 0; i < variables_.size(); ++i) {
    const expr& left = variables_[i];
    for (std::size_t j = 0; j < variables_.size(); ++j) {
      const expr& right = variables_[j];
      if (i < j && left.is_array() && right.is_array()) {
        guesses_.push_back(left == right);
      } else if (i != j && is_number_[i] && is_number_[j] && pairs) {
        guesses_.insert(guesses_.end(), {left < right, left <= right});
      }
    }
    for (std::size_t k = 0; k < constants_.size() && is_number_[i]; ++k) {
      const expr bound = logic_.number(constants_[k]);
      guesses_.insert(guesses_.end(), {left<bound, left <= bound, left >= bound, left> bound});
    }
    if (!left.is_array()) {
      guesses_.push_back(left != 0);
    }
  }
}

// What is known on the first way here may well stay true, if it can be said in terms of the variables.
void Invariant::guess_from(const Path& path, const std::vector<expr>& terms) {
  std::vector<expr> known = path.conditions;
  std::map<unsigned, std::size_t> holders;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (terms[i].is_const() && terms[i].decl().decl_kind() == Z3_OP_UNINTERPRETED) {
      holders.emplace(terms[i].id(), i);
    }
  }
  const auto restate = [&](expr term) -> std::optional<expr> {
    const std::vector<expr> symbols = symbols_in({term});
    std::vector<expr> variables;
    for (const expr& symbol : symbols) {
      if (!holders.contains(symbol.id())) {
        return std::nullopt;
      }
      variables.push_back(variables_[holders[symbol.id()]]);
    }
    return term.substitute(vector_of(term.ctx(), symbols), vector_of(term.ctx(), variables));
  };
  for (std::size_t i = 0; i < terms.size(); ++i) {
    if (const std::optional<expr> value = restate(terms[i]); value && !terms[i].is_numeral()) {
      guesses_.push_back(variables_[i] == *value);
    }
  }
  while (!known.empty()) {
    const expr condition = known.back();
    known.pop_back();
    if (condition.is_and()) {
      for (unsigned i = 0; i < condition.num_args(); ++i) {
        known.push_back(condition.arg(i));
      }
    } else if (const std::optional<expr> restated = restate(condition)) {
      guesses_.push_back(*restated);
    }
  }
}

void Invariant::begin(const Path& path, const std::vector<expr>& terms, const z3::model& model) {
  hull_ = std::make_unique<Hull>();
  hull_->points = {point_of(terms, model)};
  for (std::size_t i = 0; i < terms.size(); ++i) {
    variables_.push_back(logic_.fresh(terms[i].is_array()));
    if (!terms[i].is_array()) {
      Point& row = hull_->rows.emplace_back(terms.size() + 1);
      row[i] = 1;
      row.back() = -hull_->points[0][i];
    }
  }
  guess_orders();
  guess_from(path, terms);
  std::set<unsigned> seen;
  std::vector<expr> distinct;
  std::ranges::copy_if(guesses_, std::back_inserter(distinct),
                       [&](const expr& guess) { return seen.insert(guess.id()).second; });
  guesses_.swap(distinct);
}

bool Invariant::weaken(const std::vector<expr>& terms, const z3::model& model) {
  const bool widened = hull_->add(point_of(terms, model));
  z3::context& context = model.ctx();
  const z3::expr_vector variables = vector_of(context, variables_);
  const z3::expr_vector values = vector_of(context, terms);
  std::vector<expr> kept;
  std::vector<expr> not_refuted;
  for (expr& guess : guesses_) {
    const expr value = model.eval(guess.substitute(variables, values), true);
    if (value.is_true()) {
      kept.push_back(guess);
    }
    if (!value.is_false()) {
      not_refuted.push_back(guess);
    }
  }
  // A model cannot always compare arrays, so those guesses go only if nothing else does.
  const std::size_t before = guesses_.size();
  guesses_.swap(widened || not_refuted.size() < before ? not_refuted : kept);
  return widened || guesses_.size() < before;
}

bool Invariant::admit(const Path& path, const std::vector<expr>& terms) {
  for (bool changed = false;; changed = true) {
    const std::optional<z3::model> model = logic_.model(path, hull_ ? !of(formula(), terms) : logic_.always(true));
    if (!model) {
      return changed;
    }
    if (!hull_) {
      begin(path, terms, *model);
      weaken(terms, *model);
    } else if (!weaken(terms, *model)) {
      throw Unsupported{"the solver cannot decide its arithmetic"};
    }
  }
}

// Equal variables become one symbol, so that the code and the future compute the same terms from them.
std::pair<std::vector<expr>, expr> Invariant::instance() const {
  std::vector<expr> terms;
  for (std::size_t i = 0; i < variables_.size(); ++i) {
    const bool is_array = variables_[i].is_array();
    const auto is_same = [&](std::size_t j) {
      if (is_array != variables_[j].is_array() || !is_array) {
        return is_array == variables_[j].is_array() && hull_->are_equal(i, j);
      }
      const expr equality = variables_[j] == variables_[i];
      return std::ranges::any_of(guesses_, [&](const expr& guess) { return z3::eq(guess, equality); });
    };
    std::size_t first = 0;
    while (first < i && !is_same(first)) {
      ++first;
    }
    terms.push_back(first < i                         ? terms[first]
                    : !is_array && hull_->is_fixed(i) ? logic_.number(hull_->points[0][i].str())
                                                      : logic_.fresh(is_array));
  }
  return {terms, of(formula(), terms).simplify()};
}

}  // namespace chanwatch::futures
