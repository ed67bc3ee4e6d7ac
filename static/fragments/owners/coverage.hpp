#pragma once

#include "static/fragments/scope/scope.hpp"

namespace chanwatch::fragments {

// Which functions the fragments have seen in every context in which they can run. A property that holds in each
// fragment holds of the program only if that is so of every function that operates on a primitive.
class Coverage {
 public:
  explicit Coverage(const Catalog& catalog) : catalog_(catalog), in_program_(catalog.program().functions.size()) {}

  // The program was searched completely. It answers for all that only it can run, so they need no other fragment.
  void add_program(const Scope& scope, bool waits_outside);
  void add_scope(const Scope& scope, bool waits_outside);

  bool is_in_program(ir::FunctionId function) const { return in_program_[function]; }
  std::string gap() const;            // Why the fragments do not add up to the program. Empty if they do.
  std::string unseen_callee() const;  // A function that some fragment takes on trust to return.

 private:
  void note_calls(const Scope& scope);

  const Catalog& catalog_;
  std::vector<bool> in_program_;
  std::set<ir::FunctionId> roots_;
  std::set<ir::FunctionId> entered_;
  std::set<ir::FunctionId> left_out_;
  std::string waiting_outside_;
};

// Each main package's initializer and main function.
std::vector<std::vector<ir::FunctionId>> find_programs(const Catalog& catalog);

}  // namespace chanwatch::fragments
