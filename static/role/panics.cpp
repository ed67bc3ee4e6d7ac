#include "static/role/panics.hpp"

#include <algorithm>
#include <array>

namespace chanwatch::role {
namespace {

using ir::Op;
using ir::TypeKind;

bool never_panics(ir::BuiltinName name) {
  using enum ir::BuiltinName;
  constexpr std::array total{Append, Cap, Clear, Complex, Copy, Imag, Len, Max, Min, Print, Println, Real, Recover};
  return std::ranges::count(total, name) != 0;
}

bool is_recover(const ir::Value& value) {
  return ir::is_builtin(value, ir::BuiltinName::Recover) && ir::is_call(value, ir::CallMode::Call);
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
  if (flow_[call].op != Op::Call || ir::is_call(flow_[call], ir::CallMode::Go) || !flow_.targets_of(call).optional) {
    return false;
  }
  return std::ranges::any_of(flow_.pointees(flow_.callee_of(call)), [&](alias::Location each) {
    const ir::FunctionId function = operations_.analysis().heap().object_at(each).function;
    return stdlib::lookup(operations_.program(), function).is(stdlib::Operation::Goexit);
  });
}

// The compiler has checked a constant index of an array, and a range statement its own.
bool Panics::is_in_range(Site access) const {
  const ir::Function& function = flow_.function_of(access.instance);
  const ir::ValueId whole = flow_.as<ir::IndexAccess>(access).base;
  const ir::ValueId index = flow_.as<ir::IndexAccess>(access).index;
  if (function.values[index].op == Op::Const) {
    return function.values[whole].op == Op::Alloc || types_[function.values[whole].type].kind == TypeKind::Array;
  }
  const ir::ValueId counter = ir::range_counter_of(function, index);
  if (counter == ir::none || function.values[index + 1].op != Op::BinOp ||
      ir::block_of(function, index) != ir::block_of(function, counter)) {
    return false;
  }
  const ir::Value& limit = function.values[ir::as<ir::BinOp>(function.values[index + 1]).y];
  return ir::is_builtin(limit, ir::BuiltinName::Len) && arguments_of(limit)[0] == whole;
}

bool Panics::may_fail_to_compute(Site site) const {
  using enum ir::Operator;
  const auto binary = flow_.as<ir::BinOp>(site);
  const ir::Value& left = flow_[site.with(binary.x)];
  if (flow_[site.with(binary.y)].op == Op::Const) {
    return false;
  }
  if (binary.op == Equal || binary.op == NotEqual) {
    const TypeKind kind = types_[left.type].kind;
    return left.op != Op::Const && (kind == TypeKind::Interface || kind == TypeKind::Struct || kind == TypeKind::Array);
  }
  return binary.op == Divide || binary.op == Remainder || binary.op == ShiftLeft || binary.op == ShiftRight;
}

bool Panics::may_fail_to_call(Site call) {
  if (const auto builtin = ir::as_if<ir::Builtin>(flow_[call])) {
    return !never_panics(builtin->name);
  }
  if (stdlib::is_mutex(flow_.library_callee(call).receiver)) {
    return !flow_.is_never_nil(flow_.argument(call, 0));
  }
  return !is_total(call) && !may_exit(call) &&
         !(flow_.passes_operands(call) && flow_.is_never_nil(flow_.callee_of(call)));
}

bool Panics::may_fail(Site site) {
  const ir::Value& value = flow_[site];
  const auto is_variable = [&](ir::ValueId id) { return id != ir::none && flow_[{site.instance, id}].op != Op::Const; };
  const auto has_plain_keys = [&](Site keyed) {
    const ir::Type& map = types_[flow_[keyed].type];
    return map.kind == TypeKind::Map &&
           (types_[map.key].kind == TypeKind::Basic || types_[map.key].kind == TypeKind::Pointer);
  };
  switch (value.op) {
    case Op::Panic:
    case Op::MultiConvert:
    case Op::SliceToArrayPointer:
      return true;
    case Op::FieldAddr:
      return !flow_.is_never_nil(flow_.base_of(site));
    case Op::Load:
    case Op::Store:
      return !flow_.is_never_nil(flow_.address_of(site));
    case Op::Index:
    case Op::IndexAddr:
      return !is_in_range(site);
    case Op::Slice: {
      const auto slice = ir::as<ir::Slice>(value);
      return flow_[site.with(slice.base)].op != Op::Alloc ||
             std::ranges::any_of(std::array{slice.low, slice.high, slice.max}, is_variable);
    }
    case Op::Lookup:
      return !has_plain_keys(flow_.base_of(site));
    case Op::MapUpdate: {
      const Site map = site.with(ir::as<ir::MapUpdate>(value).map);
      return !has_plain_keys(map) || !flow_.is_never_nil(map);
    }
    case Op::MakeChan:
    case Op::MakeSlice:
      return std::ranges::any_of(value.uses(), is_variable);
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
      if (flow_[site].is_call() && !ir::is_call(flow_[site], ir::CallMode::Go) && !is_total(site)) {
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
    const stdlib::Package package =
        stdlib::lookup(operations_.program(), operations_.analysis().instances()[caller].function).package;
    if (caller == instance || !flow_.has_code(caller) || package == stdlib::Package::Sync ||
        package == stdlib::Package::Testing) {
      return false;
    }
    return std::ranges::any_of(operations_.analysis().instances()[caller].calls, [&](const auto& call) {
      return operations_.mode_of(caller, call.first) == ir::CallMode::Defer && may_recover(Site{caller, call.first});
    });
  });
}

}  // namespace chanwatch::role
