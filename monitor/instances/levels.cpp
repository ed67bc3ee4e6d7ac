#include "monitor/instances/levels.hpp"

#include <algorithm>

namespace chanwatch::instances {
namespace {

using Role = CodeMap::Role;

void add_pointers(ObjectGraph::Pointers& to, const ObjectGraph::Pointers& more) {
  ObjectGraph::Pointers both;
  std::ranges::set_union(to, more, std::back_inserter(both));
  to = std::move(both);
}

SourceLevel level_of(const CodeMap& code, const SourceFrame& frame) {
  const std::span<const std::uint32_t> functions = code.functions(frame);
  return {.functions = {functions.begin(), functions.end()}, .line = frame.line};
}

bool has_ended(const CodeMap& code, const Stack& stack) {
  return std::ranges::count(code.frames_of(stack), "runtime.exit", &SourceFrame::function) > 0;
}

bool is_main_main(const CodeMap& code, const SourceLevel& level) {
  return std::ranges::any_of(
      level.functions, [&](slice::FunctionId id) { return code.subject().model->functions[id].name == "main.main"; });
}

}  // namespace

Levels read_levels(const CodeMap& code, const Snapshot& snapshot, const Goroutine& goroutine,
                   const ObjectGraph::Holding* given) {
  const Stack& stack = snapshot.stacks[goroutine.stack];
  const ObjectGraph::Holding nothing{
      .frames = std::vector<ObjectGraph::Pointers>(given == nullptr ? stack.frames.size() : 0)};
  const ObjectGraph::Holding& holding = given == nullptr ? nothing : *given;
  Levels found{.is_known = stack.complete};
  const std::vector<SourceFrame> creator =
      goroutine.created_at == 0 ? std::vector<SourceFrame>() : code.frames_of(goroutine.created_at);
  SourceLevel start = creator.empty() ? SourceLevel{} : level_of(code, creator.front());
  start.is_calling = true;
  // The frames since the last level. They hold what it has passed on, unless they only lead to the next.
  ObjectGraph::Pointers passed;
  Pc last;
  const auto outer = [&]() -> SourceLevel& { return found.levels.empty() ? start : found.levels.back(); };
  for (std::size_t index = stack.frames.size(); index-- > 0 && found.is_known;) {
    const StackFrame frame = stack.frames[index];
    const std::vector<SourceFrame> sources = code.frames_of(stack.fresh ? StackFrame{frame.pc, true} : frame);
    const std::size_t first_level = found.levels.size();
    found.is_known = !sources.empty();
    for (auto source = sources.rbegin(); source != sources.rend(); ++source) {
      const Role role = stack.fresh ? Role::Wrapper : code.role(*source);
      found.is_known = found.is_known && role != Role::Unknown && role != Role::Initializer;
      if (role == Role::Modelled) {
        if (!outer().is_calling) {
          add_pointers(outer().held, passed);
          outer().ranged = passed;
        }
        passed.clear();
        SourceLevel level = level_of(code, *source);
        level.pc = frame.pc;
        level.is_inlined = source != sources.rbegin();
        level.is_loose = frame.interrupted;
        level.is_calling = true;
        level.held = holding.frames[index];
        found.levels.push_back(std::move(level));
        continue;
      }
      add_pointers(passed, holding.frames[index]);
      // The compiler orders only calls and channel operations. Around anything else, a line number says little.
      const bool follows_source = outer().is_calling && role == Role::Helper;
      for (SourceLevel& level : found.levels) {
        level.is_loose = level.is_loose || (follows_source && level.pc == outer().pc);
      }
      // A wrapper may have its callee inlined, and be in the middle of it.
      if (follows_source && last != outer().pc) {
        outer().is_loose = true;
        outer().wrapper = last;
      } else if (role == Role::Wrapper && frame.interrupted && found.levels.size() == first_level) {
        outer().is_loose = true;
        outer().wrapper = frame.pc;
      }
      if (role != Role::Wrapper && std::exchange(outer().is_calling, false)) {
        outer().is_in_runtime = source->function.starts_with("runtime.");
      }
      last = frame.pc;
    }
    last = frame.pc;
  }
  outer().is_loose = outer().is_loose || outer().is_calling;
  outer().is_calling = false;
  add_pointers(passed, holding.others);
  add_pointers(outer().held, passed);
  outer().ranged = passed;
  if (goroutine.created_at == 0) {
    // Until main.main, the variables that are never nil are not set.
    found.is_known = found.is_known && (found.levels.empty() ? !stack.fresh && has_ended(code, stack)
                                                             : is_main_main(code, found.levels.front()));
  } else if (!start.is_calling || start.is_loose) {
    found.start = std::move(start);
  }
  return found;
}

Position position_of(const Model& model, slice::Step step) {
  const auto owner = std::ranges::upper_bound(model.slice.functions, step, {}, &slice::Function::end);
  const ModelFunction& function = model.functions[owner - model.slice.functions.begin()];
  return {function.file == no_id ? "" : model.files[function.file], model.slice.instructions[step].line, function.name};
}

std::vector<slice::Step> statement_at(const slice::Slice& code, slice::FunctionId id, std::uint32_t line) {
  const slice::Function& function = code.functions[id];
  std::pair lines{line, line};
  for (auto spans = code.run(function.spans); !spans.empty(); spans = spans.subspan(2)) {
    lines = spans[0] <= line && line <= spans[1] ? std::pair(spans[0], spans[1]) : lines;
  }
  std::vector<slice::Step> steps;
  for (slice::Step step = function.first; step < function.end; ++step) {
    if (code.instructions[step].line >= lines.first && code.instructions[step].line <= lines.second) {
      steps.push_back(step);
    }
  }
  return steps;
}

}  // namespace chanwatch::instances
