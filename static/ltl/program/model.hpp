#pragma once

#include "report/finding.hpp"
#include "static/ltl/program/atoms.hpp"
#include "static/ltl/program/running/store.hpp"

namespace chanwatch::data {

struct ModelOptions {
  std::vector<std::string> atoms;
  std::vector<Input> inputs;
  std::uint32_t depth = 64;  // How many calls of one function a goroutine may have under way.
  bool black_boxes = true;
  bool watch_globals = false;  // The main package's variables are shown, as if atoms named them.
};

// A program, ready to be explored. It refers to the program.
class Model {
 public:
  // Throws Error if the program has no main function, or an atom or an input does not fit it.
  Model(const ir::Program& given, const ModelOptions& options);

  Position position_of(Site site) const;

  const ir::Program& program;
  const Types types;
  const Variables variables;
  const std::uint32_t depth;
  Atoms atoms;
  Code code;
  mutable Store store{code};
};

}  // namespace chanwatch::data
