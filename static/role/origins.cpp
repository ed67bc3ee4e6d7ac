#include "static/role/origins.hpp"

#include <algorithm>

namespace chanwatch::role {
namespace {

using ir::Op;
using Step = Origins::Step;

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
  return std::ranges::any_of(function.values[phi].numbers, [&](std::int32_t before) {
    return !leads_to(function, ir::none, function.blocks[before].end - 1, phi);
  });
}

std::set<Origins::Origin> by_way_of(const std::set<Origins::Origin>& origins, const std::vector<Site>& holder) {
  std::set<Origins::Origin> routed;
  for (Origins::Origin origin : origins) {
    if (!origin.is_single) {
      origin.route.insert(origin.route.end(), holder.begin(), holder.end());
    }
    routed.insert(std::move(origin));
  }
  return routed;
}

}  // namespace

Origins::Origins(Operations& operations, const Troupe& troupe, std::function<bool(const Operation&)> is_message)
    : operations_(operations),
      flow_(operations.flow()),
      troupe_(troupe),
      is_message_(std::move(is_message)),
      calls_(operations.analysis()) {}

bool Origins::is_single(Channel channel) {
  const alias::HeapObject& object = operations_.analysis().heap().object_at(channel);
  return object.kind == alias::ObjectKind::Channel && object.maker != alias::no_instance &&
         calls_.runs_at_most_once(object.maker, object.site);
}

const std::set<InstanceId>& Origins::below(InstanceId instance) {
  const auto [known, added] = below_.try_emplace(instance);
  if (added) {
    known->second = operations_.called_from(instance, troupe_.roots_but(instance));
  }
  return known->second;
}

std::vector<Origins::Play> Origins::plays_of(InstanceId root) {
  std::vector<Play> plays;
  for (const Site call : flow_.callers_of(root)) {
    if (!below(root).contains(call.instance) || operations_.mode_of(call.instance, call.value) == ir::CallMode::Go) {
      plays.push_back({root, call});
    }
  }
  return plays;
}

bool Origins::is_in_role(const Query& query) const {
  return troupe_.players_of((query.calls.empty() ? query.site : query.calls.front()).instance) != 0;
}

bool Origins::is_of_other_play(const Search& search, InstanceId instance) {
  std::uint64_t roles = 0;
  for (const Play& play : search.plays) {
    if (below(play.root).contains(instance)) {
      return false;
    }
    roles |= troupe_.players_of(play.root);
  }
  const std::uint64_t players = troupe_.players_of(instance);
  return players != 0 && (players & ~roles) == 0;
}

Origins::Trace Origins::trace(const Operation& operation, const std::vector<Site>& calls,
                              const std::vector<Play>& plays) {
  Search search{plays, calls};
  search.use.push_back({operation.instance, operation.value});
  const Found found = resolve(search, {{operation.instance, operation.channel}, {}, calls, calls.size()});
  Trace trace = search.trace;
  for (Origin origin : found) {
    const auto makes_it = [&](const Play& play) { return below(play.root).contains(origin.sites.front().instance); };
    if (!origin.is_single && std::ranges::none_of(plays, makes_it)) {
      trace.routes.insert(origin.route);
    }
    origin.route.clear();
    trace.origins.insert(std::move(origin));
  }
  for (const Site round : search.rounds) {
    const ir::Function& function = flow_.function_of(round.instance);
    trace.is_stale = trace.is_stale || std::ranges::any_of(search.producers, [&](Site producer) {
                       return producer.instance == round.instance && producer != round &&
                              (flow_[round].op == Op::Param || (leads_to(function, round.value, producer.value) &&
                                                                leads_to(function, producer.value, round.value)));
                     });
  }
  // A peer that makes a channel for each message waits on the last one.
  for (const Origin& origin : trace.origins) {
    for (const Play& play : plays) {
      if (search.is_superseded && !origin.is_single && below(play.root).contains(origin.sites.front().instance)) {
        Runs runs;
        std::set<Site> seen;
        count_runs(origin.sites.front(), {play.root}, false, false, runs, seen);
        trace.is_stale = trace.is_stale || runs.is_repeated;
      }
    }
  }
  return trace;
}

