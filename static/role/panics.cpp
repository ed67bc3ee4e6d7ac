#include "static/role/panics.hpp"

#include <algorithm>
#include <array>

namespace chanwatch::role {
namespace {

using ir::Op;
using ir::TypeKind;

constexpr std::string_view goexit = "runtime.Goexit";

// These return whatever they are given. The printers recover from their operands' panics, and a misused lock is fatal.
constexpr auto total_functions = std::to_array<std::string_view>(
    {"errors.New",        "fmt.Errorf",      "fmt.Print",       "fmt.Printf",        "fmt.Println",
     "fmt.Sprint",        "fmt.Sprintf",     "fmt.Sprintln",    "log.Print",         "log.Printf",
     "log.Println",       "strconv.Atoi",    "strconv.Itoa",    "strings.Contains",  "strings.HasPrefix",
     "strings.HasSuffix", "strings.ToLower", "strings.ToUpper", "strings.TrimSpace", "time.After",
     "time.Now",          "time.Since",      "time.Sleep"});
constexpr auto total_built_ins = std::to_array<std::string_view>(
    {"append", "cap", "clear", "complex", "copy", "imag", "len", "max", "min", "print", "println", "real", "recover"});

bool is_recover(const ir::Value& value) {
  return value.op == Op::Builtin && value.texts[0] == "recover" && value.mode() == ir::CallMode::Call;
}

}  // namespace

Panics::Panics(Operations& operations)
    : operations_(operations), flow_(operations.flow()), types_(operations.program().types) {
  const auto& instances = operations.analysis().instances();
  std::vector<InstanceId> callers;
  for (InstanceId instance = 0; instance < instances.size(); ++instance) {
    const auto exits = [&](const auto& call) { return may_exit(Site{instance, call.first}); };
    if (flow_.has_code(instance) && std::ranges::any_of(instances[instance].calls, exits)) {
      callers.push_back(instance);
    }
  }
  exiting_ =
      operations.leading_to(std::move(callers), [](InstanceId, ir::CallMode mode) { return mode != ir::CallMode::Go; });
}

bool Panics::may_exit(Site call) const {
  if (flow_[call].op != Op::Call || flow_[call].mode() == ir::CallMode::Go || !flow_.targets_of(call).optional) {
    return false;
  }
  alias::Analysis& analysis = operations_.analysis();
  bool exits = false;
  analysis.graph().members(analysis.node(call.instance, flow_[call].operands[0])).for_each([&](alias::Location each) {
    const ir::FunctionId function = analysis.heap().object_at(each).function;
    exits = exits || (function != ir::none && operations_.program().functions[function].name == goexit);
  });
  return exits;
}

bool Panics::is_total(Site call) const {
  const ir::Function* callee = flow_.named_callee(call);
  return callee != nullptr && std::ranges::count(total_functions, callee->name) != 0;
}

// The compiler has checked a constant index of an array, and a range statement its own.
bool Panics::is_in_range(Site access) const {
  const ir::Function& function = flow_.function_of(access.instance);
  const ir::ValueId whole = flow_[access].operands[0];
  const ir::ValueId index = flow_[access].operands[1];
  if (function.values[index].op == Op::Const) {
    return function.values[whole].op == Op::Alloc || types_[function.values[whole].type].kind == TypeKind::Array;
  }
  const ir::ValueId counter = range_counter_of(function, index);
  if (counter == ir::none || function.values[index + 1].op != Op::BinOp ||
      block_of(function, index) != block_of(function, counter)) {
    return false;
  }
  const ir::Value& limit = function.values[function.values[index + 1].operands[1]];
  return limit.op == Op::Builtin && limit.texts[0] == "len" && limit.operands[1] == whole;
}

bool Panics::may_fail_to_compute(Site site) const {
  const std::string& sign = flow_[site].texts[0];
  const ir::Value& left = flow_[flow_.operand(site, 0)];
  if (flow_[flow_.operand(site, 1)].op == Op::Const) {
    return false;
  }
  if (sign == "==" || sign == "!=") {
    const TypeKind kind = types_[left.type].kind;
    return left.op != Op::Const && (kind == TypeKind::Interface || kind == TypeKind::Struct || kind == TypeKind::Array);
  }
  return sign == "/" || sign == "%" || sign == "<<" || sign == ">>";
}

bool Panics::may_fail_to_call(Site call) {
  const ir::Value& value = flow_[call];
  if (value.op == Op::Builtin) {
    return std::ranges::count(total_built_ins, value.texts[0]) == 0;
  }
  const ir::Function* callee = flow_.named_callee(call);
  if (callee != nullptr &&
      (callee->name.starts_with("sync.(*Mutex).") || callee->name.starts_with("sync.(*RWMutex)."))) {
    return !flow_.is_never_nil(flow_.operand(call, 1));
  }
  return !is_total(call) && !may_exit(call) &&
         !(flow_.passes_operands(call) && flow_.is_never_nil(flow_.operand(call, 0)));
}

bool Panics::may_fail(Site site) {
  const ir::Value& value = flow_[site];
  const auto is_variable = [&](ir::ValueId id) { return id != ir::none && flow_[{site.instance, id}].op != Op::Const; };
  const auto has_plain_keys = [&] {
    const ir::Type& map = types_[flow_[flow_.operand(site, 0)].type];
    return map.kind == TypeKind::Map &&
           (types_[map.key].kind == TypeKind::Basic || types_[map.key].kind == TypeKind::Pointer);
  };
  switch (value.op) {
    case Op::Panic:
    case Op::MultiConvert:
    case Op::SliceToArrayPointer:
      return true;
    case Op::FieldAddr:
    case Op::Load:
    case Op::Store:
      return !flow_.is_never_nil(flow_.operand(site, 0));
    case Op::Index:
    case Op::IndexAddr:
      return !is_in_range(site);
    case Op::Slice:
      return flow_[flow_.operand(site, 0)].op != Op::Alloc ||
             std::ranges::any_of(std::span(value.operands).subspan(1), is_variable);
    case Op::Lookup:
      return !has_plain_keys();
    case Op::MapUpdate:
      return !has_plain_keys() || !flow_.is_never_nil(flow_.operand(site, 0));
    case Op::MakeChan:
    case Op::MakeSlice:
      return std::ranges::any_of(value.operands, is_variable);
    case Op::BinOp:
      return may_fail_to_compute(site);
    case Op::TypeAssert:
      return types_[value.type].kind != TypeKind::Tuple;
    case Op::Send:
    case Op::Select:
      return operations_.program().origin_of(flow_.function_of(site.instance)) == ir::Origin::Standard ||
             std::ranges::any_of(operations_.at(site.instance, site.value), [&](const Operation* each) {
               return each->action == Action::Send &&
                      (each->is_open || !operations_.on(each->channels, Action::Close).empty());
             });
    default:
      return value.is_call() && may_fail_to_call(site);
  }
}

bool Panics::may_panic(Site call, InstanceId callee) {
  if (is_total(call)) {
    return false;
  }
  const auto [known, added] = panicking_.try_emplace(callee, true);
  std::set<InstanceId> seen{callee};
  for (std::vector work{callee}; added && !work.empty();) {
    const InstanceId instance = work.back();
    work.pop_back();
    if (!flow_.has_code(instance)) {
      return true;
    }
    for (Site site{instance, 0}; site.value < std::ssize(flow_.function_of(instance).values); ++site.value) {
      if (may_fail(site)) {
        return true;
      }
      if (flow_[site].is_call() && flow_[site].mode() != ir::CallMode::Go && !is_total(site)) {
        std::ranges::copy_if(flow_.targets_of(site).callees, std::back_inserter(work),
                             [&](InstanceId each) { return seen.insert(each).second; });
      }
    }
  }
  return known->second = known->second && !added;
}

// Only the deferred function itself can recover, but the compiler's wrappers and reflect do not count as callers.
bool Panics::may_recover(InstanceId deferred) const {
  if (!flow_.has_code(deferred)) {
    return true;
  }
  const ir::Function& function = flow_.function_of(deferred);
  if (function.kind != ir::FunctionKind::Wrapper) {
    return std::ranges::any_of(function.values, is_recover);
  }
  return std::ranges::any_of(operations_.called_from(deferred, {}), [&](InstanceId each) {
    return !flow_.has_code(each) || std::ranges::any_of(flow_.function_of(each).values, is_recover);
  });
}

bool Panics::may_recover(Site deferral) const {
  return std::ranges::any_of(flow_.targets_of(deferral).callees, [&](InstanceId each) { return may_recover(each); });
}

// Packages sync and testing panic again.
bool Panics::is_recovered_above(InstanceId instance) const {
  const std::set<InstanceId> above =
      operations_.leading_to({instance}, [](InstanceId, ir::CallMode mode) { return mode != ir::CallMode::Go; });
  return std::ranges::any_of(above, [&](InstanceId caller) {
    if (caller == instance || !flow_.has_code(caller) || flow_.function_of(caller).name.starts_with("sync.") ||
        flow_.function_of(caller).name.starts_with("testing.")) {
      return false;
    }
    return std::ranges::any_of(operations_.analysis().instances()[caller].calls, [&](const auto& call) {
      return operations_.mode_of(caller, call.first) == ir::CallMode::Defer && may_recover(Site{caller, call.first});
    });
  });
}

}  // namespace chanwatch::role
