#include "static/ltl/program/model.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "static/ltl/program/compiling/compiler.hpp"

namespace chanwatch::data {

Model::Model(const ir::Program& given, const ModelOptions& options)
    : program(given), types(program), variables(program, types, options.inputs), depth(options.depth) {
  if (program.main == ir::none) {
    throw Error(program.name + " is not one main package, so it has no runs to check",
                "name one program; for a library, write a small main package that uses it");
  }
  Compiler compiler(program, types, variables);
  try {
    atoms = parse_atoms(options.atoms, variables, types, [&](const Variable& each) { return compiler.watch(each); });
    for (const Variable& each : variables.all()) {
      if (options.watch_globals && each.global != ir::none && each.path.starts_with("main.") &&
          std::ranges::count(program.exposed_globals, each.global) == 0 &&
          std::ranges::count(atoms.named, &each, &Atoms::Named::variable) == 0) {
        atoms.named.push_back({&each, compiler.watch(each)});
      }
    }
    code = compiler.finish(options.black_boxes);
  } catch (const Unsupported& lack) {
    throw Error(lack.reason);
  }
}

Position Model::position_of(Site site) const {
  const Routine& routine = code.routines[site.routine];
  const Instruction& instruction = routine.code[site.pc];
  return {instruction.file == ir::none ? "" : program.files[instruction.file], instruction.line, routine.name};
}

}  // namespace chanwatch::data
