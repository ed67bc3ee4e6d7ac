#include "static/futures/conformance/calls.hpp"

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

// Runs a call of the standard library, which is never entered. `type` is that of the result, or none if it is not used.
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

using ir::BuiltinName;

constexpr std::size_t deepest_call = 32;

// Every function that can reach the mutex is shown to release it without waiting for anything, so it blocks nobody for
// long. What it guards is shared memory that may hold any value.
void use_mutex(Path& path, Operation method, std::string_view name, const Datum& mutex) {
  if (path.heap[mutex.object].state == Object::State::Exposed) {
    throw Unsupported{"it uses a mutex that other code can lock"};
  }
  if ((method == Operation::Lock || method == Operation::ReadLock) && path.locked.empty()) {
    path.locked.push_back(mutex);
    path.locked_to_read = method == Operation::ReadLock;
  } else if (!path.locked.empty() && method == (path.locked_to_read ? Operation::ReadUnlock : Operation::Unlock) &&
             path.locked[0].object == mutex.object && path.locked[0].fields == mutex.fields) {
    path.locked.clear();
    path.locked_to_read = false;
  } else {
    throw Unsupported{fmt::format("this {} does not pair up plainly: only one mutex at a time is followed", name)};
  }
}

}  // namespace

// The receiver of a method joins the arguments.
Datum Calls::callee_of(Path& path, const ir::Value& value, Invocation& invocation) {
  const Datum& callee = invocation.callee;
  if (const auto invoke = ir::as_if<ir::Invoke>(value); invoke && callee.kind == Kind::Boxed) {
    if (const ir::FunctionId method = ir::method_of(context_.program, callee.type, invoke->selector);
        method != ir::none) {
      invocation.arguments.insert(invocation.arguments.begin(), callee.parts[0]);
      return {.kind = Kind::Closure, .function = method};
    }
  }
  if (callee.kind != Kind::Closure) {
    if (callee.kind == Kind::Opaque && logic_.must(path, callee.terms[0] == 0)) {
      obligations_.require(path, logic_.always(false), "panics on a nil function or interface");
    }
    throw Unsupported{"it calls a function or a method that comes from outside it"};
  }
  return callee;
}

bool Calls::call(Path& path, Invocation invocation, ir::ValueId result) {
  const ir::Value& value = context_.function_of(path).values[invocation.call];
  std::vector<Datum>& arguments = invocation.arguments;
  if (value.op == ir::Op::Builtin) {
    if (ir::is_call(value, ir::CallMode::Go)) {
      throw Unsupported{"it starts a goroutine that has no future"};
    }
    return built_in(path, value, arguments, result);
  }
  const Datum callee = callee_of(path, value, invocation);
  const ir::Function& function = context_.program.functions[callee.function];
  if (ir::is_call(value, ir::CallMode::Go)) {
    const CodeAction action = actions_.start_or_call(path, Op::Go, callee, std::move(arguments));
    actions_.perform(std::move(path), action);
    return false;
  }
  const stdlib::Function library = stdlib::lookup(context_.program, function);
  if (library.is(Operation::GroupAdd, Operation::GroupDone, Operation::GroupWait, Operation::GroupGo)) {
    actions_.use_group(path, value, library.operation, arguments);
    return false;
  }
  if (library.package == stdlib::Package::Sync && arguments.size() == 1 && arguments[0].kind == Kind::Pointer &&
      types_.is_mutex(arguments[0].type)) {
    use_mutex(path, library.operation, function.name.substr(function.name.rfind('.') + 1),
              obligations_.checked(path, arguments[0]));
    return true;
  }
  if (function.blocks.empty() || library.has(stdlib::Synchronises)) {
    const ir::TypeId type = result == ir::none ? ir::none : value.type;
    define(path, result, call_library(context_, obligations_, path, value, function, type, arguments));
    return true;
  }
  if (std::ranges::count(path.frames, callee.function, &Frame::function) != 0) {
    // By induction on the actions so far, the callee follows its own future.
    if (!context_.ties.contains(callee.function) || !path.has_acted) {
      throw Unsupported{fmt::format("{} is recursive, and has no future or may not have acted yet", function.name)};
    }
    const CodeAction action = actions_.start_or_call(path, Op::Call, callee, std::move(arguments));
    if (result != ir::none) {
      define(path, result, memory_.any(path, value.type, {"what a recursive call returns", Object::State::Exposed}));
    }
    actions_.perform(std::move(path), action);
    return false;
  }
  if (path.frames.size() == deepest_call) {
    throw Unsupported{fmt::format("its calls are nested more than {} deep", deepest_call)};
  }
  path.frames.back().values.erase(result);
  Frame frame{.function = callee.function, .result = result, .next = function.blocks[0].first, .line = function.line};
  arguments.insert(arguments.end(), callee.parts.begin(), callee.parts.end());
  for (ir::ValueId id = 0; Datum & given : arguments) {
    frame.values[id++] = std::move(given);
  }
  path.frames.push_back(std::move(frame));
  return true;
}

