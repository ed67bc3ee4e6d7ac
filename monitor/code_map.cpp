#include "monitor/code_map.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/go_names.hpp"

namespace chanwatch {
namespace {

// Whether a call of this function of the runtime stands where the source has an operation.
bool is_source_operation(std::string_view function) {
  static constexpr std::array operations{"chansend1", "chanrecv1", "chanrecv2", "selectnbsend", "selectnbrecv",
                                         "selectgo",  "block",     "closechan", "newproc",      "deferreturn",
                                         "gopanic",   "cgocall",   "main",      "goexit"};
  constexpr std::string_view runtime = "runtime.";
  if (!function.starts_with(runtime)) {
    return !function.starts_with("internal/runtime/") && !function.starts_with("type:") &&
           function.find('.') != std::string_view::npos;
  }
  function.remove_prefix(runtime.size());
  return (!function.empty() && std::isupper(static_cast<unsigned char>(function[0])) != 0) ||
         std::ranges::find(operations, function) != operations.end();
}

// The compiler makes one body of a generic function for each shape of its arguments, and names it for them, as in
// "main.drain[go.shape.int]". Gives what ModelFunction::shapes would, or nothing unless the name is plainly such.
std::vector<std::string> shapes_in(std::string_view name) {
  constexpr std::string_view marker = "go.shape.";
  std::vector<std::string> shapes;
  const std::size_t open = name.find('[');
  if (open == std::string_view::npos || name.find_first_of("[{(\"", open + 1) != std::string_view::npos) {
    return {};
  }
  for (std::string_view rest = name.substr(open + 1, name.find(']') - open - 1); !rest.empty();) {
    std::string_view shape = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(shape.size() + 1, rest.size()));
    if (!shape.starts_with(marker)) {
      return {};
    }
    shape.remove_prefix(marker.size());
    const bool basic = shape.size() <= std::size("complex128") && shape.find_first_of(". ") == std::string_view::npos;
    shapes.emplace_back(shape.starts_with('*') ? "*" : basic ? shape : "");
  }
  return shapes;
}

}  // namespace

CodeMap::CodeMap(const Subject& subject) : subject_(subject) {
  if (subject.model == nullptr) {
    return;
  }
  const Model& model = *subject.model;
  for (std::uint32_t id = 0; id < model.files.size(); ++id) {
    files_.emplace(model.files[id], id);
  }
  built_in_packages_.insert(model.built_in_packages.begin(), model.built_in_packages.end());
  for (std::uint32_t id = 0; id < model.functions.size(); ++id) {
    if (model.functions[id].file != no_id) {
      functions_by_start_[{model.functions[id].file, model.functions[id].line}].push_back(id);
    }
  }
  routines_by_function_.resize(model.functions.size());
  routines_by_file_.resize(model.files.size());
  for (RoutineId id = 0; id < model.routines.size(); ++id) {
    if (!model.routines[id].frameless) {
      routines_by_function_[model.routines[id].function].push_back(id);
    }
    if (const std::uint32_t file = model.function_of(id).file; file != no_id) {
      routines_by_file_[file].push_back(id);
    }
  }
}

std::vector<SourceFrame> CodeMap::frames_of(StackFrame frame) const {
  return subject_.symbols.frames_at(frame.interrupted ? frame.pc : frame.pc - 1);
}

std::vector<SourceFrame> CodeMap::frames_of(const Stack& stack) const {
  std::vector<SourceFrame> frames;
  for (const StackFrame frame : stack.frames) {
    std::ranges::copy(frames_of(frame), std::back_inserter(frames));
  }
  return frames;
}

std::vector<SourceFrame> CodeMap::frames_of(const Fault& fault) const {
  Stack stack;
  for (const Pc pc : fault.stack()) {
    stack.frames.push_back({pc});
  }
  return frames_of(stack);
}

std::string_view CodeMap::model_name(std::string_view file) const {
  const auto paired = subject_.match.files.find(file);
  return paired == subject_.match.files.end() ? file : paired->second;
}

std::uint32_t CodeMap::model_file(std::string_view file) const {
  const auto known = files_.find(std::string(model_name(file)));
  return known == files_.end() ? no_id : known->second;
}

Position CodeMap::position(const SourceFrame& frame) const {
  // The model's checkout is the one on this machine. cgo's files have no lasting name there.
  const bool may_be_other_code = !subject_.match.differing.empty() && frame.file.starts_with('/');
  const std::string_view file =
      may_be_other_code || model_file(frame.file) == no_id ? frame.file : model_name(frame.file);
  return {std::string(file), frame.line, traceback_name(frame.function)};
}

std::vector<Position> CodeMap::positions(const std::vector<SourceFrame>& frames) const {
  const Position site = position(site_of(frames));
  std::vector<Position> stack;
  for (const SourceFrame& frame : frames) {
    if (!frame.wrapper || position(frame) == site) {
      stack.push_back(position(frame));
    }
  }
  return stack;
}

