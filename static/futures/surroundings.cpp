#include "static/futures/surroundings.hpp"

#include "static/ltl/program/names.hpp"
#include "static/ltl/program/sequences.hpp"

namespace chanwatch::futures {
namespace {

bool is_only_data(const ir::Type& type) { return type.kind == ir::TypeKind::Basic && type.name != "unsafe.Pointer"; }

// It starts no goroutine that could use what it is given, and keeps no lock.
bool leaves_others_alone(const ir::Program& program, const ir::Function& function) {
  return function.kind != ir::FunctionKind::Wrapper && program.origin_of(function) == ir::Origin::Standard &&
         (domains_of(program, function) || function.name.ends_with(".init") ||
          data::starts_with_any(function.name, {"flag.", "sync/atomic.", "sync.(*WaitGroup).Add",
                                                "sync.(*WaitGroup).Done", "sync.(*WaitGroup).Wait"}));
}

// The method of an interface, or a function value, may be one that the program never names.
bool may_give_to_a_library(const ir::Program& program, const ir::Function& function, const ir::Value& call) {
  const ir::Op callee = call.op == ir::Op::Call ? function.values[call.operands[0]].op : call.op;
  return callee != ir::Op::Function && callee != ir::Op::MakeClosure && callee != ir::Op::Builtin &&
         std::any_of(call.operands.begin() + 1, call.operands.end(), [&](ir::ValueId argument) {
           return !is_only_data(program.types[function.values[argument].type]);
         });
}

}  // namespace

// Most variables are gone from this SSA, so only the lines tell where a statement ends.
bool Surroundings::is_read_in_open_order(ir::FunctionId id, ir::ValueId load) {
  const auto [known, is_new] = open_reads_.try_emplace(id);
  if (!is_new) {
    return known->second.contains(load);
  }
  const ir::Function& function = program_.functions[id];
  for (const data::Sequence& items : data::sequences_of(program_, function, [](ir::ValueId) { return true; })) {
    for (const data::Item& item : items) {
      const ir::Value& read = function.values[item.id];
      const auto changes_it = [&](ir::ValueId event) {
        return (read.line == 0 || data::share_a_statement(function, read.line, function.values[event].line)) &&
               effects_.may_call_change(function, event, read.operands[0]);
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

bool Surroundings::is_never_nil(const ir::Function& function, ir::ValueId address) {
  const ir::Value& variable = function.values[address];
  if (variable.op != ir::Op::Global || effects_.is_written_again(function, address)) {
    return false;
  }
  const ir::Global& global = program_.globals[variable.numbers[0]];
  const ir::Package& package = program_.packages[global.package];
  const ir::Function& initializer = program_.functions[package.init];
  const auto sets_it = [&](const ir::Value& store) {
    if (store.op != ir::Op::Store || initializer.values[store.operands[0]].op != ir::Op::Global ||
        initializer.values[store.operands[0]].numbers[0] != variable.numbers[0]) {
      return false;
    }
    const ir::Function* maker = data::static_callee(program_, initializer, initializer.values[store.operands[1]]);
    return maker != nullptr && program_.origin_of(*maker) == ir::Origin::Standard && never_gives_nil(*maker);
  };
  return (package.path == "time" && data::is_among(global.name, {"UTC", "Local"})) ||
         std::ranges::any_of(initializer.values, sets_it);
}

// The tied function's own helpers count too, if other code also calls them.
bool Surroundings::may_interfere_with(ir::FunctionId function) {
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
    if (other.name.starts_with("sync.") ||
        (other.blocks.empty() && std::ranges::any_of(other.values, may_lead_to_memory))) {
      return true;
    }
    for (const ir::Value& value : other.values) {
      if (value.is_call() && (value.mode() == ir::CallMode::Go || may_give_to_a_library(program_, other, value))) {
        return true;
      }
      std::ranges::copy(effects_.callees(other, value), std::back_inserter(work));
    }
  }
  return false;
}

}  // namespace chanwatch::futures
