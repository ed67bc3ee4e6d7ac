#include "static/role/origins/search.hpp"

#include <algorithm>

#include "static/role/origins/run_counter.hpp"

namespace chanwatch::role {
namespace {

using ir::Op;

constexpr std::size_t longest_path = 16;
constexpr std::size_t deepest = 48;
constexpr std::size_t most_queries = 3'000;

bool take(std::vector<Step>& path, Step::Kind kind, std::int32_t number = 0) {
  if (path.empty() || path.back() != Step{kind, number}) {
    return false;
  }
  path.pop_back();
  return true;
}

bool heads_loop(const ir::Function& function, ir::ValueId phi) {
  return std::ranges::any_of(ir::as<ir::Phi>(function.values[phi]).blocks, [&](std::int32_t before) {
    return !ir::leads_to(function, ir::none, function.blocks[before].end - 1, phi);
  });
}

std::set<Origin> by_way_of(const std::set<Origin>& origins, const std::vector<Site>& holder) {
  std::set<Origin> routed;
  for (Origin origin : origins) {
    if (!origin.is_single) {
      origin.route.insert(origin.route.end(), holder.begin(), holder.end());
    }
    routed.insert(std::move(origin));
  }
  return routed;
}

Site first_equal(const Flow& flow, Site load);

bool are_equal(const Flow& flow, Site one, Site other) {
  if (one == other || flow[one].op != flow[other].op) {
    return one == other;
  }
  const auto have_equal_bases = [&] { return are_equal(flow, flow.base_of(one), flow.base_of(other)); };
  switch (flow[one].op) {
    case Op::Const:
      return flow.as<ir::Const>(one).text == flow.as<ir::Const>(other).text;
    case Op::FieldAddr:
      return flow.as<ir::FieldAccess>(one).field == flow.as<ir::FieldAccess>(other).field && have_equal_bases();
    case Op::IndexAddr:
    case Op::Lookup:
      return have_equal_bases() && are_equal(flow, one.with(flow.as<ir::IndexAccess>(one).index),
                                             other.with(flow.as<ir::IndexAccess>(other).index));
    default:
      return flow[one].op == Op::Load && first_equal(flow, one) == first_equal(flow, other);
  }
}

// An earlier load of the same element, with nothing between that could change it.
Site first_equal(const Flow& flow, Site load) {
  const ir::Function& function = flow.function_of(load.instance);
  const ir::ValueId start = function.blocks[ir::block_of(function, load.value)].first;
  for (Site each = load; each.value-- > start;) {
    const ir::Value& value = flow[each];
    if (value.op == Op::Store || value.op == Op::Send || value.op == Op::Receive || value.op == Op::Select ||
        ir::is_call(value, ir::CallMode::Call)) {
      break;
    }
    if (value.op == Op::Load && are_equal(flow, flow.address_of(each), flow.address_of(load))) {
      return first_equal(flow, each);
    }
  }
  return load;
}

}  // namespace

bool OriginSearch::is_in_role(const Query& query) const {
  return role_map_.roles_of((query.calls.empty() ? query.site : query.calls.front()).instance) != 0;
}

bool OriginSearch::is_of_other_session(InstanceId instance) const {
  std::uint64_t roles = 0;
  for (const RoleCall& role_call : role_calls_) {
    if (role_map_.below(role_call.root).contains(instance)) {
      return false;
    }
    roles |= role_map_.roles_of(role_call.root);
  }
  const std::uint64_t runners = role_map_.roles_of(instance);
  return runners != 0 && (runners & ~roles) == 0;
}

Trace OriginSearch::trace(const Operation& operation, const std::vector<Site>& calls) {
  use_ = calls;
  use_.push_back({operation.instance, operation.value});
  const Found found = resolve({{operation.instance, operation.channel}, {}, calls, calls.size()});
  Trace trace = trace_;
  for (Origin origin : found) {
    const auto makes_it = [&](const RoleCall& role_call) {
      return role_map_.below(role_call.root).contains(origin.sites.front().instance);
    };
    if (!origin.is_single && std::ranges::none_of(role_calls_, makes_it)) {
      trace.routes.insert(origin.route);
    }
    origin.route.clear();
    trace.origins.insert(std::move(origin));
  }
  for (const Site round : rounds_) {
    const ir::Function& function = flow_.function_of(round.instance);
    trace.is_stale = trace.is_stale || std::ranges::any_of(producers_, [&](Site producer) {
                       return producer.instance == round.instance && producer != round &&
                              (flow_[round].op == Op::Param || (ir::leads_to(function, round.value, producer.value) &&
                                                                ir::leads_to(function, producer.value, round.value)));
                     });
  }
  // A peer that makes a channel for each message waits on the last one.
  for (const Origin& origin : trace.origins) {
    for (const RoleCall& role_call : role_calls_) {
      if (is_superseded_ && !origin.is_single &&
          role_map_.below(role_call.root).contains(origin.sites.front().instance)) {
        trace.is_stale = trace.is_stale || !counter_.is_once_for_each(origin.sites.front(), {role_call.root});
      }
    }
  }
  return trace;
}

OriginSearch::Found OriginSearch::resolve(const Query& query) {
  if (query.path.size() > longest_path || query.calls.size() > deepest || known_.size() > most_queries) {
    trace_.is_stale = true;
    return {};
  }
  const auto [known, added] = known_.try_emplace(query);
  if (!added) {
    return known->second;
  }
  const std::vector<Channel> channels = query.path.empty() ? flow_.pointees(query.site) : std::vector<Channel>();
  if (channels.size() == 1 && counter_.is_single(channels.front())) {
    const alias::HeapObject& made = operations_.analysis().heap().object_at(channels.front());
    return known->second = {{{{made.maker, made.site}}, {}, true}};
  }
  return known->second = follow(query);
}

// What cannot be followed further is an origin itself.
OriginSearch::Found OriginSearch::stop(const Query& query, bool is_fresh) {
  Origin origin{{query.calls.begin() + static_cast<std::ptrdiff_t>(query.given), query.calls.end()}, query.path};
  origin.sites.push_back(query.site);
  origin.is_fresh = is_fresh;
  producers_.insert(query.calls.begin(), query.calls.end());
  producers_.insert(query.site);
  return {origin};
}

// Outside the roles, a value with several sources is still one value to all that get it from here.
OriginSearch::Found OriginSearch::joined(const Query& query, Found found, bool is_fresh) {
  return found.size() > 1 && !is_in_role(query) ? stop(query, is_fresh) : std::move(found);
}

// Each call of it has it from the last run of its maker, so what it has captured is as recent as its arguments.
bool OriginSearch::is_called_where_made(InstanceId closure) {
  const Trace before = trace_;
  const bool is_direct = std::ranges::all_of(flow_.callers_of(closure), [&](Site call) {
    return flow_.passes_operands(call) && flow_[call].op == Op::Call &&
           std::ranges::all_of(resolve({flow_.callee_of(call)}), [&](const Origin& each) {
             return each.sites.size() == 1 && each.route.empty() &&
                    (flow_[each.sites.front()].op == Op::MakeClosure || flow_[each.sites.front()].op == Op::Function);
           });
  });
  trace_.is_received = before.is_received;
  return is_direct;
}

// By a recursive call, or in a goroutine that the instance starts.
bool OriginSearch::may_run_after(InstanceId instance, const Origin& origin) {
  const InstanceId maker = origin.sites.front().instance;
  const auto [known, added] = context_.above.try_emplace(maker);
  if (added) {
    known->second = operations_.leading_to({maker}, [](InstanceId, ir::CallMode) { return true; });
  }
  return !origin.is_single && known->second.contains(instance);
}

OriginSearch::Found OriginSearch::from_makers(const Query& query) {
  Found found;
  for (const Site maker : flow_.makers_of(query.site.instance)) {
    found.merge(resolve({flow_.binding(maker, query.site), query.path}));
  }
  trace_.is_given = true;
  return std::ranges::all_of(found, &Origin::is_single) || is_called_where_made(query.site.instance)
             ? found
             : by_way_of(found, {{query.site.instance}});
}

OriginSearch::Found OriginSearch::follow(Query query) {
  const Site site = query.site;
  const ir::Value& value = flow_[site];
  const std::vector<ir::Type>& types = operations_.program().types;
  Found found;
  switch (value.op) {
    case Op::Const:
      return {};
    case Op::ChangeInterface:
    case Op::ChangeType:
      query.site.value = ir::as<ir::Conversion>(value).x;
      break;
    case Op::Extract:
      query.site.value = ir::as<ir::Extract>(value).tuple;
      query.path.push_back({Step::Kind::Field, ir::as<ir::Extract>(value).index});
      break;
    case Op::Field:
      query.site = flow_.base_of(site);
      query.path.push_back({Step::Kind::Field, ir::as<ir::FieldAccess>(value).field});
      break;
    case Op::FieldAddr:
      if (!take(query.path, Step::Kind::Load)) {
        return stop(query);
      }
      query.site = flow_.base_of(site);
      query.path.insert(query.path.end(),
                        {{Step::Kind::Field, ir::as<ir::FieldAccess>(value).field}, {Step::Kind::Load}});
      break;
    case Op::Load:
      if (!flow_.is_set_once(site)) {
        query.site = first_equal(flow_, site);
        return stop(query, counter_.is_fresh_element(query.site, query.path));
      }
      query.site = flow_.address_of(site);
      query.path.push_back({Step::Kind::Load});
      break;
    case Op::MakeInterface:
      query.site.value = ir::as<ir::Conversion>(value).x;
      if (!take(query.path, Step::Kind::Unbox, flow_[query.site].type)) {
        return {};
      }
      break;
    case Op::TypeAssert:
      query.site.value = ir::as<ir::TypeAssert>(value).x;
      if (types[value.type].kind == ir::TypeKind::Tuple) {
        take(query.path, Step::Kind::Field);
      }
      if (const ir::TypeId asserted = ir::as<ir::TypeAssert>(value).asserted;
          types[asserted].kind != ir::TypeKind::Interface) {
        query.path.push_back({Step::Kind::Unbox, asserted});
      }
      break;
    case Op::Phi:
      if (!is_in_role(query)) {
        return stop(query);
      }
      if (heads_loop(flow_.function_of(site.instance), site.value)) {
        rounds_.insert(site);
      }
      for (const ir::ValueId edge : ir::as<ir::Phi>(value).edges) {
        query.site.value = edge;
        found.merge(resolve(query));
      }
      return found;
    case Op::Capture:
      return from_makers(query);
    case Op::Alloc:
      return from_variable(query);
    case Op::Param:
      return from_callers(query);
    case Op::Call:
    case Op::Invoke:
      return from_callees(query);
    case Op::Receive:
    case Op::Select:
      return from_senders(query);
    default:
      return stop(query, value.op == Op::MakeChan);
  }
  return resolve(query);
}

// The load that has led here has made sure that no other store writes it.
OriginSearch::Found OriginSearch::from_variable(const Query& query) {
  Found found;
  for (Site store{query.site.instance, 0}; store.value < std::ssize(flow_.function_of(store.instance).values);
       ++store.value) {
    std::vector<std::int32_t> fields;
    if (flow_[store].op != Op::Store || flow_.variable_of(flow_.address_of(store), fields) != query.site.value) {
      continue;
    }
    Query next = query;
    next.site = flow_.stored_by(store);
    if (take(next.path, Step::Kind::Load) &&
        std::ranges::all_of(fields, [&](std::int32_t field) { return take(next.path, Step::Kind::Field, field); })) {
      found.merge(resolve(next));
    }
  }
  return found;
}

OriginSearch::Found OriginSearch::from_callers(const Query& query) {
  const InstanceId instance = query.site.instance;
  const std::vector<Site>& callers = flow_.callers_of(instance);
  const auto role_call = std::ranges::find(role_calls_, instance, &RoleCall::root);
  const bool is_on_stack = !query.calls.empty() && std::ranges::binary_search(callers, query.calls.back());
  Found found;
  std::size_t ways = 0;
  bool is_fresh = true;
  for (const Site call : callers) {
    const bool recurs = role_map_.roles_of(instance) != 0 && role_map_.below(instance).contains(call.instance);
    const bool returns = is_on_stack && call == query.calls.back();
    const bool is_of_session =
        role_call != role_calls_.end() ? call == role_call->call : !is_of_other_session(call.instance);
    if (!returns && !recurs && (is_on_stack || !is_of_session)) {
      continue;
    }
    if (!flow_.passes_operands(call)) {
      return stop(query);
    }
    if (recurs) {
      rounds_.insert(query.site);
    }
    Query next = query;
    next.site = flow_.argument(call, query.site.value);
    if (flow_[call].op == Op::Invoke && query.site.value == 0) {
      next.path.push_back({Step::Kind::Unbox, flow_[query.site].type});
    }
    next.calls.resize(next.calls.size() - (returns ? 1 : 0));
    next.given = std::min(next.given, next.calls.size());
    trace_.is_given = trace_.is_given || role_call != role_calls_.end();
    Found given = resolve(next);
    const auto is_outdated = [&](const Origin& each) { return may_run_after(instance, each); };
    if (!returns && !recurs && std::ranges::any_of(given, is_outdated)) {
      return stop(query);
    }
    is_fresh = is_fresh && callers.size() > 1 && counter_.are_fresh_at(call, given, found);
    found.merge(given);
    ++ways;
  }
  return ways > 1 ? joined(query, std::move(found), is_fresh) : found;
}

OriginSearch::Found OriginSearch::from_callees(const Query& query) {
  if (!flow_.passes_operands(query.site) || std::ranges::count(query.calls, query.site) != 0) {
    return stop(query);
  }
  Query next = query;
  next.calls.push_back(query.site);
  std::size_t result = 0;
  if (operations_.program().types[flow_[query.site].type].kind == ir::TypeKind::Tuple) {
    result = next.path.back().number;
    next.path.pop_back();
  }
  Found found;
  for (const InstanceId callee : flow_.targets_of(query.site).callees) {
    for (const ir::Value& value : flow_.function_of(callee).values) {
      if (const auto returned = ir::as_if<ir::Return>(value)) {
        next.site = {callee, returned->results[result]};
        found.merge(resolve(next));
      }
    }
  }
  const bool is_fresh = std::ranges::all_of(
      found, [&](const Origin& each) { return each.is_fresh && std::ranges::count(each.sites, query.site) != 0; });
  return joined(query, std::move(found), is_fresh);
}

OriginSearch::Found OriginSearch::from_senders(const Query& query) {
  std::vector<const Operation*> receipts = operations_.at(query.site.instance, query.site.value);
  std::erase_if(receipts, [](const Operation* each) { return each->action != Action::Receive; });
  std::vector<Step> path = query.path;
  std::size_t index = 0;
  if (operations_.program().types[flow_[query.site].type].kind == ir::TypeKind::Tuple) {
    index = flow_[query.site].op == Op::Select ? path.back().number - 2 : 0;
    path.pop_back();
  }
  const bool is_by_role = is_in_role(query);
  if (index >= receipts.size() || receipts[index]->is_open || (is_by_role && !context_.is_message(*receipts[index]))) {
    return stop(query);
  }
  producers_.insert(query.calls.begin(), query.calls.end());
  producers_.insert(query.site);
  trace_.is_received = trace_.is_received || is_by_role;
  const Site here = query.given < query.calls.size() ? query.calls[query.given] : query.site;
  if (const auto use = std::ranges::find(use_, here.instance, &Site::instance); use != use_.end()) {
    const ir::Function& function = flow_.function_of(here.instance);
    for (const Operation* other : operations_.on(receipts[index]->channels, Action::Receive)) {
      for (ir::ValueId id = 0; id < std::ssize(function.values); ++id) {
        const auto has_it = [&](InstanceId callee) { return role_map_.below(callee).contains(other->instance); };
        const bool receives = function.values[id].is_call()
                                  ? std::ranges::any_of(flow_.targets_of({here.instance, id}).callees, has_it)
                                  : other->instance == here.instance && other->value == id;
        is_superseded_ = is_superseded_ || (receives && ir::leads_to(function, here.value, id, here.value) &&
                                            ir::leads_to(function, id, use->value, here.value));
      }
    }
  }
  Found found;
  for (const Operation* send : operations_.on(receipts[index]->channels, Action::Send)) {
    if (send->is_reflected) {
      return stop(query);
    }
    if (!is_of_other_session(send->instance)) {
      found.merge(resolve({{send->instance, send->message}, path}));
    }
  }
  std::vector<Site> receipt = query.calls;
  receipt.push_back(query.site);
  return joined(query, is_by_role ? std::move(found) : by_way_of(found, receipt), false);
}

}  // namespace chanwatch::role
