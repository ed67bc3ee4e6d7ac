#pragma once

#include <optional>

#include "static/futures/symbolic/path.hpp"

namespace chanwatch::futures {

// The solver, and the symbols that it has been given. Its effort is counted, so answers do not depend on the load.
class Logic {
 public:
  explicit Logic(const Spec& spec);

  expr number(std::int64_t value) { return context_.int_val(value); }
  expr number(const std::string& digits) { return context_.int_val(digits.c_str()); }
  expr power_of_two(int exponent);
  expr zeros() { return z3::const_array(context_.int_sort(), number(0)); }
  expr always(bool value) { return context_.bool_val(value); }
  expr flag(const expr& condition) { return z3::ite(condition, number(1), number(0)).simplify(); }
  expr all(const std::vector<expr>& conditions);
  expr string(const std::string& quoted);
  const std::vector<std::string>& strings() const { return strings_; }

  // With a `doubt`, the symbol stands for a value that is not followed, and so it may allow more than the code does.
  expr fresh(bool is_array = false, const std::string& doubt = {});
  std::string doubt_in(const std::vector<expr>& terms) const;

  z3::check_result check(const Path& path, const expr& condition);
  bool may(const Path& path, const expr& condition) { return check(path, condition) != z3::unsat; }
  bool must(const Path& path, const expr& condition) { return !may(path, !condition); }
  std::optional<z3::model> model(const Path& path,
                                 const expr& condition);  // Throws Unsupported if the solver gives up.

  // Past this many more questions, each throws Exhausted.
  void allow(std::size_t questions) { questions_left_ = questions; }
  struct Exhausted {};

 private:
  z3::check_result ask(const Path& path, const expr& condition, std::optional<z3::model>* model);

  z3::context context_;
  z3::solver solver_;
  std::vector<std::string> strings_;
  std::map<std::string, std::string> doubts_;  // By symbol.
  std::size_t symbols_ = 0;
  std::size_t questions_left_ = 0;
};

z3::expr_vector vector_of(z3::context& context, const std::vector<expr>& terms);
std::vector<expr> symbols_in(const std::vector<expr>& terms);

// Go's quotient and remainder, which round towards zero.
expr quotient(const expr& left, const expr& right);
expr remainder(const expr& left, const expr& right);

inline expr is_true(const expr& flag) { return (flag != 0).simplify(); }

}  // namespace chanwatch::futures
