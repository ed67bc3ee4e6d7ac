#include "static/ltl/program/compiling/compiler.hpp"

#include <algorithm>

#include "static/ltl/program/compiling/flow.hpp"
#include "static/ltl/program/compiling/initialisation.hpp"
#include "static/ltl/program/compiling/library.hpp"
#include "static/ltl/program/compiling/lowering.hpp"

namespace chanwatch::data {

Compiler::Compiler(const ir::Program& given, const Types& given_types, const Variables& variables)
    : program(given), types(given_types), variables_(variables) {
  code_.routines.emplace_back();
  code_.routine_of.assign(program.functions.size(), ir::none);
  for (const Variable& variable : variables.all()) {
    if (variable.input && variable.global != ir::none) {
      global_inputs_[variable.global] = &variable;
    }
    // A loop's variable is an input only at first.
    for (std::size_t i = 0; variable.input && i < variable.allocs.size(); ++i) {
      const auto [function, value] = variable.allocs[i];
      if (i == 0 || variable.allocs[i - 1].first != function) {
        local_inputs_[&program.functions[function].values[value]] = &variable;
      }
    }
  }
}

std::uint32_t Compiler::add_kind(ObjectKind kind) {
  kind.cells = types.cells(kind.type);
  code_.kinds.push_back(std::move(kind));
  return code_.kinds.size() - 1;
}

ObjectId Compiler::add_global(ir::TypeId type, const std::string& name) {
  if (!is_global(code_.globals.size() + 1)) {
    throw Unsupported{"there are too many package variables"};
  }
  code_.globals.push_back(add_kind({.type = type, .name = name}));
  return code_.globals.size();
}

ObjectId Compiler::object_of_global(std::int32_t global) {
  if (!globals_.contains(global)) {
    const ir::Global& described = program.globals[global];
    if (const ir::Package& package = program.packages[described.package]; package.origin == ir::Origin::Standard) {
      throw Unsupported{package.path + "." + described.name + " is not modelled"};
    }
    if (std::ranges::count(program.exposed_globals, global) != 0) {
      throw Unsupported{described.name + " may be set by go:embed, go:linkname or assembly, which is not modelled"};
    }
    globals_.emplace(global, add_global(described.type, described.name));
  }
  return globals_[global];
}

Word Compiler::watch(const Variable& variable) {
  const auto value_of = [&](auto alloc) { return &program.functions[alloc.first].values[alloc.second]; };
  ObjectId object =
      variable.allocs.empty() ? object_of_global(variable.global) : mirror_of(*value_of(variable.allocs[0]));
  object = object != 0 ? object : add_global(variable.type, variable.name);
  for (const auto& alloc : variable.allocs) {
    mirrors_[value_of(alloc)] = object;
  }
  code_.kinds[code_.globals[object - 1]].is_watched = true;
  return pointer_to(object);
}

ObjectId Compiler::mirror_of(const ir::Value& alloc) const {
  const auto found = mirrors_.find(&alloc);
  return found == mirrors_.end() ? 0 : found->second;
}

const Variable* Compiler::input_at(const ir::Value& value) const {
  const auto among = [](const auto& inputs, auto key) { return inputs.contains(key) ? inputs.at(key) : nullptr; };
  return value.op == ir::Op::Global ? among(global_inputs_, as<ir::GlobalAddress>(value).global)
                                    : among(local_inputs_, &value);
}

// Finds what few programs do, so that the others need not pay for it.
void Compiler::find_rare_features() {
  for (const ir::Function& function : program.functions) {
    if (program.origin_of(function) == ir::Origin::Standard && function.type_arguments.empty()) {
      continue;
    }
    for (const ir::Value& value : function.values) {
      if (value.op == ir::Op::FieldAddr || value.op == ir::Op::IndexAddr) {
        code_.has_empty_parts |= types.bytes(types[value.type].elem) == 0;
      } else if (value.op == ir::Op::Load) {
        copies_conds_ |= ir::holds(program, value.type,
                                   [&](ir::TypeId part) { return types.in_library(part) == stdlib::Type::Cond; });
      }
    }
  }
}

std::uint32_t Compiler::routine_of(ir::FunctionId function) {
  if (code_.routine_of[function] == ir::none) {
    code_.routine_of[function] = add_routine({});
    queue_.push_back(function);
  }
  return code_.routine_of[function];
}

std::uint32_t Compiler::add_routine(Routine made) {
  code_.routines.push_back(std::move(made));
  return code_.routines.size() - 1;
}

std::uint32_t Compiler::routine_as_value(ir::FunctionId function) {
  const std::uint32_t routine = routine_of(function);
  code_.routines[routine].is_value = true;
  return routine;
}

// An initializer runs those of its imports first, and does nothing the second time.
void Compiler::initialise_packages(Assembler& entry) {
  const auto [functions, is_ordered] = dependent_initializers(program, effects);
  for (std::size_t round = 0; round < (is_ordered ? 1 : functions.size()); ++round) {
    for (const ir::FunctionId function : functions) {
      const std::uint32_t later =
          entry.skip_unless(is_ordered ? entry.constant(1) : entry.either_way("initialises a package now, as Go may"));
      entry.emit({.op = Op::Call, .target = routine_of(function)});
      entry.set_target(later);
    }
  }
  entry.emit({.op = Op::Call, .target = routine_of(program.packages[program.functions[program.main].package].init)});
}

void Compiler::compile_entry() {
  const ir::Function& main = program.functions[program.main];
  Routine& routine = code_.routines[0];
  routine.name = main.name;
  routine.line = main.line;
  Assembler entry(routine, main.file, main.line);
  for (const Variable& variable : variables_.all()) {
    if (variable.input && variable.global != ir::none) {
      const ObjectId global = object_of_global(variable.global);
      const Range value = entry.choose(*variable.input, variable.type);
      entry
          .access({Op::Store, {}, {entry.constant(pointer_to(global), Cell::Pointer), value}},
                  types.cells(variable.type))
          .global = global;
    }
  }
  initialise_packages(entry);
  entry.emit({Op::Begin});
  entry.emit({.op = Op::Call, .target = routine_of(program.main)});
  for (const ir::Value& value : main.values) {
    entry.line = value.op == ir::Op::RunDefers ? std::max(entry.line, value.line) : entry.line;
  }
  entry.emit({.op = Op::Exit, .text = "returns from main"});
}

void Compiler::add_methods() {
  for (const ir::TypeId type : boxed_) {
    for (const auto& [selector, function] : program.types[type].methods) {
      if (invoked_.contains(selector)) {
        methods_[selector].insert(routine_of(function));
      }
    }
  }
}

Code Compiler::finish(bool black_boxes) {
  find_rare_features();
  compile_entry();
  for (std::size_t next = 0; next < queue_.size(); ++next) {
    lower(*this, queue_[next], code_.routines[code_.routine_of[queue_[next]]]);
    if (next + 1 == queue_.size()) {
      add_methods();
    }
  }
  std::ranges::copy_if(boxed_, std::inserter(code_.unprintable, code_.unprintable.end()),
                       [&](ir::TypeId type) { return !formatting.is_harmless_as_panic(type); });
  analyse_flow(code_, methods_, black_boxes);
  return std::move(code_);
}

}  // namespace chanwatch::data
