#include "static/slicing/sites.hpp"

#include <map>

namespace chanwatch::slicing {

Sites::Sites(Model& model, alias::Analysis& analysis, inference::Tables& tables)
    : model_(model),
      analysis_(analysis),
      program_(analysis.program()),
      tables_(tables),
      instances_(program_.functions.size()),
      shared_cells_(analysis.escapes().shared_cells()),
      escaped_objects_(analysis.escapes().escaped_objects()) {
  for (alias::InstanceId id = alias::Analysis::root_count; id < analysis.instances().size(); ++id) {
    if (analysis.instances()[id].reached) {
      instances_[analysis.instances()[id].function].push_back(id);
    }
  }
  for (const alias::InstanceId callee : analysis.instances()[alias::Analysis::Reflection].calls.at(0)->callees) {
    called_by_reflection_.insert(analysis.instances()[callee].function);
  }
}

std::vector<std::uint32_t> Sites::functions(ir::FunctionId function, ir::ValueId value) {
  if (const ir::FunctionId named = ir::function_of(program_.functions[function], value); named != ir::none) {
    return {static_cast<std::uint32_t>(named)};
  }
  std::vector<std::uint32_t> found;
  for (const alias::InstanceId id : instances_[function]) {
    analysis_.graph().members(analysis_.node(id, value)).for_each([&](alias::Location location) {
      if (const ir::FunctionId closure = analysis_.heap().object_at(location).function; closure != ir::none) {
        found.push_back(closure);
      }
    });
  }
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

slice::FunctionId Sites::function_of(alias::InstanceId id) const {
  return id < alias::Analysis::root_count ? program_.functions.size() + id : analysis_.instances()[id].function;
}

slice::Site Sites::site(ir::FunctionId function, ir::ValueId call) {
  std::vector<const alias::Targets*> all;
  for (const alias::InstanceId id : instances_[function]) {
    all.push_back(analysis_.instances()[id].calls.at(call));
  }
  return merge(all);
}

slice::Site Sites::root(alias::InstanceId id) {
  const alias::Targets* targets = analysis_.instances()[id].calls.at(0);
  slice::Site site = merge({&targets, 1});
  site.flags |= slice::Site::Blind;
  return site;
}

slice::Site Sites::merge(std::span<const alias::Targets* const> all) {
  slice::Site site;
  std::vector<std::uint32_t> callees;
  std::map<Action, std::vector<ListId>> effects;
  for (const alias::Targets* targets : all) {
    for (const alias::InstanceId callee : targets->callees) {
      callees.push_back(function_of(callee));
    }
    callees.insert(callees.end(), targets->built_ins.begin(), targets->built_ins.end());
    for (const alias::Effect& effect : targets->effects) {
      effects[effect.action].push_back(tables_.objects(effect.objects));
    }
    site.flags |= (targets->optional ? slice::Site::Optional : 0U) | (targets->opaque ? slice::Site::Opaque : 0U);
    site.flags |= targets->built_ins.empty() ? 0U : slice::Site::Blind;
  }
  site.flags |= callees.empty() ? slice::Site::Optional : 0U;
  site.callees = tables_.shared_list(std::move(callees));
  std::vector<std::uint32_t> pairs;
  for (auto& [action, lists] : effects) {
    pairs.insert(pairs.end(), {static_cast<std::uint32_t>(action), unite(std::move(lists))});
  }
  site.effects = add_run(model_.slice, pairs);
  return site;
}

// An operation that names no object may be on any that escaped.
ListId Sites::unite(std::vector<ListId> lists) {
  std::ranges::sort(lists);
  lists.erase(std::ranges::unique(lists).begin(), lists.end());
  if (lists.size() <= 1) {
    return lists.empty() ? 0 : lists.front();
  }
  const auto [known, added] = unions_.try_emplace(lists);
  if (added) {
    std::vector<ObjectId> objects;
    for (const ListId list : lists) {
      objects.insert(objects.end(), model_.list(list).begin(), model_.list(list).end());
    }
    for (ObjectId id = 0; lists.front() == 0 && id < model_.objects.size(); ++id) {
      if (model_.objects[id].escaped) {
        objects.push_back(id);
      }
    }
    known->second = tables_.shared_list(std::move(objects));
  }
  return known->second;
}

ListId Sites::objects(ir::FunctionId function, ir::ValueId value) {
  std::vector<ListId> lists;
  for (const alias::InstanceId id : instances_[function]) {
    lists.push_back(tables_.objects(analysis_.node(id, value)));
  }
  return unite(std::move(lists));
}

bool Sites::is_shared(ir::FunctionId function, ir::ValueId address) {
  const ir::Type& type = program_.types[program_.functions[function].values[address].type];
  alias::Layout& layout = analysis_.layout();
  const std::uint32_t width =
      layout.width(type.elem) + layout.width(type.key) + (type.kind == ir::TypeKind::Chan ? 1 : 0);
  return std::ranges::any_of(instances_[function], [&](alias::InstanceId id) {
    const alias::NodeId node = analysis_.graph().representative(analysis_.node(id, address));
    const auto [known, added] = shared_.try_emplace({node, width}, false);
    if (added) {
      analysis_.graph().members(node).for_each([&, &found = known->second](alias::Location first) {
        for (std::uint32_t cell = 0; cell < width && !found; ++cell) {
          found = shared_cells_.contains(first + cell);
        }
      });
    }
    return known->second;
  });
}

// Reflection copies from one escaped object to another, so they all share the first bit.
std::optional<Sites::Filter> Sites::filter_of(alias::NodeId node) {
  const auto [known, added] = filters_.try_emplace(analysis_.graph().representative(node));
  if (added) {
    constexpr std::uint32_t bits = 32 * slice::filter_words;
    Filter filter{};
    bool is_placed = node != alias::no_node;
    analysis_.graph().members(node).for_each([&](alias::Location location) {
      const alias::HeapObject& object = analysis_.heap().object_at(location);
      bool is_escaped = escaped_objects_.contains(object.first);
      const ir::TypeKind kind = object.type == ir::none ? ir::TypeKind::Basic : program_.types[object.type].kind;
      for (std::uint32_t cell = 0;
           (kind == ir::TypeKind::Map || kind == ir::TypeKind::Chan) && cell < analysis_.heap().cells_of(object);
           ++cell) {
        is_escaped = is_escaped || shared_cells_.contains(object.first + cell);
      }
      const std::uint32_t bit = is_escaped ? 0 : 1 + (object.first * 40503ULL % 65521 % (bits - 1));
      filter.at(bit / 32) |= 1U << (bit % 32);
      is_placed = is_placed && object.kind != alias::ObjectKind::Opaque;
    });
    known->second = is_placed ? std::optional(filter) : std::nullopt;
  }
  return known->second;
}

slice::Run Sites::makers(ir::FunctionId function, ir::ValueId address) {
  Filter all{};
  for (const alias::InstanceId id : instances_[function]) {
    const std::optional<Filter> filter = filter_of(analysis_.node(id, address));
    if (!filter) {
      return 0;
    }
    std::ranges::transform(all, *filter, all.begin(), std::bit_or());
  }
  const auto [known, added] = filter_runs_.try_emplace(all);
  if (added && all != Filter{}) {
    known->second = add_run(model_.slice, all);
  }
  return known->second;
}

// Only the deferred function itself can recover, but the compiler's wrappers and reflect do not count as callers.
bool Sites::recovers(alias::InstanceId id, int depth) {
  const alias::Instance& instance = analysis_.instances()[id];
  if (instance.function == ir::none || depth > 3) {
    return true;
  }
  if (const auto known = recovers_.find(id); known != recovers_.end()) {
    return known->second;
  }
  const ir::Function& function = program_.functions[instance.function];
  bool found = std::ranges::any_of(
      function.values, [](const ir::Value& value) { return ir::is_builtin(value, ir::BuiltinName::Recover); });
  for (ir::ValueId at = 0; function.kind == ir::FunctionKind::Wrapper && at < std::ssize(function.values); ++at) {
    found = found || (function.values[at].is_call() &&
                      std::ranges::any_of(instance.calls.at(at)->callees, [&](alias::InstanceId callee) {
                        return callee != id && recovers(callee, depth + 1);
                      }));
  }
  return recovers_[id] = found;
}

bool Sites::may_recover(ir::FunctionId function, ir::ValueId defer) {
  return std::ranges::any_of(instances_[function], [&](alias::InstanceId id) {
    return std::ranges::any_of(analysis_.instances()[id].calls.at(defer)->callees,
                               [&](alias::InstanceId callee) { return recovers(callee, 0); });
  });
}

}  // namespace chanwatch::slicing
