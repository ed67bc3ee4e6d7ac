#include "static/futures/conformance/environment.hpp"

#include <algorithm>

#include "static/effects/sequences.hpp"
#include "static/go/data_flow.hpp"

namespace chanwatch::futures {
namespace {

using stdlib::Operation;

bool is_only_data(const ir::Type& type) { return type.kind == ir::TypeKind::Basic; }

// It starts no goroutine that could use what it is given, and keeps no lock.
bool leaves_others_alone(const ir::Program& program, const ir::Function& function) {
  const stdlib::Function library = stdlib::lookup(program, function);
  return function.kind != ir::FunctionKind::Wrapper && program.origin_of(function) == ir::Origin::Standard &&
         (library.has(stdlib::SelfContained) || function.name.ends_with(".init") ||
          library.package == stdlib::Package::Flag || library.package == stdlib::Package::Atomic ||
          library.is(Operation::Fatal, Operation::GroupAdd, Operation::GroupDone, Operation::GroupWait));
}

// The method of an interface, or a function value, may be one that the program never names.
bool may_give_to_a_library(const ir::Program& program, const ir::Function& function, const ir::Value& call) {
  return call.op != ir::Op::Builtin && ir::static_callee(function, call) == ir::none &&
         std::ranges::any_of(ir::as<ir::AnyCall>(call).arguments, [&](ir::ValueId argument) {
           return !is_only_data(program.types[function.values[argument].type]);
         });
}

// The standard library's own writers, handlers and sources of random numbers.
bool is_standard_part(const ir::Program& program, const ir::Function& function, ir::ValueId id) {
  const ir::Value& value = function.values[id];
  if (value.op == ir::Op::MakeInterface) {
    return is_standard_part(program, function, ir::as<ir::Conversion>(value).x);
  }
  const auto load = ir::as_if<ir::Load>(value);
  if (const auto named = load ? ir::as_if<ir::GlobalAddress>(function.values[load->address]) : std::nullopt) {
    return stdlib::variable_of(program, program.globals[named->global]) == stdlib::Variable::Writer;
  }
  const stdlib::Function maker = stdlib::callee(program, function, value);
  if (maker.is(Operation::NewLogHandler)) {
    const auto arguments = ir::as<ir::Call>(value).arguments;
    return function.values[arguments[1]].op == ir::Op::Const && is_standard_part(program, function, arguments[0]);
  }
  return stdlib::pointee_of(program, value.type) == stdlib::Type::File || maker.is(Operation::NewRandomSource);
}

// Why this use of a function makes its package unsafe to call, or nothing. `flags` has the names that are taken.
std::string hook_by(const ir::Program& program, const ir::Function& function, const ir::Value& user, ir::Use use,
                    std::set<std::string_view>& flags) {
  const ir::Function& named = program.functions[ir::as<ir::FunctionValue>(function.values[use.value]).function];
  const stdlib::Function library = stdlib::lookup(program, named);
  const bool is_called = user.op == ir::Op::Call && use.usage == ir::Usage::Called;
  const auto argument = [&](bool is_second) { return ir::as<ir::Call>(user).arguments[is_second ? 1 : 0]; };
  if (library.is(Operation::DefineFlag, Operation::DefineFlagAt)) {
    const auto name =
        is_called ? ir::as_if<ir::Const>(function.values[argument(library.is(Operation::DefineFlagAt))]) : std::nullopt;
    const bool is_valid = name && !name->text.starts_with("\"-") && name->text.find('=') == std::string::npos &&
                          flags.insert(name->text).second;
    return is_valid ? "" : "may panic on the name of a flag";
  }
  const bool installs =
      library.has(stdlib::Installs) &&
      !(is_called && is_standard_part(program, function, argument(library.receiver != stdlib::Type::None)));
  return installs || library.is(Operation::DefineFlagHook) ? "may run what " + named.name + " is given" : "";
}

// The two packages that log pass their output to each other.
stdlib::Package holder_of_hooks(const stdlib::Function& function) {
  return function.has(stdlib::Logs) ? stdlib::Package::Log : function.package;
}

}  // namespace

Environment::Environment(const ir::Program& program) : program_(program), effects_(program) {
  std::set<std::string_view> flags;
  for (const ir::Function& function : program.functions) {
    for (const ir::Value& user : function.values) {
      for (const ir::Use use : ir::uses_in(user)) {
        const auto named = ir::as_if<ir::FunctionValue>(function.values[use.value]);
        if (const std::string hook = named ? hook_by(program, function, user, use, flags) : ""; !hook.empty()) {
          hooks_.emplace(holder_of_hooks(stdlib::lookup(program, named->function)), hook);
        }
      }
    }
  }
}

std::string Environment::hook_in(const stdlib::Function& function) const {
  const auto hook = hooks_.find(holder_of_hooks(function));
  return hook == hooks_.end() ? "" : hook->second;
}

// Most variables are gone from this SSA, so only the lines tell where a statement ends.
bool Environment::is_read_in_open_order(ir::FunctionId id, ir::ValueId load) {
  const auto [known, is_new] = open_reads_.try_emplace(id);
  if (!is_new) {
    return known->second.contains(load);
  }
  const ir::Function& function = program_.functions[id];
  for (const effects::Sequence& items : effects::sequences_of(program_, function, [](ir::ValueId) { return true; })) {
    for (const effects::Item& item : items) {
      const ir::Value& read = function.values[item.id];
      const auto changes_it = [&](ir::ValueId event) {
        return (read.line == 0 || effects::share_a_statement(function, read.line, function.values[event].line)) &&
               effects_.may_call_change(function, event, ir::as<ir::Load>(read).address);
      };
      for (std::size_t at = item.earliest; read.op == ir::Op::Load && at < item.deadline; ++at) {
        if (std::ranges::any_of(items[at].events, changes_it)) {
          known->second.insert(item.id);
        }
      }
    }
  }
  return known->second.contains(load);
}

bool Environment::is_never_nil(const ir::Function& function, ir::ValueId address) {
  const auto variable = ir::as_if<ir::GlobalAddress>(function.values[address]);
  if (!variable || effects_.is_written_again(function, address)) {
    return false;
  }
  const ir::Global& global = program_.globals[variable->global];
  const ir::Function& initializer = program_.functions[program_.packages[global.package].init];
  const auto sets_it = [&](const ir::Value& value) {
    const auto store = ir::as_if<ir::Store>(value);
    const auto target = store ? ir::as_if<ir::GlobalAddress>(initializer.values[store->address]) : std::nullopt;
    return target && target->global == variable->global &&
           stdlib::callee(program_, initializer, initializer.values[store->value]).has(stdlib::NeverNil);
  };
  return stdlib::variable_of(program_, global) == stdlib::Variable::Location ||
         std::ranges::any_of(initializer.values, sets_it);
}

// The tied function's own helpers count too, if other code also calls them.
bool Environment::may_interfere_with(ir::FunctionId function) {
  const std::set<ir::FunctionId>& own = effects_.summary_of(function).functions;
  std::vector<ir::FunctionId> work;
  for (ir::FunctionId id = 0; id < std::ssize(program_.functions); ++id) {
    const ir::Function& other = program_.functions[id];
    if (program_.origin_of(other) != ir::Origin::Standard && other.kind != ir::FunctionKind::Wrapper &&
        !own.contains(id)) {
      work.push_back(id);
    }
  }
  for (std::set<ir::FunctionId> seen{function}; !work.empty();) {
    const ir::FunctionId id = work.back();
    const ir::Function& other = program_.functions[id];
    work.pop_back();
    if (!seen.insert(id).second || leaves_others_alone(program_, other)) {
      continue;
    }
    const auto may_lead_to_memory = [&](const ir::Value& value) {
      return value.op == ir::Op::Param && !is_only_data(program_.types[value.type]);
    };
    if (stdlib::lookup(program_, other).package == stdlib::Package::Sync ||
        (other.blocks.empty() && std::ranges::any_of(other.values, may_lead_to_memory))) {
      return true;
    }
    for (const ir::Value& value : other.values) {
      if (value.is_call() && (ir::is_call(value, ir::CallMode::Go) || may_give_to_a_library(program_, other, value))) {
        return true;
      }
      std::ranges::copy(effects_.calls().callees(other, value), std::back_inserter(work));
    }
  }
  return false;
}

}  // namespace chanwatch::futures