bool Calls::return_from(Path& path, std::vector<Datum> results) {
  const ir::ValueId result = path.frames.back().result;
  if (path.frames.size() > 1) {
    path.frames.pop_back();
    if (result != ir::none) {
      const ir::TypeId type = context_.function_of(path).values[result].type;
      define(path, result, results.size() == 1 ? results[0] : Datum{Kind::Tuple, type, {}, std::move(results)});
    }
    return true;
  }
  // Nobody gets a goroutine's results, but the caller of main has no future.
  for (const Datum& each : context_.tie.future == context_.spec.main ? results : std::vector<Datum>()) {
    const bool is_fresh_slice = each.kind == Kind::Slice && types_.is_plain(each.type) &&
                                (each.object == no_object || path.heap[each.object].state == Object::State::Own);
    const bool is_error = each.kind == Kind::Opaque && each.is_harmless && types_[each.type].name == "error";
    const bool is_plain = each.kind != Kind::Pointer && each.kind != Kind::Slice && types_.is_plain(each.type);
    if (!is_plain && !is_fresh_slice && !is_error) {
      throw Unsupported{"it returns a channel or shared memory, or what may hold one, to a caller that has no future"};
    }
  }
  obligations_.match(std::move(path), {Op::Return, {"returns"}});
  return false;
}

bool Calls::built_in(Path& path, const ir::Value& value, const std::vector<Datum>& arguments, ir::ValueId result) {
  const auto builtin = ir::as<ir::Builtin>(value);
  const BuiltinName name = builtin.name;
  if (name == BuiltinName::Close) {
    actions_.close(path, value, arguments[0]);
    return false;
  }
  if (name == BuiltinName::Len && arguments[0].kind == Kind::Slice) {
    define(path, result, memory_.scalar(value.type, arguments[0].terms[1]));
  } else if (name == BuiltinName::Len || name == BuiltinName::Cap) {
    const Datum size = memory_.unknown(path, value.type, fmt::format("what {} gives", builtin.spelled));
    path.facts.push_back(size.terms[0] >= 0);
    define(path, result, size);
  } else if ((name == BuiltinName::Delete || name == BuiltinName::Clear) &&
             types_[arguments[0].type].kind == ir::TypeKind::Map && arguments[0].kind == Kind::Opaque) {
    evaluator_.change_map(arguments[0]);
  } else if (name == BuiltinName::Append) {
    define(path, result, memory_.append(path, arguments[0], arguments[1]));
  } else if ((name == BuiltinName::Min || name == BuiltinName::Max) && types_.is_integer(value.type)) {
    expr best = memory_.term_of(arguments[0]);
    for (const Datum& each : arguments) {
      const expr& term = memory_.term_of(each);
      set(best, z3::ite(name == BuiltinName::Min ? term < best : term > best, term, best));
    }
    define(path, result, memory_.scalar(value.type, best));
  } else if (name == BuiltinName::Recover && result != ir::none) {
    define(path, result, memory_.zero(path, value.type));  // A panic is a departure, so there is none to recover.
  } else if (name == BuiltinName::CheckReceiver) {
    define(path, result, obligations_.checked(path, arguments[0]));
  } else if (name != BuiltinName::Print && name != BuiltinName::Println && name != BuiltinName::Recover) {
    throw Unsupported{fmt::format("the built-in function {} is not followed", builtin.spelled)};
  }
  return true;
}

}  // namespace chanwatch::futures
