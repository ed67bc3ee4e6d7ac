#include "static/futures/conformance/calls.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "static/futures/conformance/library_calls.hpp"

namespace chanwatch::futures {
namespace {

using ir::BuiltinName;
using stdlib::Operation;
using Kind = Datum::Kind;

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
