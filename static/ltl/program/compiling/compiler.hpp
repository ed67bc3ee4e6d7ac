#pragma once

#include <map>
#include <set>

#include "static/effects/formatting.hpp"
#include "static/ltl/program/compiling/assembler.hpp"
#include "static/ltl/program/variables.hpp"

namespace chanwatch::data {

// Compiles all that a program's main function and initializers can run.
class Compiler {
 public:
  Compiler(const ir::Program& given, const Types& given_types, const Variables& variables);

  // Where the formula finds a variable. For a local that is a global of its own, which each assignment also sets.
  Word watch(const Variable& variable);

  // Without black boxes, each statement of one is a step.
  Code finish(bool black_boxes);

  // The rest is for the compiling of one function.
  std::uint32_t routine_of(ir::FunctionId function);
  std::uint32_t add_routine(Routine made);  // One that the source does not have.
  std::uint32_t routine_as_value(ir::FunctionId function);
  void note_boxed(ir::TypeId type) { boxed_.insert(type); }
  void note_invoked(ir::SelectorId selector) { invoked_.insert(selector); }

  ObjectId object_of_global(std::int32_t global);
  void note_escape(ObjectId global) { code_.kinds[code_.globals[global - 1]].escapes = true; }
  std::uint32_t add_kind(ObjectKind kind);
  ObjectId mirror_of(const ir::Value& alloc) const;  // Zero if it is not watched.
  const Variable* input_at(const ir::Value& alloc_or_global) const;
  bool copies_conds() const { return copies_conds_; }

  const ir::Program& program;
  const Types& types;
  effects::Effects effects{program, true};
  effects::Formatting formatting{program, effects};

 private:
  ObjectId add_global(ir::TypeId type, const std::string& name);
  void find_rare_features();
  void compile_entry();
  void initialise_packages(Assembler& entry);
  void add_methods();

  const Variables& variables_;
  Code code_;
  std::vector<ir::FunctionId> queue_;
  std::set<ir::TypeId> boxed_;
  std::set<ir::SelectorId> invoked_;
  std::map<ir::SelectorId, std::set<std::uint32_t>> methods_;
  std::map<std::int32_t, ObjectId> globals_;
  std::map<const ir::Value*, ObjectId> mirrors_;
  std::map<const ir::Value*, const Variable*> local_inputs_;
  std::map<std::int32_t, const Variable*> global_inputs_;
  bool copies_conds_ = false;
};

}  // namespace chanwatch::data
