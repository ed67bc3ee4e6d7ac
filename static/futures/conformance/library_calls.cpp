#include "static/futures/conformance/library_calls.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

namespace chanwatch::futures {
namespace {

using stdlib::Operation;
using Kind = Datum::Kind;

constexpr std::size_t most_inputs = 4;

void require_no_callback(Context& context, const Path& path, const ir::Value& call, const ir::Function& callee,
                         const std::vector<Datum>& arguments) {
  const stdlib::Function library = stdlib::lookup(context.program, callee);
  const ir::Function& caller = context.function_of(path);
  const auto is_harmless = [&](const Datum& each) { return context.memory.is_harmless(path, each); };
  // The values tell more of a slice that is passed on, and the types of one that may hold itself.
  const bool prints = library.has(stdlib::Formats);
  const bool prints_safely =
      prints && (context.environment.formatting().is_harmless(caller, call) ||
                 (!effects::Formatting::lists_arguments(caller, call) && is_harmless(arguments.back())));
  if (prints != prints_safely || !std::all_of(arguments.begin(), arguments.end() - (prints ? 1 : 0), is_harmless)) {
    throw Unsupported{fmt::format("it gives {} a pointer, a function or a value with methods", callee.name)};
  }
  const auto never_blocks = [&](const Datum& writer) {
    const stdlib::Type type = stdlib::pointee_of(context.program, writer.type);
    return writer.kind == Kind::Boxed &&
           (type == stdlib::Type::File || type == stdlib::Type::StringBuilder || type == stdlib::Type::Buffer);
  };
  if (library.is(Operation::Fprint) && !never_blocks(arguments[0])) {
    throw Unsupported{fmt::format("it gives {} a writer that may block", callee.name)};
  }
  if (const std::string hook = context.environment.hook_in(library); !hook.empty()) {
    throw Unsupported{fmt::format("it calls {}, which {}", callee.name, hook)};
  }
}

bool runs_once(Context& context, const Path& path) {
  const Frame& frame = path.frames.back();
  const auto starts_it = [&](const Node& node) {
    return (node.op == Op::Go || node.op == Op::GroupGo || node.op == Op::Call) && node.target == context.tie.future;
  };
  return path.frames.size() == 1 && context.control_flow_of(path).innermost(frame.block) == nullptr &&
         std::ranges::none_of(context.spec.futures,
                              [&](const Future& future) { return std::ranges::any_of(future.nodes, starts_it); });
}

void require_no_panic(Context& context, Obligations& obligations, Path& path, const ir::Function& callee,
                      const std::vector<Datum>& arguments) {
  const stdlib::Function library = stdlib::lookup(context.program, callee);
  if (library.is(Operation::ParseFlags)) {
    throw Unsupported{"flag.Parse exits on a bad command line; call it before this function"};
  }
  if (!library.has(stdlib::SelfContained)) {
    throw Unsupported{fmt::format("it calls {}, which is not followed", callee.name)};
  }
  if (library.is(Operation::DefineFlag) && !runs_once(context, path)) {
    throw Unsupported{"it may define a flag twice, which panics"};
  }
  const std::string otherwise = "panics in " + callee.name;
  if (library.bounds()) {
    const auto [low, high, only_ends] = *library.bounds();
    const expr& term = context.memory.term_of(arguments.back());
    const expr least = context.logic.number(low);
    const expr most = context.logic.number(high);
    const expr below = high == std::numeric_limits<std::int64_t>::max() ? context.logic.always(true) : term <= most;
    obligations.require(path, only_ends ? term == least || term == most : term >= least && below, otherwise);
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    // A nil *os.File only makes for an error.
    const bool is_writer = i == 0 && library.is(Operation::Fprint) && arguments[i].kind == Kind::Boxed;
    const Datum& each = is_writer ? arguments[i].parts[0] : arguments[i];
    const ir::Type& type = context.memory.types[is_writer ? arguments[i].type : callee.values[i].type];
    if (type.kind == ir::TypeKind::Pointer && context.memory.types.library_type(type.elem) != stdlib::Type::File) {
      obligations.require(path, each.terms.at(0) != 0, otherwise);
    }
  }
}

}  // namespace

Datum call_library(Context& context, Obligations& obligations, Path& path, const ir::Value& call,
                   const ir::Function& callee, ir::TypeId type, const std::vector<Datum>& arguments) {
  Memory& memory = context.memory;
  const stdlib::Function library = stdlib::lookup(context.program, callee);
  if (library.is(Operation::Exit, Operation::Fatal, Operation::Panic)) {
    obligations.require(path, context.logic.always(false), fmt::format("calls {}", callee.name));
    throw PathEnded{};
  }
  // What the number holds afterwards is not followed.
  if (library.is_atomic() && library.receiver == stdlib::Type::None && memory.types.is_integer(arguments[0].type)) {
    const Datum place = obligations.checked(path, arguments[0]);
    const std::string doubt = fmt::format("what {} gives", callee.name.substr(callee.name.rfind('/') + 1));
    if (!library.is(Operation::AtomicLoad)) {
      memory.store(path, place, memory.unknown(path, place.type, doubt));
    }
    return type == ir::none ? Datum{} : memory.unknown(path, type, doubt);
  }
  require_no_panic(context, obligations, path, callee, arguments);
  require_no_callback(context, path, call, callee, arguments);
  const bool is_random = library.package == stdlib::Package::Random;
  if (type == ir::none) {
    return {};
  }
  if (library.is(Operation::After)) {
    return {.kind = Kind::Timer, .type = type, .object = add_object(path, {})};
  }
  // Only chance and the outside world really give any value.
  const bool is_input = (is_random && memory.types.sort(type)) || library.package == stdlib::Package::Os;
  Datum given = memory.any(path, type,
                           {is_input ? "" : fmt::format("what {} returns", callee.name), Object::State::Exposed,
                            !library.has(stdlib::Formats) || memory.is_harmless(path, arguments.back())});
  if (library.has(stdlib::NeverNil)) {
    set(given.terms[0], context.logic.number(1));
  } else if (given.kind == Kind::Scalar && memory.types.is_integer(type) && is_input) {
    const expr& term = given.terms[0];
    path.facts.push_back(!is_random         ? context.logic.always(true)
                         : library.bounds() ? term >= 0 && term < arguments.back().terms[0]
                                            : term >= 0);
    path.inputs.push_back(term);
    if (path.inputs.size() > most_inputs) {
      path.inputs = std::vector(path.inputs.begin() + 1, path.inputs.end());
    }
    path.steps.push_back({obligations.position(), "", {"gets", {{}}, {term}, " from " + callee.name}});
  }
  return given;
}

}  // namespace chanwatch::futures
