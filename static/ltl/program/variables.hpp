#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "static/ltl/program/types.hpp"

namespace chanwatch::data {

// A variable that may start with any value in a range: the one with this name, or those declared on this line.
struct Input {
  std::string name;
  std::string file;
  std::uint32_t line = 0;
  std::string range;  // Such as 0..3. Empty for a bool.
};

// What an atom can name: a package variable, a local or a package's constant.
struct Variable {
  std::string path;  // Such as main.worker.n.
  std::string name;  // The usual way to write it, such as worker.n.
  ir::TypeId type = ir::none;
  std::int32_t file = ir::none;
  std::uint32_t line = 0;
  std::int32_t global = ir::none;
  std::vector<std::pair<ir::FunctionId, ir::ValueId>> allocs;  // Of a local.
  std::optional<std::string> constant;
  std::optional<std::pair<Word, Word>> input;
};

// Those of every package outside the standard library.
class Variables {
 public:
  // Throws Error if an input is no variable, or its range does not suit the variable.
  Variables(const ir::Program& program, const Types& types, const std::vector<Input>& inputs);

  // The name may lack its first parts, and may end in @LINE or @LINE@NTH. Throws Error if it fits several.
  const Variable* find(std::string_view name) const;

  const std::vector<Variable>& all() const { return all_; }

 private:
  void add_members(const ir::Program& program, const ir::Package& package);
  void add_locals(const ir::Program& program);
  std::vector<const Variable*> matches(std::string_view name) const;
  void mark(const ir::Program& program, const Types& types, const Input& input);

  std::vector<Variable> all_;
  std::vector<std::pair<std::string, std::size_t>> by_ending_;  // The paths backwards, sorted.
};

// Reads the //chanwatch:input comments from the source files.
std::vector<Input> marked_inputs(const ir::Program& program);

}  // namespace chanwatch::data
