#include "static/go/calls.hpp"

#include <algorithm>

#include "static/go/data_flow.hpp"

namespace chanwatch::ir {

Calls::Calls(const Program& program)
    : program_(program),
      functions_(program.functions.size()),
      invokers_(program.selectors.size()),
      methods_(program.selectors.size()),
      values_(program.types.size()) {
  for (FunctionId id = 0; id < std::ssize(functions_); ++id) {
    for (ValueId at = 0; at < std::ssize(program.functions[id].values); ++at) {
      read(id, at);
    }
  }
  for (const Type& type : program.types) {
    for (const auto& [selector, method] : type.methods) {
      if (method != none) {
        functions_[method].selectors.push_back(selector);
        methods_[selector].push_back(method);
      }
    }
  }
  for (std::vector<Functions>* table : {&invokers_, &methods_, &values_}) {
    for (Functions& listed : *table) {
      std::ranges::sort(listed);
      listed.erase(std::unique(listed.begin(), listed.end()), listed.end());
    }
  }
}

void Calls::read(FunctionId id, ValueId at) {
  const Function& function = program_.functions[id];
  const Value& value = function.values[at];
  if (const auto named = as_if<FunctionValue>(value)) {
    functions_[id].named.push_back(named->function);
    functions_[named->function].users.push_back(id);
  } else if (const auto invoke = as_if<Invoke>(value)) {
    invokers_[invoke->selector].push_back(id);
  } else if (value.op == Op::MakeClosure) {
    functions_[function_of(function, at)].maker = {id, at};
    values_[program_.types[value.type].underlying].push_back(function_of(function, at));
  }
  functions_[id].recovers |= is_builtin(value, BuiltinName::Recover);
  for (const Use& use : uses_in(value)) {
    if (const FunctionId used = function_of(function, use.value); used != none && use.usage != Usage::Called) {
      functions_[used].is_value = true;
      values_[program_.types[function.values[use.value].type].underlying].push_back(used);
    }
  }
}

Calls::Functions Calls::callees(const Function& caller, const Value& call) const {
  if (call.op != Op::Call) {
    return call.op == Op::Invoke ? methods_[as<Invoke>(call).selector] : Functions();
  }
  const FunctionId named = static_callee(caller, call);
  return named != none ? Functions{named}
                       : values_[program_.types[caller.values[as<Call>(call).callee].type].underlying];
}

}  // namespace chanwatch::ir