Origins::Found Origins::resolve(Search& search, const Query& query) {
  if (query.path.size() > longest_path || query.calls.size() > deepest || search.known.size() > most_queries) {
    search.trace.is_stale = true;
    return {};
  }
  const auto [known, added] = search.known.try_emplace(query);
  if (!added) {
    return known->second;
  }
  std::vector<Channel> channels;
  if (query.path.empty()) {
    operations_.analysis()
        .graph()
        .members(operations_.analysis().node(query.site.instance, query.site.value))
        .for_each([&](Channel each) { channels.push_back(each); });
  }
  if (channels.size() == 1 && is_single(channels.front())) {
    const alias::HeapObject& made = operations_.analysis().heap().object_at(channels.front());
    return known->second = {{{{made.maker, made.site}}, {}, true}};
  }
  return known->second = follow(search, query);
}

// What cannot be followed further is an origin itself.
Origins::Found Origins::stop(Search& search, const Query& query, bool is_fresh) {
  Origin origin{{query.calls.begin() + static_cast<std::ptrdiff_t>(query.given), query.calls.end()}, query.path};
  origin.sites.push_back(query.site);
  origin.is_fresh = is_fresh;
  search.producers.insert(query.calls.begin(), query.calls.end());
  search.producers.insert(query.site);
  return {origin};
}

// Outside the roles, a value with several sources is still one value to all that get it from here.
Origins::Found Origins::joined(Search& search, const Query& query, Found found, bool is_fresh) {
  return found.size() > 1 && !is_in_role(query) ? stop(search, query, is_fresh) : std::move(found);
}

// Each call of it has it from the last run of its maker, so what it has captured is as recent as its arguments.
bool Origins::is_called_where_made(Search& search, InstanceId closure) {
  const Trace before = search.trace;
  const bool is_direct = std::ranges::all_of(flow_.callers_of(closure), [&](Site call) {
    return flow_.passes_operands(call) && flow_[call].op == Op::Call &&
           std::ranges::all_of(resolve(search, {flow_.operand(call, 0)}), [&](const Origin& each) {
             return each.sites.size() == 1 && each.route.empty() &&
                    (flow_[each.sites.front()].op == Op::MakeClosure || flow_[each.sites.front()].op == Op::Function);
           });
  });
  search.trace.is_received = before.is_received;
  return is_direct;
}

// By a recursive call, or in a goroutine that the instance starts.
bool Origins::may_run_after(InstanceId instance, const Origin& origin) {
  const InstanceId maker = origin.sites.front().instance;
  const auto [known, added] = above_.try_emplace(maker);
  if (added) {
    known->second = operations_.leading_to({maker}, [](InstanceId, ir::CallMode) { return true; });
  }
  return !origin.is_single && known->second.contains(instance);
}

Origins::Found Origins::from_makers(Search& search, const Query& query) {
  Found found;
  for (const Site maker : flow_.makers_of(query.site.instance)) {
    found.merge(resolve(search, {flow_.binding(maker, query.site), query.path}));
  }
  search.trace.is_given = true;
  return std::ranges::all_of(found, &Origin::is_single) || is_called_where_made(search, query.site.instance)
             ? found
             : by_way_of(found, {{query.site.instance}});
}

// An earlier load of the same element, with nothing between that could change it.
Site Origins::first_equal(Site load) const {
  const std::function<bool(Site, Site)> are_equal = [&](Site one, Site other) {
    const ir::Value& left = flow_[one];
    const ir::Value& right = flow_[other];
    if (one == other || left.op != right.op || left.texts != right.texts || left.numbers != right.numbers) {
      return one == other;
    }
    bool equal = left.op == Op::Const || left.op == Op::IndexAddr || left.op == Op::FieldAddr ||
                 left.op == Op::Lookup || (left.op == Op::Load && first_equal(one) == first_equal(other));
    for (std::size_t index = 0; equal && left.op != Op::Load && index < left.operands.size(); ++index) {
      equal = are_equal(flow_.operand(one, index), flow_.operand(other, index));
    }
    return equal;
  };
  const ir::Function& function = flow_.function_of(load.instance);
  const ir::ValueId start = function.blocks[block_of(function, load.value)].first;
  for (Site each = load; each.value-- > start;) {
    const ir::Value& value = flow_[each];
    if (value.op == Op::Store || value.op == Op::Send || value.op == Op::Receive || value.op == Op::Select ||
        (value.is_call() && value.mode() == ir::CallMode::Call)) {
      break;
    }
    if (value.op == Op::Load && are_equal(flow_.operand(each, 0), flow_.operand(load, 0))) {
      return first_equal(each);
    }
  }
  return load;
}

