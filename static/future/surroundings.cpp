#include "static/future/surroundings.hpp"

#include "static/data/names.hpp"
#include "static/data/sequences.hpp"

namespace chanwatch::future {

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

bool Surroundings::may_interfere_with(ir::FunctionId function) {
  const std::set<ir::FunctionId>& own = effects_.summary_of(function).functions;
  for (ir::FunctionId id = 0; id < std::ssize(program_.functions); ++id) {
    const ir::Function& other = program_.functions[id];
    const auto interferes = [&](const ir::Value& value) {
      const ir::Function* callee = data::static_callee(program_, other, value);
      return (value.is_call() && value.mode() == ir::CallMode::Go) ||
             (callee != nullptr &&
              (data::starts_with_any(callee->name, {"sync.(*Mutex).", "sync.(*RWMutex).", "net/http."}) ||
               data::is_among(callee->name, {"sync.(*WaitGroup).Go", "time.AfterFunc", "context.AfterFunc"})));
    };
    if (program_.origin_of(other) != ir::Origin::Standard && other.kind != ir::FunctionKind::Wrapper &&
        !own.contains(id) && std::ranges::any_of(other.values, interferes)) {
      return true;
    }
  }
  return false;
}

}  // namespace chanwatch::future
