#include "static/fragments/owners/coverage.hpp"

#include <algorithm>

namespace chanwatch::fragments {

std::vector<std::vector<ir::FunctionId>> find_programs(const Catalog& catalog) {
  std::vector<std::vector<ir::FunctionId>> programs;
  for (ir::FunctionId id = 0; id < std::ssize(catalog.program().functions); ++id) {
    const ir::Function& function = catalog.function(id);
    if (function.name == "main.main" && catalog.is_checked(id) && catalog.has_body(id)) {
      programs.push_back({catalog.program().packages[function.package].init, id});
    }
  }
  return programs;
}

void Coverage::add_program(const Scope& scope, bool waits_outside) {
  const ir::Program& program = catalog_.program();
  const ir::Function& main = catalog_.function(scope.request().roots.back());
  for (ir::FunctionId id = 0; id < std::ssize(in_program_); ++id) {
    // Beside libraries or other programs, it has only its main package to itself.
    const ir::Function& function = catalog_.function(id);
    const bool own =
        program.main != ir::none ? program.origin_of(function) == ir::Origin::Main : function.package == main.package;
    in_program_[id] = in_program_[id] || (own && !scope.heap().exposure().is_exposed(id));
  }
  waiting_outside_ = waits_outside && waiting_outside_.empty() ? main.name : waiting_outside_;
  note_calls(scope);
}

void Coverage::add_scope(const Scope& scope, bool waits_outside) {
  const ir::FunctionId root = scope.request().roots.back();
  if (waits_outside) {
    const std::string& name = catalog_.function(root).name;
    waiting_outside_ = waiting_outside_.empty() ? name : std::min(name, waiting_outside_);
  }
  roots_.insert(root);
  for (const Instance& instance : scope.instances()) {
    entered_.insert(instance.function);
  }
  note_calls(scope);
}

void Coverage::note_calls(const Scope& scope) {
  for (const Call& call : scope.calls()) {
    for (const Target& target : call.targets) {
      if (target.kind == Target::Kind::Outside && target.function != ir::none && catalog_.is_checked(target.function) &&
          catalog_.function(target.function).kind != ir::FunctionKind::Initializer) {
        left_out_.insert(target.function);
      }
    }
  }
}

std::string Coverage::gap() const {
  if (!waiting_outside_.empty()) {
    return waiting_outside_ + " uses a primitive from outside its fragment";
  }
  if (const std::vector<std::string>& generics = catalog_.program().uninstantiated; !generics.empty()) {
    return "no type arguments were found for " + generics.front();
  }
  // A root was checked for any arguments. Another function was if each of its callers was, and entered it.
  std::set<ir::FunctionId> seen = entered_;
  const auto has_unseen_caller = [&](ir::FunctionId id) {
    const ir::Function& function = catalog_.function(id);
    const bool takes_no_arguments = function.parent != ir::none && function.params == 0;
    return !roots_.contains(id) && (left_out_.contains(id) || catalog_.is_exported(id) || catalog_.is_invoked(id) ||
                                    (catalog_.is_value(id) && !takes_no_arguments) ||
                                    std::ranges::any_of(catalog_.users(id), [&](ir::FunctionId user) {
                                      return !seen.contains(user) && !in_program_[user] &&
                                             (catalog_.function(user).kind != ir::FunctionKind::Wrapper ||
                                              catalog_.is_invoked(user) || !catalog_.users(user).empty());
                                    }));
  };
  for (bool shrunk = true; std::exchange(shrunk, false);) {
    for (const ir::FunctionId id : std::set(seen)) {
      shrunk |= has_unseen_caller(id) && seen.erase(id) > 0;
    }
  }
  for (ir::FunctionId id = 0; id < std::ssize(in_program_); ++id) {
    if (catalog_.is_checked(id) && catalog_.operates(id) && !in_program_[id] && !seen.contains(id) &&
        catalog_.function(id).kind != ir::FunctionKind::Wrapper) {
      return catalog_.function(id).name + " may be called in ways that no fragment covers";
    }
  }
  return {};
}

std::string Coverage::unseen_callee() const {
  return left_out_.empty() ? "" : catalog_.function(*left_out_.begin()).name;
}

}  // namespace chanwatch::fragments
