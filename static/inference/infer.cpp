#include "static/inference/infer.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <array>

#include "base/error.hpp"
#include "static/go/library.hpp"
#include "static/inference/eraser.hpp"
#include "static/slicing/slicer.hpp"

namespace chanwatch {
namespace {

std::vector<std::string> shapes_of(const ir::Program& program, const ir::Function& function) {
  std::vector<std::string> shapes;
  for (const ir::TypeId argument : function.parent == ir::none ? function.type_arguments : std::vector<ir::TypeId>()) {
    const ir::Type& type = program.types[program.types[argument].underlying];
    const std::string name = type.name == "byte" ? "uint8" : type.name == "rune" ? "int32" : type.name;
    shapes.push_back(type.kind == ir::TypeKind::Basic ? name : type.kind == ir::TypeKind::Pointer ? "*" : "");
  }
  return shapes;
}

void describe_functions(const alias::Analysis& analysis, Model& model) {
  const ir::Program& program = analysis.program();
  std::vector<bool> reached(program.functions.size());
  for (const alias::Instance& instance : analysis.instances()) {
    if (instance.reached && instance.function != ir::none) {
      reached[instance.function] = true;
    }
  }
  for (ir::FunctionId id = 0; id < std::ssize(program.functions); ++id) {
    const ir::Function& function = program.functions[id];
    const bool inside_sync = !reached[id] && function.package != ir::none &&
                             stdlib::synchronises(stdlib::package_of(program.packages[function.package]));
    const bool built_in = analysis.is_built_in(id) || inside_sync;
    // A function with no file matches no frame. If one that the analysis never reached runs, it counts as unknown.
    const bool placed = (reached[id] || built_in) && function.kind != ir::FunctionKind::Wrapper &&
                        function.kind != ir::FunctionKind::Initializer;
    model.functions.push_back({.name = function.name,
                               .file = placed ? static_cast<std::uint32_t>(function.file) : no_id,
                               .line = function.line,
                               .origin = static_cast<CodeOrigin>(program.origin_of(function)),
                               .built_in = built_in,
                               .shapes = shapes_of(program, function)});
  }
  constexpr std::array<const char*, alias::Analysis::root_count> roots{
      "(initializers)", "(main)", "(timers)", "(background)", "(foreign)", "(reflection)", "(casts)"};
  for (const char* root : roots) {
    model.functions.push_back({.name = root});
  }
}

}  // namespace

Model infer_model(const ir::Program& program, const Progress& progress) {
  progress(fmt::format("finding channel aliases in {} functions", program.functions.size()));
  alias::Analysis analysis(program);
  spdlog::debug("alias analysis: {} instances, {} nodes", analysis.instances().size(), analysis.graph().node_count());

  progress("inferring behavioural types");
  Model model{.program = program.name, .go_version = program.go_version, .files = program.files};
  model.unbounded = analysis.unbounded();
  for (const ir::Package& package : program.packages) {
    if (package.opaque) {
      model.built_in_packages.push_back(package.path);
    }
  }
  describe_functions(analysis, model);
  inference::CallGraph calls(analysis);
  inference::Tables tables(model, analysis, calls);
  inference::Eraser(model, analysis, calls, tables).erase_program();
  if (program.main != ir::none && model.unbounded.empty()) {
    slicing::slice_program(model, analysis, tables);
    spdlog::debug("slice: {} instructions, {} types, {} cells", model.slice.instructions.size(),
                  model.slice.types.size(), model.slice.cells.size());
  }
  spdlog::debug("model: {} routines, {} points, {} objects", model.routines.size(), model.points.size(),
                model.objects.size());
  if (const std::string defect = find_model_defect(model); !defect.empty()) {
    throw Error("the inferred model is not sound: " + defect, "this is a bug in chanwatch; please report it");
  }
  return model;
}

}  // namespace chanwatch