Position CodeMap::position(PointId point) const {
  const Model& model = *subject_.model;
  const ModelFunction& function = model.function_of(model.points[point].routine);
  return {function.file == no_id ? "" : model.files[function.file], model.points[point].line, function.name};
}

Position CodeMap::position(const Object& object) const {
  const Model& model = *subject_.model;
  return {object.file == no_id ? "" : model.files[object.file], object.line,
          object.function == no_id ? "" : model.functions[object.function].name};
}

bool CodeMap::is_standard(const SourceFrame& frame) const {
  if (!frame.file.starts_with(subject_.standard_prefix)) {
    return false;
  }
  return is_standard_path(frame.file.substr(subject_.standard_prefix.size()));
}

SourceFrame CodeMap::site_of(const std::vector<SourceFrame>& frames) const {
  auto site = std::ranges::find_if(
      frames, [&](const SourceFrame& frame) { return !is_standard(frame) && frame.file != "<autogenerated>"; });
  if (site == frames.end()) {
    site = std::ranges::find_if(frames, [&](const SourceFrame& frame) {
      return !frame.wrapper && !frame.file.starts_with(subject_.standard_prefix + "runtime/");
    });
  }
  return site != frames.end() ? *site : frames.empty() ? SourceFrame{} : frames.front();
}

std::span<const std::uint32_t> CodeMap::functions(const SourceFrame& frame) const {
  const auto known = functions_by_start_.find(std::pair(model_file(frame.file), frame.function_line));
  return known == functions_by_start_.end() ? std::span<const std::uint32_t>() : known->second;
}

bool CodeMap::is_built_in_file(const SourceFrame& frame) const {
  if (frame.file.ends_with(".s") || frame.file.ends_with("_cgo_gotypes.go")) {
    return true;
  }
  if (!is_standard(frame)) {
    return frame.file == "<autogenerated>" && frame.function.starts_with("runtime.");
  }
  const std::string_view relative = frame.file.substr(subject_.standard_prefix.size());
  // A program whose imports do not lead to the runtime has it all the same.
  const bool is_runtime = relative.starts_with("runtime/") || relative.starts_with("internal/runtime/");
  return built_in_packages_.contains(std::string(relative.substr(0, relative.rfind('/')))) ||
         (is_runtime && !built_in_packages_.contains("runtime"));
}

CodeMap::Role CodeMap::role(const SourceFrame& frame) const {
  if (is_built_in_file(frame) || frame.function.starts_with("type:")) {
    return is_source_operation(frame.function) ? Role::BuiltIn : Role::Helper;
  }
  if (frame.wrapper) {
    return Role::Wrapper;
  }
  const std::span<const std::uint32_t> found = functions(frame);
  if (found.empty()) {
    return frame.function.ends_with(".init") || frame.function.find(".map.init.") != std::string_view::npos
               ? Role::Initializer
               : Role::Unknown;
  }
  return std::ranges::all_of(found, [&](std::uint32_t id) { return subject_.model->functions[id].built_in; })
             ? Role::BuiltIn
             : Role::Modelled;
}

bool CodeMap::is_displaced(const SourceFrame& frame) const {
  const std::string name = source_name(frame.function);
  return role(frame) == Role::Unknown &&
         std::ranges::any_of(subject_.model->functions, [&](const ModelFunction& function) {
           return function.name == name && function.file != model_file(frame.file);
         });
}

std::vector<RoutineId> CodeMap::routines(const SourceFrame& frame) const {
  std::vector<RoutineId> found;
  const std::vector<std::string> shapes = shapes_in(frame.function);
  const auto fits = [&](std::uint32_t function) { return subject_.model->functions[function].shapes == shapes; };
  const bool narrowed = !shapes.empty() && std::ranges::any_of(functions(frame), fits);
  for (const std::uint32_t function : functions(frame)) {
    if (!narrowed || fits(function) || subject_.model->functions[function].shapes.size() != shapes.size()) {
      std::ranges::copy(routines_by_function_[function], std::back_inserter(found));
    }
  }
  std::ranges::sort(found);
  return found;
}

bool CodeMap::always_acts(const SourceFrame& frame) const {
  return std::ranges::all_of(functions(frame),
                             [&](std::uint32_t id) { return subject_.model->functions[id].always_acts; });
}

std::vector<PointId> CodeMap::points_on_line(const SourceFrame& frame) const {
  std::vector<PointId> points;
  if (const std::uint32_t file = model_file(frame.file); file != no_id) {
    for (const RoutineId routine : routines_by_file_[file]) {
      if (const Site* site = subject_.model->site_at(routine, frame.line)) {
        std::ranges::copy(subject_.model->list(site->points), std::back_inserter(points));
      }
    }
  }
  return points;
}

}  // namespace chanwatch