Origins::Found Origins::follow(Search& search, Query query) {
  const Query asked = query;
  const Site site = query.site;
  const ir::Value& value = flow_[site];
  const std::vector<ir::Type>& types = operations_.program().types;
  Found found;
  switch (value.op) {
    case Op::Const:
      return {};
    case Op::ChangeInterface:
    case Op::ChangeType:
      break;
    case Op::Extract:
    case Op::Field:
      query.path.push_back({Step::Kind::Field, value.numbers[0]});
      break;
    case Op::FieldAddr:
      if (!take(query.path, Step::Kind::Load)) {
        return stop(search, asked);
      }
      query.path.insert(query.path.end(), {{Step::Kind::Field, value.numbers[0]}, {Step::Kind::Load}});
      break;
    case Op::Load:
      if (!flow_.is_set_once(site)) {
        query.site = first_equal(site);
        return stop(search, query, is_fresh_element(query));
      }
      query.path.push_back({Step::Kind::Load});
      break;
    case Op::MakeInterface:
      if (!take(query.path, Step::Kind::Unbox, flow_[flow_.operand(site, 0)].type)) {
        return {};
      }
      break;
    case Op::TypeAssert:
      if (types[value.type].kind == ir::TypeKind::Tuple) {
        take(query.path, Step::Kind::Field);
      }
      if (types[value.numbers[0]].kind != ir::TypeKind::Interface) {
        query.path.push_back({Step::Kind::Unbox, value.numbers[0]});
      }
      break;
    case Op::Phi:
      if (!is_in_role(query)) {
        return stop(search, query);
      }
      if (heads_loop(flow_.function_of(site.instance), site.value)) {
        search.rounds.insert(site);
      }
      for (const ir::ValueId operand : value.operands) {
        query.site.value = operand;
        found.merge(resolve(search, query));
      }
      return found;
    case Op::Capture:
      return from_makers(search, query);
    case Op::Alloc:
      return from_variable(search, query);
    case Op::Param:
      return from_callers(search, query);
    case Op::Call:
    case Op::Invoke:
      return from_callees(search, query);
    case Op::Receive:
    case Op::Select:
      return from_senders(search, query);
    default:
      return stop(search, query, value.op == Op::MakeChan);
  }
  query.site = flow_.operand(site, 0);
  return resolve(search, query);
}

// The load that has led here has made sure that no other store writes it.
Origins::Found Origins::from_variable(Search& search, const Query& query) {
  Found found;
  for (Site store{query.site.instance, 0}; store.value < std::ssize(flow_.function_of(store.instance).values);
       ++store.value) {
    std::vector<std::int32_t> fields;
    if (flow_[store].op != Op::Store || flow_.variable_of(flow_.operand(store, 0), fields) != query.site.value) {
      continue;
    }
    Query next = query;
    next.site = flow_.operand(store, 1);
    if (take(next.path, Step::Kind::Load) &&
        std::ranges::all_of(fields, [&](std::int32_t field) { return take(next.path, Step::Kind::Field, field); })) {
      found.merge(resolve(search, next));
    }
  }
  return found;
}

