#include "static/role/flow.hpp"

#include <algorithm>

namespace chanwatch::role {
namespace {

using ir::Op;

constexpr std::size_t most_followed = 500;

}  // namespace

std::span<const ir::ValueId> arguments_of(const ir::Value& call) {
  return call.op == Op::Invoke ? ir::as<ir::Invoke>(call).receiver_and_arguments : ir::as<ir::AnyCall>(call).arguments;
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
    if ((*this)[address_of(site)].op == Op::IndexAddr && is_function((*this)[stored_by(site)].type)) {
      for (const InstanceId listed : functions_in(stored_by(site))) {
        listings_[listed].push_back(site);
      }
    }
  } else if (ir::is_builtin(value, ir::BuiltinName::Copy) || ir::is_builtin(value, ir::BuiltinName::Append)) {
    const Site source = argument(site, 1);
    if ((*this)[source].op == Op::Slice && (*this)[base_of(source)].op == Op::Alloc &&
        ir::block_of(function_of(site.instance), source.value) ==
            ir::block_of(function_of(site.instance), site.value) &&
        users_of(source).size() == 1 && source != argument(site, 0)) {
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
  for (const ir::ValueId user : ir::users_of(function_of(site.instance), site.value)) {
    users.push_back(site.with(user));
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
  std::ranges::copy_if(copies_, std::back_inserter(writers), [&](Site copy) { return is_alike(argument(copy, 0)); });
  std::ranges::copy_if(stores_, std::back_inserter(writers), [&](Site store) {
    const Site address = address_of(store);
    return ((*this)[address].op == Op::IndexAddr && is_alike(address)) ||
           std::ranges::find_first_of(cells, cells_at(address)) != cells.end();
  });
  return writers;
}

std::vector<alias::Location> Flow::members(alias::NodeId node) const {
  std::vector<alias::Location> found;
  analysis_.graph().members(node).for_each([&](alias::Location each) { found.push_back(each); });
  return found;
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

Site Flow::address_of(Site load_or_store) const {
  const ir::Value& value = (*this)[load_or_store];
  return load_or_store.with(value.op == Op::Load ? ir::as<ir::Load>(value).address : ir::as<ir::Store>(value).address);
}

const ir::Function* Flow::named_callee(Site call) const {
  const auto named =
      (*this)[call].op == Op::Call ? ir::as_if<ir::FunctionValue>((*this)[callee_of(call)]) : std::nullopt;
  return named ? &analysis_.program().functions[named->function] : nullptr;
}

stdlib::Function Flow::library_callee(Site call) const {
  const ir::Function* callee = named_callee(call);
  return callee == nullptr ? stdlib::Function{} : stdlib::lookup(analysis_.program(), *callee);
}

bool Flow::passes_operands(Site call) const {
  const alias::Targets& targets = targets_of(call);
  const auto is_given_them = [&](InstanceId callee) {
    return has_code(callee) && function_of(callee).params == std::ssize(arguments_of((*this)[call]));
  };
  return has_code(call.instance) && !targets.optional && targets.effects.empty() && !targets.callees.empty() &&
         std::ranges::all_of(targets.callees, is_given_them);
}

Site Flow::binding(Site maker, Site capture) const {
  return maker.with(as<ir::MakeClosure>(maker).bindings[capture.value - function_of(capture.instance).params]);
}

ir::ValueId Flow::variable_of(Site address, std::vector<std::int32_t>& fields) const {
  for (; (*this)[address].op == Op::FieldAddr; address = base_of(address)) {
    fields.insert(fields.begin(), as<ir::FieldAccess>(address).field);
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
  Site whole = address_of(load);
  while ((*this)[whole].op == Op::FieldAddr) {
    whole = base_of(whole);
  }
  if ((*this)[whole].op == Op::IndexAddr) {
    return false;
  }
  if (!rewritten_) {
    rewritten_.emplace();
    for (const Site store : stores_) {
      std::vector<std::int32_t> fields;
      const std::vector<alias::Location> cells = cells_at(address_of(store));
      const ir::ValueId variable = variable_of(address_of(store), fields);
      if (!cells.empty() &&
          (variable == ir::none || ir::leads_to(function_of(store.instance), store.value, store.value, variable))) {
        rewritten_->insert(cells.begin(), cells.end());
      }
    }
  }
  const std::vector<alias::Location> cells = cells_at(address_of(load));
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
  for (const Site user : (*this)[address].op == Op::Alloc ? users_of(address) : std::vector<Site>()) {
    const bool sets = (*this)[user].op == Op::Store && address_of(user) == address;
    if (sets ? !is_never_nil(stored_by(user), seen) : !is_set) {
      return false;
    }
    is_set = is_set || ir::block_of(function, user.value) == ir::block_of(function, address.value);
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
        return each.op != Op::Return || is_never_nil({callee, ir::as<ir::Return>(each).results[index]}, seen);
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
      return std::ranges::all_of(value.uses(),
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
      return is_set_once(site) && holds_no_nil(address_of(site), seen);
    case Op::Call:
    case Op::Invoke:
      return returns_no_nil(site, 0);
    case Op::Extract:
      return returns_no_nil(site.with(as<ir::Extract>(site).tuple), as<ir::Extract>(site).index);
    default:
      return false;
  }
}

}  // namespace chanwatch::role
