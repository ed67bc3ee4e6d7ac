#include "static/fragments/facts/sources.hpp"

#include <algorithm>

namespace chanwatch::fragments {
namespace {

using ir::Op;
using ir::Operator;
using ir::TypeKind;

// Nothing if the value is a source itself.
std::optional<std::vector<Site>> step_back(const Catalog& catalog, Site site) {
  const ir::Value& value = catalog.value(site);
  std::vector<Site> earlier;
  if (value.op == Op::ChangeType || value.op == Op::ChangeInterface || value.op == Op::Phi) {
    for (const ir::ValueId operand : value.uses()) {
      earlier.push_back({site.function, operand});
    }
    return earlier;
  }
  if (const Site address{site.function, loaded_from(value)};
      address.value != ir::none && catalog.is_assigned_once(address)) {
    const Site variable = catalog.variable_of(address);
    if (const ir::Function& owner = catalog.function(variable.function); is_assigned_at_once(owner, variable.value)) {
      return std::vector<Site>{{variable.function, stored_in(owner, variable.value).front()}};
    }
  }
  if (value.op != Op::Param || catalog.has_unseen_callers(site.function)) {
    return {};
  }
  for (const ir::FunctionId user : catalog.users(site.function)) {
    for (const ir::Value& call : catalog.function(user).values) {
      if (static_callee(catalog.function(user), call) == site.function) {
        earlier.push_back({user, as<ir::Call>(call).arguments[site.value]});
      }
    }
  }
  return earlier;
}

// Whether the index is that of a range over the same slice. go/ssa compares it with the length as soon as it has grown.
bool is_ranged_over(const ir::Function& function, const ir::IndexAccess& access) {
  if (range_counter_of(function, access.index) == ir::none) {
    return false;
  }
  const auto test = as_if<ir::BinOp>(function.values[access.index + 1]);
  return test && test->x == access.index && test->op == Operator::Less &&
         is_builtin(function.values[test->y], ir::BuiltinName::Len) &&
         as<ir::Builtin>(function.values[test->y]).arguments[0] == access.base;
}

}  // namespace

std::vector<Site> sources_of(const Catalog& catalog, Site value) {
  std::vector<Site> sources;
  std::set<Site> seen;
  for (std::vector<Site> open{value}; !open.empty();) {
    const Site site = open.back();
    open.pop_back();
    if (!seen.insert(site).second) {
      continue;
    }
    if (const auto earlier = step_back(catalog, site)) {
      open.insert(open.end(), earlier->begin(), earlier->end());
    } else {
      sources.push_back(site);
    }
  }
  return sources;
}

bool checks_its_operands(const Catalog& catalog, Site site) {
  const ir::Function& function = catalog.function(site.function);
  const ir::Value& value = function.values[site.value];
  const auto varies = [&](ir::ValueId id) { return id != ir::none && function.values[id].op != Op::Const; };
  // What an interface holds may not be comparable.
  const auto has_interface = [&](ir::ValueId id) {
    return varies(id) && std::ranges::any_of(catalog.shapes().lanes(function.values[id].type), [&](const Lane& lane) {
             return lane.kind == LaneKind::Tag && catalog.type(lane.type).kind == TypeKind::Interface;
           });
  };
  // The compiler checks constant indices into an array.
  const auto may_be_out_of_range = [&](ir::ValueId base) {
    return function.values[base].op != Op::Alloc ||
           std::ranges::any_of(value.uses(), [&](ir::ValueId index) { return index != base && varies(index); });
  };
  switch (value.op) {
    case Op::Index:
    case Op::IndexAddr:
      return may_be_out_of_range(as<ir::Part>(value).base) && !is_ranged_over(function, as<ir::IndexAccess>(value));
    case Op::Slice:
      return may_be_out_of_range(as<ir::Part>(value).base);
    case Op::SliceToArrayPointer:
      return true;
    case Op::MakeChan:
    case Op::MakeSlice:
      return std::ranges::any_of(value.uses(), [&](ir::ValueId size) {
        return varies(size) && !is_builtin(function.values[size], ir::BuiltinName::Len);
      });
    case Op::Lookup: {
      const auto lookup = as<ir::IndexAccess>(value);
      return catalog.type(function.values[lookup.base].type).kind != TypeKind::Map || has_interface(lookup.index);
    }
    case Op::MapUpdate:
      return has_interface(as<ir::MapUpdate>(value).key);
    case Op::Builtin:
      return is_builtin(value, ir::BuiltinName::Delete) && has_interface(as<ir::Builtin>(value).arguments[1]);
    case Op::TypeAssert:
      return catalog.type(value.type).kind != TypeKind::Tuple;
    case Op::Call: {
      const stdlib::Function callee = catalog.library(catalog.callee(site));
      const auto arguments = as<ir::Call>(value).arguments;
      if (callee.is(stdlib::Operation::WithValue)) {  // Its key must be comparable, and not nil.
        const ir::Value& key = function.values[arguments[1]];
        if (key.op != Op::MakeInterface) {
          return true;
        }
        const ir::Type& type = catalog.type(function.values[as<ir::Conversion>(key).x].type);
        return type.kind != TypeKind::Basic && type.kind != TypeKind::Pointer &&
               (type.kind != TypeKind::Struct || !type.fields.empty());
      }
      const bool sets_period = callee.is(stdlib::Operation::NewTicker) ||
                               (callee.is(stdlib::Operation::ResetTimer) && callee.receiver == stdlib::Type::Ticker);
      return sets_period && integer_constant(function.values[arguments.back()]).value_or(0) <= 0;
    }
    case Op::BinOp: {
      const auto binary = as<ir::BinOp>(value);
      if (binary.op == Operator::Equal || binary.op == Operator::NotEqual) {
        return std::ranges::all_of(value.uses(), [&](ir::ValueId side) {
          const FieldKey read = function.values[side].op == Op::Load ? catalog.field_of(function, side) : FieldKey{};
          return has_interface(side) && !(read && read.owner == ir::none && catalog.is_sentinel_error(read.index));
        });
      }
      const ir::Scalar right = scalar_of(catalog.program(), function.values[binary.y].type);
      const bool shifts = (binary.op == Operator::ShiftLeft || binary.op == Operator::ShiftRight) && right.is_signed;
      return (shifts || binary.op == Operator::Divide || binary.op == Operator::Remainder) && varies(binary.y) &&
             right.is_integer();
    }
    default:
      return false;
  }
}

}  // namespace chanwatch::fragments