Origins::Found Origins::from_callers(Search& search, const Query& query) {
  const InstanceId instance = query.site.instance;
  const std::vector<Site>& callers = flow_.callers_of(instance);
  const auto play = std::ranges::find(search.plays, instance, &Play::root);
  const bool is_on_stack = !query.calls.empty() && std::ranges::binary_search(callers, query.calls.back());
  Found found;
  std::size_t ways = 0;
  bool is_fresh = true;
  for (const Site call : callers) {
    const bool recurs = troupe_.players_of(instance) != 0 && below(instance).contains(call.instance);
    const bool returns = is_on_stack && call == query.calls.back();
    const bool is_of_session =
        play != search.plays.end() ? call == play->call : !is_of_other_play(search, call.instance);
    if (!returns && !recurs && (is_on_stack || !is_of_session)) {
      continue;
    }
    if (!flow_.passes_operands(call)) {
      return stop(search, query);
    }
    if (recurs) {
      search.rounds.insert(query.site);
    }
    Query next = query;
    next.site = flow_.argument(call, query.site.value);
    if (flow_[call].op == Op::Invoke && query.site.value == 0) {
      next.path.push_back({Step::Kind::Unbox, flow_[query.site].type});
    }
    next.calls.resize(next.calls.size() - (returns ? 1 : 0));
    next.given = std::min(next.given, next.calls.size());
    search.trace.is_given = search.trace.is_given || play != search.plays.end();
    Found given = resolve(search, next);
    const auto is_outdated = [&](const Origin& each) { return may_run_after(instance, each); };
    if (!returns && !recurs && std::ranges::any_of(given, is_outdated)) {
      return stop(search, query);
    }
    is_fresh = is_fresh && callers.size() > 1 && are_fresh_at(call, given, found);
    found.merge(given);
    ++ways;
  }
  return ways > 1 ? joined(search, query, std::move(found), is_fresh) : found;
}

Origins::Found Origins::from_callees(Search& search, const Query& query) {
  if (!flow_.passes_operands(query.site) || std::ranges::count(query.calls, query.site) != 0) {
    return stop(search, query);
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
      if (value.op == Op::Return) {
        next.site = {callee, value.operands[result]};
        found.merge(resolve(search, next));
      }
    }
  }
  const bool is_fresh = std::ranges::all_of(
      found, [&](const Origin& each) { return each.is_fresh && std::ranges::count(each.sites, query.site) != 0; });
  return joined(search, query, std::move(found), is_fresh);
}

Origins::Found Origins::from_senders(Search& search, const Query& query) {
  std::vector<const Operation*> receipts = operations_.at(query.site.instance, query.site.value);
  std::erase_if(receipts, [](const Operation* each) { return each->action != Action::Receive; });
  std::vector<Step> path = query.path;
  std::size_t index = 0;
  if (operations_.program().types[flow_[query.site].type].kind == ir::TypeKind::Tuple) {
    index = flow_[query.site].op == Op::Select ? path.back().number - 2 : 0;
    path.pop_back();
  }
  const bool is_played = is_in_role(query);
  if (index >= receipts.size() || receipts[index]->is_open || (is_played && !is_message_(*receipts[index]))) {
    return stop(search, query);
  }
  search.producers.insert(query.calls.begin(), query.calls.end());
  search.producers.insert(query.site);
  search.trace.is_received = search.trace.is_received || is_played;
  const Site here = query.given < query.calls.size() ? query.calls[query.given] : query.site;
  if (const auto use = std::ranges::find(search.use, here.instance, &Site::instance); use != search.use.end()) {
    const ir::Function& function = flow_.function_of(here.instance);
    for (const Operation* other : operations_.on(receipts[index]->channels, Action::Receive)) {
      for (ir::ValueId id = 0; id < std::ssize(function.values); ++id) {
        const auto has_it = [&](InstanceId callee) { return below(callee).contains(other->instance); };
        const bool receives = function.values[id].is_call()
                                  ? std::ranges::any_of(flow_.targets_of({here.instance, id}).callees, has_it)
                                  : other->instance == here.instance && other->value == id;
        search.is_superseded = search.is_superseded || (receives && leads_to(function, here.value, id, here.value) &&
                                                        leads_to(function, id, use->value, here.value));
      }
    }
  }
  Found found;
  for (const Operation* send : operations_.on(receipts[index]->channels, Action::Send)) {
    if (send->is_reflected) {
      return stop(search, query);
    }
    if (!is_of_other_play(search, send->instance)) {
      found.merge(resolve(search, {{send->instance, send->message}, path}));
    }
  }
  std::vector<Site> receipt = query.calls;
  receipt.push_back(query.site);
  return joined(search, query, is_played ? std::move(found) : by_way_of(found, receipt), false);
}

}  // namespace chanwatch::role
