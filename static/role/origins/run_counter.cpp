#include "static/role/origins/run_counter.hpp"

#include <algorithm>

namespace chanwatch::role {

using ir::Op;

bool RunCounter::is_single(Channel channel) {
  const alias::HeapObject& object = operations_.analysis().heap().object_at(channel);
  return object.kind == alias::ObjectKind::Channel && object.maker != alias::no_instance &&
         calls_.runs_at_most_once(object.maker, object.site);
}

Runs RunCounter::runs_of(const RoleCall& role_call, const Origin& origin) {
  Runs runs;
  if (!origin.is_fresh || !context_.role_map.below(role_call.root).contains(origin.sites.front().instance)) {
    std::set<Site> seen;
    const Site limit = origin.is_fresh ? origin.sites.front() : Site{};
    const std::vector<Site>& listings = flow_.listings_of(role_call.root);
    if (listings.size() == 1 && is_once_for_each_listed(role_call.call, listings.front(), limit)) {
      count_runs(listings.front(), limit, false, true, runs, seen);
    } else {
      count_runs(role_call.call, limit, false, false, runs, seen);
    }
  }
  return runs;
}

// Or once in all, with no limit.
bool RunCounter::is_once_for_each(Site site, Site limit) {
  Runs runs;
  std::set<Site> seen;
  count_runs(site, limit, false, false, runs, seen);
  return !runs.is_repeated;
}

// The site has another channel each time, and none of those that are taken.
bool RunCounter::are_fresh_at(Site site, const Found& origins, const Found& taken) {
  return std::ranges::all_of(origins, [&](const Origin& origin) {
    const auto may_be_it = [&](const Origin& other) {
      return other.sites == origin.sites || !is_make(other) || !is_make(origin);
    };
    return std::ranges::none_of(taken, may_be_it) && (origin.is_single || origin.is_fresh) &&
           is_once_for_each(site, origin.is_fresh ? origin.sites.front() : Site{});
  });
}

// The instruction before the range statement whose element this reads, or none.
ir::ValueId RunCounter::range_entry_of(Site load) const {
  if (flow_[load].op != Op::Load || flow_[flow_.address_of(load)].op != Op::IndexAddr) {
    return ir::none;
  }
  const ir::Function& function = flow_.function_of(load.instance);
  const ir::ValueId counter = ir::range_counter_of(function, flow_.as<ir::IndexAccess>(flow_.address_of(load)).index);
  return counter == ir::none || ir::leads_to(function, load.value, load.value, counter)
             ? ir::none
             : function.blocks[ir::as<ir::Phi>(function.values[counter]).blocks[0]].end - 1;
}

// Of a list that is ranged over once, and that has no channel twice.
bool RunCounter::is_fresh_element(Site load, const std::vector<Step>& path) {
  const ir::ValueId entry = range_entry_of(load);
  if (entry == ir::none || operations_.program().types[flow_[load].type].kind == ir::TypeKind::Func ||
      !open_questions_.insert(load).second) {
    return false;
  }
  Found taken;
  const auto stores_fresh = [&](Site writer) {
    if (flow_[writer].op != Op::Store || flow_[flow_.stored_by(writer)].type != flow_[load].type) {
      return false;
    }
    OriginSearch search(context_, *this);
    Found stored = search.resolve({flow_.stored_by(writer), path});
    const bool are_fresh = !search.is_stale() && are_fresh_at(writer, stored, taken);
    taken.merge(stored);
    return are_fresh;
  };
  const bool is_fresh = is_once_for_each({load.instance, entry}, {}) &&
                        std::ranges::all_of(flow_.writers_of(flow_.address_of(load)), stores_fresh);
  open_questions_.erase(load);
  return is_fresh;
}

// `use` has the listing's own array, once for each time that it is filled.
bool RunCounter::is_ranged_once(Site slice, Site use, Site listing) {
  const ir::Function& function = flow_.function_of(use.instance);
  const Site array = flow_.base_of(flow_.address_of(listing));
  // Nothing else gets the list, to range over it again.
  const auto is_kept = [&](Site list, Site but) {
    return std::ranges::all_of(flow_.users_of(list), [&](Site user) {
      return user == but || flow_[user].op == Op::IndexAddr || ir::is_builtin(flow_[user], ir::BuiltinName::Len);
    });
  };
  if (flow_[slice].op == Op::Slice && flow_.base_of(slice) == array && flow_[array].op == Op::Alloc) {
    return !ir::leads_to(function, use.value, use.value, array.value) && is_kept(array, slice) && is_kept(slice, use);
  }
  const auto gives_it = [&](Site call) {
    if (!flow_.passes_operands(call) || call.instance != array.instance) {
      return false;
    }
    const Site given = flow_.argument(call, slice.value);
    return flow_[given].op == Op::Slice && is_ranged_once(given, call, listing);
  };
  return flow_[slice].op == Op::Param && !ir::leads_to(function, use.value, use.value) && is_kept(slice, {}) &&
         std::ranges::count_if(flow_.callers_of(slice.instance), gives_it) == 1;
}

// As in `for _, role := range roles { go role() }`, which runs a function as often as the list has it.
bool RunCounter::is_once_for_each_listed(Site call, Site listing, Site limit) {
  if (!flow_.has_code(call.instance) || flow_[call].op != Op::Call || flow_[listing].op != Op::Store ||
      !open_questions_.insert(call).second) {
    return false;
  }
  const Found found = OriginSearch(context_, *this).resolve({flow_.callee_of(call)});
  const Site callee = found.size() == 1 ? found.begin()->sites.front() : call;
  const Site entry{callee.instance, range_entry_of(callee)};
  const bool is_once =
      entry.value != ir::none && is_once_for_each(call, callee) &&
      (is_ranged_once(flow_.base_of(flow_.address_of(callee)), entry, listing) || is_once_for_each(entry, limit));
  open_questions_.erase(call);
  return is_once;
}

// Goes up the calls from `site` as far as the function of `limit`. `is_split` says that it has met several callers.
void RunCounter::count_runs(Site site, Site limit, bool is_split, bool is_started, Runs& runs, std::set<Site>& seen) {
  if (!flow_.has_code(site.instance)) {
    const bool is_once = site.instance == alias::Analysis::Initializers || !flow_.targets_of(site).repeats;
    runs.is_repeated = runs.is_repeated || !is_once;
    runs.is_concurrent = runs.is_concurrent || !is_once;
    return;
  }

  const bool is_last = site.instance == limit.instance;
  is_started = is_started || ir::is_call(flow_[site], ir::CallMode::Go);
  const bool repeats =
      (flow_[site].is_call() && flow_.targets_of(site).repeats) ||
      ir::leads_to(flow_.function_of(site.instance), site.value, site.value, is_last ? limit.value : ir::none);
  runs.is_started = runs.is_started || is_started;
  runs.is_repeated = runs.is_repeated || repeats || is_split;
  runs.is_concurrent = runs.is_concurrent || ((repeats || is_split) && is_started);
  if (is_last || !seen.insert(site).second) {
    return;
  }
  const std::vector<Site>& callers = flow_.callers_of(site.instance);
  const std::vector<Site>& listings = flow_.listings_of(site.instance);
  if (callers.size() == 1 && listings.size() == 1 &&
      is_once_for_each_listed(callers.front(), listings.front(), limit)) {
    return count_runs(listings.front(), limit, is_split, true, runs, seen);
  }
  for (const Site call : callers) {
    count_runs(call, limit, is_split || callers.size() > 1, is_started, runs, seen);
  }
}

}  // namespace chanwatch::role
