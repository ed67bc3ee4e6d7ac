// Calls and returns. The program's own functions are entered.
#include <fmt/core.h>

#include <algorithm>

#include "static/futures/executor.hpp"

namespace chanwatch::futures {
namespace {

using Kind = Datum::Kind;

constexpr std::size_t deepest_call = 32;

void define(Path& path, ir::ValueId result, Datum value) {
  if (result != ir::none) {
    path.frames.back().values[result] = std::move(value);
  }
}

}  // namespace

// Leaves only the arguments in `operands`.
Datum Executor::callee_of(Path& path, const ir::Value& value, std::vector<Datum>& operands) {
  Datum callee = operands[0];
  if (value.op == ir::Op::Invoke && callee.kind == Kind::Boxed) {
    const auto& methods = memory_.types[callee.type].methods;
    const auto method = std::ranges::find(methods, value.numbers[1], [](const auto& each) { return each.first; });
    if (method != methods.end()) {
      operands[0] = callee.parts[0];
      return {.kind = Kind::Closure, .function = method->second};
    }
  }
  if (callee.kind != Kind::Closure) {
    if (callee.kind == Kind::Opaque && logic_.must(path, callee.terms[0] == 0)) {
      require(path, logic_.always(false), "panics on a nil function or interface");
    }
    throw Obstacle{"it calls a function or a method that comes from outside it"};
  }
  operands.erase(operands.begin());
  return callee;
}

bool Executor::call(Path& path, const ir::Value& value, std::vector<Datum> operands, ir::ValueId result) {
  if (value.op == ir::Op::Builtin) {
    if (value.mode() == ir::CallMode::Go) {
      throw Obstacle{"it starts a goroutine that has no future"};
    }
    return built_in(path, value, {operands.begin() + 1, operands.end()}, result);
  }
  const Datum callee = callee_of(path, value, operands);
  const ir::Function& function = program_.functions[callee.function];
  if (value.mode() == ir::CallMode::Go) {
    const Deed deed = hand_over(path, Op::Go, callee, std::move(operands));
    resume(act(std::move(path), deed));
    return false;
  }
  if (constexpr std::string_view group = "sync.(*WaitGroup).";
      function.name.starts_with(group) && callee.parts.empty()) {
    use_group(path, value, function.name.substr(group.size()), operands);
    return false;
  }
  if (function.name.starts_with("sync.") && operands.size() == 1 && operands[0].kind == Kind::Pointer &&
      memory_.types.is_mutex(operands[0].type)) {
    use_mutex(path, function.name.substr(function.name.rfind('.') + 1), checked(path, operands[0]));
    return true;
  }
  if (function.blocks.empty() || function.name.starts_with("sync.") || function.name.starts_with("sync/")) {
    define(path, result, call_library(path, value, function, result == ir::none ? ir::none : value.type, operands));
    return true;
  }
  if (std::ranges::count(path.frames, callee.function, &Frame::function) != 0) {
    // By induction on the actions so far, the callee follows its own future.
    if (!ties_.contains(callee.function) || !path.has_acted) {
      throw Obstacle{fmt::format("{} is recursive, and has no future or may not have acted yet", function.name)};
    }
    const Deed deed = hand_over(path, Op::Call, callee, std::move(operands));
    if (result != ir::none) {
      define(path, result, memory_.any(path, value.type, {"what a recursive call returns", Object::State::Wild}));
    }
    resume(act(std::move(path), deed));
    return false;
  }
  if (path.frames.size() == deepest_call) {
    throw Obstacle{fmt::format("its calls are nested more than {} deep", deepest_call)};
  }
  path.frames.back().values.erase(result);
  Frame frame{.function = callee.function, .result = result, .next = function.blocks[0].first, .line = function.line};
  operands.insert(operands.end(), callee.parts.begin(), callee.parts.end());
  for (ir::ValueId id = 0; Datum & given : operands) {
    frame.values[id++] = std::move(given);
  }
  path.frames.push_back(std::move(frame));
  return true;
}

// Every function that can reach the mutex is shown to release it without waiting for anything, so it blocks nobody for
// long. What it guards is shared memory that may hold any value.
void Executor::use_mutex(Path& path, const std::string& method, const Datum& mutex) {
  if (path.heap[mutex.object].state == Object::State::Wild) {
    throw Obstacle{"it uses a mutex that other code can lock"};
  }
  if ((method == "Lock" || method == "RLock") && path.locked.empty()) {
    path.locked.push_back(mutex);
    path.locked_to_read = method == "RLock";
  } else if (!path.locked.empty() && method == (path.locked_to_read ? "RUnlock" : "Unlock") &&
             path.locked[0].object == mutex.object && path.locked[0].fields == mutex.fields) {
    path.locked.clear();
    path.locked_to_read = false;
  } else {
    throw Obstacle{fmt::format("this {} does not pair up plainly: only one mutex at a time is followed", method)};
  }
}

bool Executor::give_back(Path& path, std::vector<Datum> results) {
  const ir::ValueId result = path.frames.back().result;
  if (path.frames.size() > 1) {
    path.frames.pop_back();
    if (result != ir::none) {
      const ir::TypeId type = function_of(path).values[result].type;
      define(path, result, results.size() == 1 ? results[0] : Datum{Kind::Tuple, type, {}, std::move(results)});
    }
    return true;
  }
  // Nobody gets a goroutine's results, but the caller of main has no future.
  for (const Datum& each : tie_.future == spec_.main ? results : std::vector<Datum>()) {
    const bool is_fresh_slice = each.kind == Kind::Slice && memory_.types.is_plain(each.type) &&
                                (each.object == no_object || path.heap[each.object].state == Object::State::Own);
    const bool is_error = each.kind == Kind::Opaque && each.is_harmless && memory_.types[each.type].name == "error";
    const bool is_plain = each.kind != Kind::Pointer && each.kind != Kind::Slice && memory_.types.is_plain(each.type);
    if (!is_plain && !is_fresh_slice && !is_error) {
      throw Obstacle{"it returns a channel or shared memory, or what may hold one, to a caller that has no future"};
    }
  }
  match(std::move(path), {Op::Return, {"returns"}});
  return false;
}

bool Executor::built_in(Path& path, const ir::Value& value, const std::vector<Datum>& arguments, ir::ValueId result) {
  const std::string& name = value.texts[0];
  if (name == "close") {
    const std::string subject = value.texts.size() > 1 ? value.texts[1] : "a channel";
    resume(act(std::move(path), {Op::Close, {"closes " + subject}, {{memory_.term_of(arguments[0])}}}));
    return false;
  }
  if (name == "len" && arguments[0].kind == Kind::Slice) {
    define(path, result, memory_.scalar(value.type, arguments[0].terms[1]));
  } else if (name == "len" || name == "cap") {
    const Datum size = vague(path, value.type, fmt::format("what {} gives", name));
    path.facts.push_back(size.terms[0] >= 0);
    define(path, result, size);
  } else if ((name == "delete" || name == "clear") && memory_.types[arguments[0].type].kind == ir::TypeKind::Map &&
             arguments[0].kind == Kind::Opaque) {
    change_map(arguments[0]);
  } else if (name == "append") {
    define(path, result, memory_.append(path, arguments[0], arguments[1]));
  } else if ((name == "min" || name == "max") && memory_.types.width(value.type)) {
    expr best = memory_.term_of(arguments[0]);
    for (const Datum& each : arguments) {
      const expr& term = memory_.term_of(each);
      set(best, z3::ite(name == "min" ? term < best : term > best, term, best));
    }
    define(path, result, memory_.scalar(value.type, best));
  } else if (name == "recover" && result != ir::none) {
    define(path, result, memory_.zero(path, value.type));  // A panic is a departure, so there is none to recover.
  } else if (name == "ssa:wrapnilchk") {
    define(path, result, checked(path, arguments[0]));
  } else if (name != "print" && name != "println" && name != "recover") {
    throw Obstacle{fmt::format("the built-in function {} is not followed", name)};
  }
  return true;
}

}  // namespace chanwatch::futures
