#include "static/ltl/program/compiling/initialisation.hpp"

#include <algorithm>

namespace chanwatch::data {
namespace {

using PackageId = std::int32_t;

bool is_standard(const ir::Program& program, PackageId package) {
  return program.packages[package].origin == ir::Origin::Standard;
}

// What it imports, directly or not, as far as the source is read.
std::set<PackageId> imports_of(const ir::Program& program, effects::Effects& effects, PackageId package) {
  std::set<PackageId> imports;
  for (const ir::FunctionId id : effects.summary_of(program.packages[package].init).functions) {
    if (const ir::Function& function = program.functions[id];
        initialises(program, function) && function.package != package) {
      imports.insert(function.package);
    }
  }
  return imports;
}

bool uses_other_packages(const ir::Program& program, effects::Effects& effects, PackageId package) {
  const ir::Function& initializer = program.functions[program.packages[package].init];
  const auto is_foreign = [&](std::int32_t global) {
    return program.globals[global].package != package && !is_standard(program, program.globals[global].package);
  };
  return std::ranges::any_of(initializer.values, [&](const ir::Value& value) {
    return (value.op == ir::Op::Global && is_foreign(as<ir::GlobalAddress>(value).global)) ||
           std::ranges::any_of(effects.calls().callees(initializer, value), [&](ir::FunctionId callee) {
             return !initialises(program, program.functions[callee]) &&
                    (effects.summary_of(callee).starts_goroutines ||
                     std::ranges::any_of(effects.summary_of(callee).globals, is_foreign));
           });
  });
}

// The language sorts packages by path, and the linker by a symbol that begins with the path.
bool sorts_before(const ir::Package& one, const ir::Package& other) {
  return one.path < other.path && one.path + ".." < other.path + "..";
}

}  // namespace

bool initialises(const ir::Program& program, const ir::Function& function) {
  return function.package != ir::none && &program.functions[program.packages[function.package].init] == &function;
}

// Go takes the first package whose imports are done. The linker leaves out those with nothing to do, which the source
// does not tell, so an order counts only if it does not depend on them.
Initializers dependent_initializers(const ir::Program& program, effects::Effects& effects) {
  std::map<PackageId, std::set<PackageId>> imports;
  for (PackageId package = 0; package < std::ssize(program.packages); ++package) {
    if (!is_standard(program, package) && package != program.functions[program.main].package &&
        uses_other_packages(program, effects, package)) {
      imports[package] = imports_of(program, effects, package);
    }
  }
  const auto comes_before = [&](PackageId one, PackageId other) {
    const auto cannot_delay = [&](PackageId needed) {
      return imports[other].contains(needed) ||
             (!is_standard(program, needed) && sorts_before(program.packages[needed], program.packages[other]));
    };
    return cannot_delay(one) && std::ranges::all_of(imports[one], cannot_delay);
  };
  Initializers found;
  std::multimap<std::size_t, ir::FunctionId> by_rank;
  for (const auto& one : imports) {
    std::size_t earlier = 0;
    for (const auto& other : imports) {
      const bool follows = comes_before(other.first, one.first);
      earlier += follows ? 1 : 0;
      found.is_ordered &= one.first == other.first || follows || comes_before(one.first, other.first);
    }
    by_rank.emplace(earlier, program.packages[one.first].init);
  }
  for (const auto& [rank, function] : by_rank) {
    found.functions.push_back(function);
  }
  return found;
}

std::optional<std::int32_t> hidden_dependency(const ir::Program& program, effects::Effects& effects,
                                              const ir::Function& initializer, ir::ValueId call) {
  for (const ir::FunctionId callee : effects.calls().callees(initializer, initializer.values[call])) {
    if (initialises(program, program.functions[callee])) {
      continue;
    }
    const std::set<std::int32_t>& used = effects.summary_of(callee).globals;
    for (ir::ValueId id = call; !used.empty() && id < initializer.blocks.back().end; ++id) {
      const ir::ValueId root = effects::root_stored_to(program, initializer, initializer.values[id]);
      const auto target = root == ir::none ? std::nullopt : as_if<ir::GlobalAddress>(initializer.values[root]);
      if (target && used.contains(target->global)) {
        return target->global;
      }
    }
  }
  return std::nullopt;
}

}  // namespace chanwatch::data
