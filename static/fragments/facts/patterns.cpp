#include "static/fragments/facts/patterns.hpp"

#include <set>

#include "static/go/control_flow.hpp"

namespace chanwatch::fragments {

using ir::Op;

std::int32_t global_of(const ir::Value& address) {
  return address.op == Op::Global ? as<ir::GlobalAddress>(address).global : ir::none;
}

ir::ValueId loaded_from(const ir::Value& load) { return load.op == Op::Load ? as<ir::Load>(load).address : ir::none; }

ir::ValueId dereferenced_by(const ir::Value& access) {
  return access.op == Op::Store       ? as<ir::Store>(access).address
         : access.op == Op::FieldAddr ? as<ir::FieldAccess>(access).base
         : access.op == Op::MapUpdate ? as<ir::MapUpdate>(access).map
                                      : loaded_from(access);
}

ir::TypeId boxed_in(const ir::Function& function, const ir::Value& interface) {
  return interface.op == Op::MakeInterface ? function.values[as<ir::Conversion>(interface).x].type : ir::none;
}

std::pair<ir::ValueId, std::int32_t> member_of(const ir::Value& value) {
  const auto extract = as_if<ir::Extract>(value);
  return extract ? std::pair(extract->tuple, extract->index)
                 : std::pair(as<ir::FieldAccess>(value).base, as<ir::FieldAccess>(value).field);
}

ir::Operator operator_of(const ir::Value& value) {
  return value.op == Op::BinOp ? as<ir::BinOp>(value).op : as<ir::UnOp>(value).op;
}

ir::ValueId map_of(const ir::Function& function, ir::ValueId at) {
  switch (const ir::Value& value = function.values[at]; value.op) {
    case Op::MapUpdate:
      return as<ir::MapUpdate>(value).map;
    case Op::Lookup:
      return as<ir::IndexAccess>(value).base;
    case Op::Range:
      return as<ir::Range>(value).collection;
    case Op::Next:
      return map_of(function, as<ir::Next>(value).range);
    case Op::Builtin:
      return as<ir::Builtin>(value).arguments[0];
    default:
      return at;
  }
}

bool communicates(const ir::Value& value) {
  return value.op == Op::Send || value.op == Op::Receive || value.op == Op::Select ||
         is_builtin(value, ir::BuiltinName::Close);
}

bool is_blocking_select(const ir::Value& value) { return value.op == Op::Select && as<ir::Select>(value).blocks; }

bool starts_at_zero(const ir::Function& function, const ir::Slice& slice) {
  return slice.low == ir::none || integer_constant(function.values[slice.low]) == 0;
}

ir::ValueId base_of(const ir::Function& function, ir::ValueId address) {
  while (function.values[address].op == Op::FieldAddr || function.values[address].op == Op::IndexAddr) {
    address = as<ir::Part>(function.values[address]).base;
  }
  return address;
}

bool is_freshly_made(const ir::Function& function, ir::ValueId address) {
  return function.values[base_of(function, address)].op == Op::Alloc;
}

std::vector<ir::ValueId> stored_in(const ir::Function& function, ir::ValueId variable) {
  std::vector<ir::ValueId> stored;
  for (const ir::Value& value : function.values) {
    if (const auto store = as_if<ir::Store>(value); store && store->address == variable) {
      stored.push_back(store->value);
    }
  }
  return stored;
}

bool is_assigned_at_once(const ir::Function& function, ir::ValueId variable) {
  for (ir::ValueId at = variable + 1; at < function.blocks[block_of(function, variable)].end; ++at) {
    if (const ir::Value& value = function.values[at]; uses(value, variable)) {
      return value.op == Op::Store && as<ir::Store>(value).address == variable;
    }
  }
  return false;
}

bool is_still_private(const ir::Function& function, ir::ValueId access) {
  const ir::ValueId variable = base_of(function, dereferenced_by(function.values[access]));
  if (function.values[variable].op != Op::Alloc) {
    return false;
  }
  const auto shares = [&](const ir::Value& value) {
    return value.op != Op::Load && value.op != Op::FieldAddr && value.op != Op::IndexAddr &&
           std::ranges::any_of(uses_in(value), [&](const ir::Use& use) {
             return use.usage != ir::Usage::StoredTo && base_of(function, use.value) == variable;
           });
  };
  // Walks forward from the Alloc, once with the variable private and once with it shared.
  std::set<std::pair<ir::ValueId, bool>> seen;
  for (std::vector<std::pair<ir::ValueId, bool>> open{{variable, false}}; !open.empty();) {
    auto [at, shared] = open.back();
    open.pop_back();
    if (!seen.emplace(at, shared).second) {
      continue;
    }
    const ir::Block& block = function.blocks[block_of(function, at)];
    for (; at < block.end; ++at) {
      if (at == access && shared) {
        return false;
      }
      shared = at != variable && (shared || shares(function.values[at]));
    }
    for (const ir::BlockId next : block.next) {
      open.emplace_back(function.blocks[next].first, shared);
    }
  }
  return true;
}

std::optional<std::vector<ir::ValueId>> listed_arguments(const ir::Function& function, ir::ValueId slice) {
  std::vector<ir::ValueId> listed;
  if (function.values[slice].op == Op::Const) {
    return listed;
  }
  const auto passed = as_if<ir::Slice>(function.values[slice]);
  const auto array = passed ? as_if<ir::Alloc>(function.values[passed->base]) : std::nullopt;
  if (!array || array->name != "varargs") {
    return {};
  }
  for (ir::ValueId at = passed->base; at < slice; ++at) {
    if (const auto store = as_if<ir::Store>(function.values[at]);
        store && base_of(function, store->address) == passed->base) {
      listed.push_back(store->value);
    }
  }
  return listed;
}

}  // namespace chanwatch::fragments
