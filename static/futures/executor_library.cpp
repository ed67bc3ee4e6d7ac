// Calls of the standard library.
#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "static/futures/executor.hpp"
#include "static/ltl/program/names.hpp"

namespace chanwatch::futures {
namespace {

using Kind = Datum::Kind;

constexpr std::size_t most_inputs = 4;

}  // namespace

// Such as atomic.AddInt64. What the number holds afterwards is not followed.
Datum Executor::use_atomic(Path& path, const std::string& name, ir::TypeId type, const Datum& place) {
  const std::string doubt = "what atomic." + name + " gives";
  if (!name.starts_with("Load")) {
    memory_.store(path, place, vague(path, place.type, doubt));
  }
  return type == ir::none ? Datum{} : vague(path, type, doubt);
}

void Executor::require_no_callback(const Path& path, const ir::Value& call, const ir::Function& callee,
                                   const std::vector<Datum>& arguments) {
  const ir::Function& caller = function_of(path);
  const auto is_harmless = [&](const Datum& each) { return memory_.is_harmless(path, each); };
  // The values tell more of a slice that is passed on, and the types of one that may hold itself.
  const bool prints = data::formats(callee);
  const bool prints_safely =
      prints && (surroundings_.formatting().is_harmless(caller, call) ||
                 (!data::Formatting::lists_arguments(caller, call) && is_harmless(arguments.back())));
  if (prints != prints_safely || !std::all_of(arguments.begin(), arguments.end() - (prints ? 1 : 0), is_harmless)) {
    throw Obstacle{fmt::format("it gives {} a pointer, a function or a value with methods", callee.name)};
  }
  if (callee.name.starts_with("fmt.Fprint") &&
      (arguments[0].kind != Kind::Boxed || memory_.types[arguments[0].type].kind != ir::TypeKind::Pointer ||
       !data::is_among(memory_.types[memory_.types[arguments[0].type].elem].name,
                       {"os.File", "strings.Builder", "bytes.Buffer"}))) {
    throw Obstacle{fmt::format("it gives {} a writer that may block", callee.name)};
  }
  for (const Hook& hook : surroundings_.hooks) {
    if (callee.name.starts_with(hook.package)) {
      throw Obstacle{fmt::format("it calls {}, which {}", callee.name, hook.reason)};
    }
  }
}

bool Executor::runs_once(const Path& path) {
  const Frame& frame = path.frames.back();
  const auto starts_it = [&](const Node& node) {
    return (node.op == Op::Go || node.op == Op::GroupGo || node.op == Op::Call) && node.target == tie_.future;
  };
  return path.frames.size() == 1 &&
         nests_.try_emplace(frame.function, function_of(path)).first->second.innermost(frame.block) == nullptr &&
         std::ranges::none_of(spec_.futures,
                              [&](const Future& future) { return std::ranges::any_of(future.nodes, starts_it); });
}

void Executor::require_no_panic(Path& path, const ir::Function& callee, const std::vector<Datum>& arguments) {
  const std::optional<std::vector<Domain>> domains = domains_of(program_, callee);
  if (callee.name == "flag.Parse") {
    throw Obstacle{"flag.Parse exits on a bad command line; call it before this function"};
  }
  if (!domains) {
    throw Obstacle{fmt::format("it calls {}, which is not followed", callee.name)};
  }
  if (defines_flag(callee) && !runs_once(path)) {
    throw Obstacle{"it may define a flag twice, which panics"};
  }
  const std::string otherwise = "panics in " + callee.name;
  for (const auto& [argument, low, high, only_ends] : *domains) {
    const expr& term = memory_.term_of(arguments[argument]);
    const expr below =
        high == std::numeric_limits<std::int64_t>::max() ? logic_.always(true) : term <= logic_.number(high);
    require(path,
            only_ends ? term == logic_.number(low) || term == logic_.number(high) : term >= logic_.number(low) && below,
            otherwise);
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    // A nil *os.File only makes for an error.
    const bool is_writer = i == 0 && callee.name.starts_with("fmt.Fprint");
    const Datum& each = is_writer ? arguments[i].parts[0] : arguments[i];
    const ir::Type& type = memory_.types[is_writer ? arguments[i].type : callee.values[i].type];
    if (type.kind == ir::TypeKind::Pointer && memory_.types[type.elem].name != "os.File") {
      require(path, each.terms.at(0) != 0, otherwise);
    }
  }
}

Datum Executor::call_library(Path& path, const ir::Value& call, const ir::Function& callee, ir::TypeId type,
                             const std::vector<Datum>& arguments) {
  const std::string package = callee.package == ir::none ? "" : program_.packages[callee.package].path;
  const std::string name = callee.name.substr(callee.name.rfind('.') + 1);
  if (callee.name == "os.Exit" || (package == "log" && (name.starts_with("Fatal") || name.starts_with("Panic")))) {
    require(path, logic_.always(false), fmt::format("calls {}", callee.name));
    throw PathEnded{};
  }
  if (package == "sync/atomic" && callee.name == package + "." + name && memory_.types.width(arguments[0].type)) {
    return use_atomic(path, name, type, checked(path, arguments[0]));
  }
  require_no_panic(path, callee, arguments);
  require_no_callback(path, call, callee, arguments);
  const bool is_random = package.starts_with("math/rand");
  const bool is_bounded = is_random && !domains_of(program_, callee)->empty();
  if (type == ir::none) {
    return {};
  }
  if (callee.name == "time.After") {
    path.heap.emplace_back();
    return {.kind = Kind::Timer, .type = type, .object = static_cast<std::int32_t>(path.heap.size()) - 1};
  }
  // Only chance and the outside world really give any value.
  const bool is_input = (is_random && memory_.types.sort(type)) || package == "os";
  Datum given = memory_.any(path, type,
                            {is_input ? "" : fmt::format("what {} returns", callee.name), Object::State::Wild,
                             !data::formats(callee) || memory_.is_harmless(path, arguments.back())});
  if (never_gives_nil(callee)) {
    set(given.terms[0], logic_.number(1));
  } else if (given.kind == Kind::Scalar && memory_.types.width(type) && is_input) {
    const expr& term = given.terms[0];
    path.facts.push_back(is_bounded  ? term >= 0 && term < arguments.back().terms[0]
                         : is_random ? term >= 0
                                     : logic_.always(true));
    path.inputs.push_back(term);
    if (path.inputs.size() > most_inputs) {
      path.inputs = std::vector(path.inputs.begin() + 1, path.inputs.end());
    }
    path.steps.push_back({position_, "", {"gets", {{}}, {term}, " from " + callee.name}});
  }
  return given;
}

}  // namespace chanwatch::futures
