#include "static/role/flow.hpp"

#include <algorithm>

namespace chanwatch::role {
namespace {

using ir::Op;

constexpr std::size_t most_followed = 500;

}  // namespace

std::int32_t block_of(const ir::Function& function, ir::ValueId id) {
  return static_cast<std::int32_t>(std::ranges::upper_bound(function.blocks, id, {}, &ir::Block::end) -
                                   function.blocks.begin());
}

bool leads_to(const ir::Function& function, ir::ValueId from, ir::ValueId to, ir::ValueId barrier) {
  std::vector<bool> seen(function.blocks.size());
  std::vector<std::pair<std::int32_t, ir::ValueId>> work{
      {from == ir::none ? 0 : block_of(function, from), std::max(from + 1, function.blocks.front().first)}};
  while (!work.empty()) {
    const auto [block, first] = work.back();
    work.pop_back();
    const bool is_barred = barrier >= first && barrier < function.blocks[block].end;
    if (to >= first && to < (is_barred ? barrier : function.blocks[block].end)) {
      return true;
    }
    for (const std::int32_t next : function.blocks[block].next) {
      if (!is_barred && !seen[next]) {
        seen[next] = true;
        work.emplace_back(next, function.blocks[next].first);
      }
    }
  }
  return false;
}

ir::ValueId range_counter_of(const ir::Function& function, ir::ValueId index) {
  const ir::Value& value = function.values[index];
  if (value.op != Op::BinOp) {
    return ir::none;
  }
  const ir::Value& phi = function.values[value.operands[0]];
  return phi.op == Op::Phi && phi.texts[0] == "rangeindex" ? value.operands[0] : ir::none;
}

Flow::Flow(alias::Analysis& analysis)
    : analysis_(analysis), callers_(analysis.instances().size()), makers_(callers_.size()), listings_(callers_.size()) {
  for (InstanceId instance = 0; instance < callers_.size(); ++instance) {
    for (const auto& [call, targets] : analysis.instances()[instance].calls) {
      for (const InstanceId callee : targets->callees) {
        callers_[callee].push_back({instance, call});
      }
    }
    if (analysis.instances()[instance].reached && has_code(instance)) {
      for (ir::ValueId id = 0; id < std::ssize(function_of(instance).values); ++id) {
        note({instance, id});
      }
    }
  }
  std::ranges::for_each(callers_, std::ranges::sort);
}

void Flow::note(Site site) {
  const ir::Value& value = (*this)[site];
  const std::vector<ir::Type>& types = analysis_.program().types;
  const auto is_function = [&](ir::TypeId type) { return type != ir::none && types[type].kind == ir::TypeKind::Func; };
  if (value.op == Op::MakeClosure) {
    for (const InstanceId closure : functions_in(site)) {
      makers_[closure].push_back(site);
    }
  } else if (value.op == Op::Store) {
    stores_.push_back(site);
    if ((*this)[operand(site, 0)].op == Op::IndexAddr && is_function((*this)[operand(site, 1)].type)) {
      for (const InstanceId listed : functions_in(operand(site, 1))) {
        listings_[listed].push_back(site);
      }
    }
  } else if (value.op == Op::Builtin && (value.texts[0] == "copy" || value.texts[0] == "append")) {
    const Site source = operand(site, 2);
    if ((*this)[source].op == Op::Slice && (*this)[operand(source, 0)].op == Op::Alloc &&
        block_of(function_of(site.instance), source.value) == block_of(function_of(site.instance), site.value) &&
        users_of(source).size() == 1 && source != operand(site, 1)) {
      return;
    }
    copies_.push_back(site);
    if (is_function(types[(*this)[source].type].elem)) {
      for (const alias::Location cell : cells_at(source)) {
        for (const InstanceId listed : functions_at(analysis_.graph().content(cell))) {
          listings_[listed].push_back(site);
        }
      }
    }
  }
}

std::vector<Site> Flow::users_of(Site site) const {
  std::vector<Site> users;
  for (Site each{site.instance, 0}; each.value < std::ssize(function_of(site.instance).values); ++each.value) {
    if (std::ranges::count((*this)[each].operands, site.value) != 0) {
      users.push_back(each);
    }
  }
  return users;
}

std::vector<Site> Flow::writers_of(Site element) {
  const std::vector<ir::Type>& types = analysis_.program().types;
  const auto is_alike = [&](Site other) {
    return types[(*this)[other].type].elem == types[(*this)[element].type].elem;
  };
  const std::vector<alias::Location> cells = cells_at(element);
  std::vector<Site> writers;
  std::ranges::copy_if(copies_, std::back_inserter(writers), [&](Site copy) { return is_alike(operand(copy, 1)); });
  std::ranges::copy_if(stores_, std::back_inserter(writers), [&](Site store) {
    const Site address = operand(store, 0);
    return ((*this)[address].op == Op::IndexAddr && is_alike(address)) ||
           std::ranges::find_first_of(cells, cells_at(address)) != cells.end();
  });
  return writers;
}

std::vector<InstanceId> Flow::functions_in(Site site) {
  return functions_at(analysis_.node(site.instance, site.value));
}

std::vector<InstanceId> Flow::functions_at(alias::NodeId node) {
  std::vector<InstanceId> found;
  analysis_.graph().members(node).for_each([&](alias::Location location) {
    const alias::HeapObject& closure = analysis_.heap().object_at(location);
    if (const InstanceId known = analysis_.find_instance(closure.function, closure.context);
        known != alias::no_instance) {
      found.push_back(known);
    }
  });
  return found;
}

const ir::Function& Flow::function_of(InstanceId instance) const {
  return analysis_.program().functions[analysis_.instances()[instance].function];
}

const ir::Function* Flow::named_callee(Site call) const {
  return (*this)[call].op == Op::Call && (*this)[operand(call, 0)].op == Op::Function
             ? &analysis_.program().functions[(*this)[operand(call, 0)].numbers[0]]
             : nullptr;
}

bool Flow::passes_operands(Site call) const {
  const alias::Targets& targets = targets_of(call);
  const auto is_given_them = [&](InstanceId callee) {
    const ir::Value& value = (*this)[call];
    return has_code(callee) &&
           function_of(callee).params == std::ssize(value.operands) - (value.op == Op::Invoke ? 0 : 1);
  };
  return has_code(call.instance) && !targets.optional && targets.effects.empty() && !targets.callees.empty() &&
         std::ranges::all_of(targets.callees, is_given_them);
}

Site Flow::argument(Site call, ir::ValueId parameter) const {
  return operand(call, parameter + ((*this)[call].op == Op::Invoke ? 0 : 1));
}

Site Flow::binding(Site maker, Site capture) const {
  return operand(maker, 1 + capture.value - function_of(capture.instance).params);
}

ir::ValueId Flow::variable_of(Site address, std::vector<std::int32_t>& fields) const {
  for (; (*this)[address].op == Op::FieldAddr; address = operand(address, 0)) {
    fields.insert(fields.begin(), (*this)[address].numbers[0]);
  }
  return (*this)[address].op == Op::Alloc ? address.value : ir::none;
}

std::vector<alias::Location> Flow::cells_at(Site address) {
  std::vector<alias::Location> cells;
  const std::uint32_t width = analysis_.layout().width(analysis_.program().types[(*this)[address].type].elem);
  analysis_.graph().members(analysis_.node(address.instance, address.value)).for_each([&](alias::Location first) {
    for (std::uint32_t offset = 0; offset < width; ++offset) {
      cells.push_back(first + offset);
    }
  });
  return cells;
}

bool Flow::is_set_once(Site load) {
  // No store shows what append and copy write.
  Site whole = operand(load, 0);
  while ((*this)[whole].op == Op::FieldAddr) {
    whole = operand(whole, 0);
  }
  if ((*this)[whole].op == Op::IndexAddr) {
    return false;
  }
  if (!rewritten_) {
    rewritten_.emplace();
    for (const Site store : stores_) {
      std::vector<std::int32_t> fields;
      const std::vector<alias::Location> cells = cells_at(operand(store, 0));
      const ir::ValueId variable = variable_of(operand(store, 0), fields);
      if (!cells.empty() &&
          (variable == ir::none || leads_to(function_of(store.instance), store.value, store.value, variable))) {
        rewritten_->insert(cells.begin(), cells.end());
      }
    }
  }
  const std::vector<alias::Location> cells = cells_at(operand(load, 0));
  return !cells.empty() &&
         std::ranges::none_of(cells, [&](alias::Location cell) { return rewritten_->contains(cell); });
}

bool Flow::is_never_nil(Site site) {
  std::set<Site> seen;
  return is_never_nil(site, seen);
}

// A variable that closures share, and that is given its value as it is declared.
bool Flow::holds_no_nil(Site address, std::set<Site>& seen) {
  if ((*this)[address].op == Op::Capture) {
    return std::ranges::all_of(makers_of(address.instance),
                               [&](Site maker) { return holds_no_nil(binding(maker, address), seen); });
  }
  const ir::Function& function = function_of(address.instance);
  bool is_set = false;
  for (ir::ValueId id = 0; (*this)[address].op == Op::Alloc && id < std::ssize(function.values); ++id) {
    const ir::Value& user = function.values[id];
    if (std::ranges::count(user.operands, address.value) == 0) {
      continue;
    }
    const bool sets = user.op == Op::Store && user.operands[0] == address.value;
    if (sets ? !is_never_nil({address.instance, user.operands[1]}, seen) : !is_set) {
      return false;
    }
    is_set = is_set || block_of(function, id) == block_of(function, address.value);
  }
  return is_set;
}

bool Flow::is_never_nil(Site site, std::set<Site>& seen) {
  if (!seen.insert(site).second || seen.size() > most_followed) {
    return seen.size() <= most_followed;
  }
  const ir::Value& value = (*this)[site];
  const auto returns_no_nil = [&](Site call, std::size_t index) {
    const auto is_sound = [&](InstanceId callee) {
      return std::ranges::all_of(function_of(callee).values, [&](const ir::Value& each) {
        return each.op != Op::Return || is_never_nil({callee, each.operands[index]}, seen);
      });
    };
    return (*this)[call].is_call() && passes_operands(call) && std::ranges::all_of(targets_of(call).callees, is_sound);
  };
  switch (value.op) {
    case Op::Alloc:
    case Op::FieldAddr:
    case Op::Function:
    case Op::Global:
    case Op::IndexAddr:
    case Op::MakeChan:
    case Op::MakeClosure:
    case Op::MakeInterface:
    case Op::MakeMap:
      return true;
    case Op::ChangeInterface:
    case Op::ChangeType:
    case Op::Phi:
      return std::ranges::all_of(value.operands,
                                 [&](ir::ValueId each) { return is_never_nil({site.instance, each}, seen); });
    case Op::Param:
      return std::ranges::all_of(callers_of(site.instance), [&](Site call) {
        return passes_operands(call) && ((*this)[call].op != Op::Invoke || site.value > 0) &&
               is_never_nil(argument(call, site.value), seen);
      });
    case Op::Capture:
      return std::ranges::all_of(makers_of(site.instance),
                                 [&](Site maker) { return is_never_nil(binding(maker, site), seen); });
    case Op::Load:
      return is_set_once(site) && holds_no_nil(operand(site, 0), seen);
    case Op::Call:
    case Op::Invoke:
      return returns_no_nil(site, 0);
    case Op::Extract:
      return returns_no_nil(operand(site, 0), value.numbers[0]);
    default:
      return false;
  }
}

}  // namespace chanwatch::role
