#include "static/slicing/slicer.hpp"

#include "static/slicing/function_slicer.hpp"

namespace chanwatch::slicing {
namespace {

bool is_flag_or_lock(const ir::Program& program, ir::TypeId type) {
  const ir::Scalar scalar = ir::scalar_of(program, type);
  const stdlib::Type known = stdlib::type_of(program, type);
  return scalar.kind == ir::Scalar::Kind::Bool || (scalar.is_integer() && scalar.bits == 32) ||
         stdlib::is_mutex(known) || known == stdlib::Type::AtomicBool || known == stdlib::Type::AtomicInteger;
}

void add_globals(const Context& context) {
  const ir::Program& program = context.program;
  std::vector<slice::Global>& globals = context.model.slice.globals;
  for (std::int32_t id = 0; id < std::ssize(program.globals); ++id) {
    const ir::Global& global = program.globals[id];
    const ir::Package& package = program.packages[global.package];
    const std::string path = global.package == program.functions[program.main].package ? "main" : package.path;
    const bool guards = package.origin != ir::Origin::Standard && is_flag_or_lock(program, global.type);
    globals.push_back({context.tables.text(path + "." + global.name), TypeTable::id(global.type),
                       (context.places.is_global_aliased(id) ? slice::Global::Aliased : 0U) |
                           (package.opaque ? slice::Global::Foreign : 0U) | (guards ? slice::Global::Guard : 0U)});
  }
  for (const std::int32_t id : program.exposed_globals) {
    globals[id].flags |= slice::Global::Foreign;
  }
}

// A value that reflection knows may also lie in a struct or an array of a type that it has made.
void allow_made_types(const Context& context) {
  std::uint16_t flags = 0;
  for (ir::FunctionId id = 0; id < std::ssize(context.program.functions); ++id) {
    for (const ir::Value& value : context.program.functions[id].values) {
      if (const auto named = ir::as_if<ir::FunctionValue>(value); named && context.sites.is_reached(id)) {
        const stdlib::Function& known = context.analysis.known(named->function);
        flags |= known.has(stdlib::MakesArrays) ? slice::Type::InArray : 0;
        flags |= known.is(stdlib::Operation::MakeStruct) ? slice::Type::Cast : 0;
      }
    }
  }
  std::vector<slice::Type>& types = context.model.slice.types;
  for (const slice::Type& type : types) {
    types[type.shape].flags |= (type.flags & slice::Type::Revealed) != 0 ? flags : 0;
  }
}

slice::Function translate_root(const Context& context, alias::InstanceId root) {
  Emitter emitter(context.model.slice, context.types);
  emitter.call({.flags = slice::Instruction::Spawned}, context.sites.root(root), {slice::unknown});
  emitter.emit({.op = slice::Op::Return});
  slice::Function record{.flags = slice::Function::Unnamed};
  emitter.finish(record);
  return record;
}

}  // namespace

void slice_program(Model& model, alias::Analysis& analysis, inference::Tables& tables) try {
  slice::Slice& code = model.slice;
  code.words = {0};
  Places places(analysis);
  TypeTable types(code, analysis, places, tables);
  Sites sites(model, analysis, tables);
  const Context context{model, analysis, analysis.program(), tables, places, types, sites};
  Habits habits(context);
  for (ir::FunctionId id = 0; id < std::ssize(context.program.functions); ++id) {
    code.functions.push_back(FunctionSlicer(context, habits, id).translate());
  }
  for (alias::InstanceId root = 0; root < alias::Analysis::root_count; ++root) {
    code.functions.push_back(translate_root(context, root));
  }
  code.timers = sites.function_of(alias::Analysis::Timers);
  code.background = sites.function_of(alias::Analysis::Background);
  for (const ir::Function& function : context.program.functions) {
    if (function.link != ir::none) {
      code.functions[function.link].flags |= slice::Function::Unnamed;
    }
  }
  allow_made_types(context);
  add_globals(context);
  habits.add_closings();
  code.signalled = habits.signalled_channels();
  alias::SparseSet unplaced = analysis.find_hidden();
  unplaced.unite(analysis.find_behind(analysis.escapes().reached_from_inside()));
  code.unplaced = tables.objects_among(unplaced);
} catch (const TooWide&) {
  model.slice = {};
}

}  // namespace chanwatch::slicing
