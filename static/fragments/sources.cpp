#include "static/fragments/sources.hpp"

#include <algorithm>

namespace chanwatch::fragments {
namespace {

using ir::Op;
using ir::TypeKind;

// Nothing if the value is a source itself.
std::optional<std::vector<Site>> step_back(const Catalog& catalog, Site site) {
  const ir::Value& value = catalog.value(site);
  std::vector<Site> earlier;
  if (value.op == Op::ChangeType || value.op == Op::ChangeInterface || value.op == Op::Phi) {
    for (const ir::ValueId operand : value.operands) {
      earlier.push_back({site.function, operand});
    }
    return earlier;
  }
  if (value.op == Op::Load && catalog.is_assigned_once({site.function, value.operands[0]})) {
    const Site variable = catalog.variable_of({site.function, value.operands[0]});
    const ir::Function& owner = catalog.function(variable.function);
    for (const ir::Value& other : owner.values) {
      if (other.op == Op::Store && other.operands[0] == variable.value && is_assigned_at_once(owner, variable.value)) {
        return std::vector<Site>{{variable.function, other.operands[1]}};
      }
    }
  }
  if (value.op != Op::Param || catalog.has_unseen_callers(site.function)) {
    return {};
  }
  for (const ir::FunctionId user : catalog.users(site.function)) {
    for (const ir::Value& call : catalog.function(user).values) {
      if (static_callee(catalog.function(user), call) == site.function) {
        earlier.push_back({user, call.operands[1 + site.value]});
      }
    }
  }
  return earlier;
}

// Whether the index is that of a range over the same slice. go/ssa compares it with the length as soon as it has grown.
bool is_ranged_over(const ir::Function& function, const ir::Value& access) {
  const ir::Value& index = function.values[access.operands[1]];
  if (index.op != Op::BinOp || function.values[index.operands[0]].op != Op::Phi ||
      function.values[index.operands[0]].texts[0] != "rangeindex") {
    return false;
  }
  const ir::Value& test = function.values[access.operands[1] + 1];
  return test.op == Op::BinOp && test.operands[0] == access.operands[1] && test.texts[0] == "<" &&
         is_builtin(function.values[test.operands[1]], "len") &&
         function.values[test.operands[1]].operands[1] == access.operands[0];
}

}  // namespace

ir::ValueId base_of(const ir::Function& function, ir::ValueId address) {
  while (function.values[address].op == Op::FieldAddr || function.values[address].op == Op::IndexAddr) {
    address = function.values[address].operands[0];
  }
  return address;
}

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

std::optional<std::vector<ir::ValueId>> listed_arguments(const ir::Function& function, ir::ValueId slice) {
  std::vector<ir::ValueId> listed;
  const ir::Value& passed = function.values[slice];
  if (passed.op == Op::Const) {
    return listed;
  }
  const ir::ValueId array = passed.op == Op::Slice ? passed.operands[0] : ir::none;
  if (array == ir::none || function.values[array].op != Op::Alloc || function.values[array].texts[0] != "varargs") {
    return {};
  }
  for (ir::ValueId at = array; at < slice; ++at) {
    if (const ir::Value& value = function.values[at];
        value.op == Op::Store && base_of(function, value.operands[0]) == array) {
      listed.push_back(value.operands[1]);
    }
  }
  return listed;
}

bool is_still_private(const ir::Function& function, ir::ValueId access) {
  const ir::ValueId variable = base_of(function, function.values[access].operands[0]);
  if (function.values[variable].op != Op::Alloc) {
    return false;
  }
  const auto shares = [&](const ir::Value& value) {
    const bool accesses =
        value.op == Op::Load || value.op == Op::Store || value.op == Op::FieldAddr || value.op == Op::IndexAddr;
    return std::any_of(value.operands.begin() + (accesses ? 1 : 0), value.operands.end(), [&](ir::ValueId operand) {
      return operand != ir::none && base_of(function, operand) == variable;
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
    const ir::Block& block = *std::ranges::upper_bound(function.blocks, at, {}, &ir::Block::end);
    for (; at < block.end; ++at) {
      if (at == access && shared) {
        return false;
      }
      shared = at != variable && (shared || shares(function.values[at]));
    }
    for (const BlockId next : block.next) {
      open.emplace_back(function.blocks[next].first, shared);
    }
  }
  return true;
}

bool checks_its_operands(const Catalog& catalog, Site site) {
  const ir::Function& function = catalog.function(site.function);
  const ir::Value& value = function.values[site.value];
  const auto in = [&](std::size_t index) -> const ir::Value& { return function.values[value.operands[index]]; };
  const auto varies_from = [&](std::size_t first) {
    return std::any_of(value.operands.begin() + first, value.operands.end(), [&](ir::ValueId operand) {
      return operand != ir::none && function.values[operand].op != Op::Const;
    });
  };
  // What an interface holds may not be comparable.
  const auto has_interface = [&](const ir::Value& operand) {
    return operand.op != Op::Const && std::ranges::any_of(catalog.shapes().lanes(operand.type), [&](const Lane& lane) {
             return lane.kind == LaneKind::Tag && catalog.type(lane.type).kind == TypeKind::Interface;
           });
  };
  switch (value.op) {
    case Op::Index:
    case Op::IndexAddr:
    case Op::Slice:
      // The compiler checks constant indices into an array.
      return (in(0).op != Op::Alloc || varies_from(1)) && (value.op == Op::Slice || !is_ranged_over(function, value));
    case Op::SliceToArrayPointer:
      return true;
    case Op::MakeChan:
    case Op::MakeSlice:
      return varies_from(0) && !std::ranges::all_of(value.operands, [&](ir::ValueId size) {
               return is_builtin(function.values[size], "len") || function.values[size].op == Op::Const;
             });
    case Op::Lookup:
      return catalog.type(in(0).type).kind != TypeKind::Map || has_interface(in(1));
    case Op::MapUpdate:
      return has_interface(in(1));
    case Op::Builtin:
      return value.texts[0] == "delete" && has_interface(in(2));
    case Op::TypeAssert:
      return catalog.type(value.type).kind != TypeKind::Tuple;
    case Op::BinOp: {
      const std::string& sign = value.texts[0];
      if (sign == "==" || sign == "!=") {
        const auto is_named = [&](const ir::Value& operand) {
          return operand.op == Op::Load && function.values[operand.operands[0]].op == Op::Global &&
                 catalog.is_sentinel_error(function.values[operand.operands[0]].numbers[0]);
        };
        return has_interface(in(0)) && has_interface(in(1)) && !is_named(in(0)) && !is_named(in(1));
      }
      const bool shifts = (sign == "<<" || sign == ">>") && !catalog.shapes().is_unsigned(in(1).type);
      return (shifts || sign == "/" || sign == "%") && varies_from(1) &&
             catalog.shapes().lanes(in(1).type)[0].kind == LaneKind::Number;
    }
    default:
      return false;
  }
}

}  // namespace chanwatch::fragments
