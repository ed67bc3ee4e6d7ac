// How many plays of a role may have one channel.
#include <algorithm>

#include "static/role/origins.hpp"

namespace chanwatch::role {

using ir::Op;

Origins::Runs Origins::runs_of(const Play& play, const Origin& origin) {
  Runs runs;
  if (origin.is_single || !below(play.root).contains(origin.sites.front().instance)) {
    std::set<Site> seen;
    const Site limit = origin.is_single ? Site{} : origin.sites.front();
    const std::vector<Site>& listings = flow_.listings_of(play.root);
    if (listings.size() == 1 && is_once_for_each_listed(play.call, limit)) {
      count_runs(listings.front(), limit, false, true, runs, seen);
    } else {
      count_runs(play.call, limit, false, false, runs, seen);
    }
  }
  return runs;
}

// As in `for _, role := range roles { go role() }`, which runs a function as often as the list has it.
bool Origins::is_once_for_each_listed(Site call, Site limit) {
  if (!flow_.has_code(call.instance) || flow_[call].op != Op::Call) {
    return false;
  }
  Search search;
  const Found found = resolve(search, {flow_.operand(call, 0)});
  if (found.size() != 1) {
    return false;
  }
  const Site callee = found.begin()->sites.front();
  if (flow_[callee].op != Op::Load || flow_[flow_.operand(callee, 0)].op != Op::IndexAddr) {
    return false;
  }
  const ir::Function& function = flow_.function_of(callee.instance);
  const ir::ValueId counter = range_counter_of(function, flow_[flow_.operand(callee, 0)].operands[1]);
  if (counter == ir::none) {
    return false;
  }
  Runs runs;
  std::set<Site> seen;
  count_runs(call, callee, false, false, runs, seen);
  const ir::ValueId entry = function.blocks[function.values[counter].numbers[0]].end - 1;
  return !runs.is_repeated &&
         !leads_to(function, entry, entry, limit.instance == callee.instance ? limit.value : ir::none);
}

// Goes up the calls from `site` as far as the function of `limit`. `is_split` says that it has met several callers.
void Origins::count_runs(Site site, Site limit, bool is_split, bool is_started, Runs& runs, std::set<Site>& seen) {
  if (!flow_.has_code(site.instance)) {
    const bool is_once = site.instance == alias::Analysis::Initializers || !flow_.targets_of(site).repeats;
    runs.is_repeated = runs.is_repeated || !is_once;
    runs.is_concurrent = runs.is_concurrent || !is_once;
    return;
  }
  const bool is_call = flow_[site].is_call();
  const bool starts = is_call && flow_[site].mode() == ir::CallMode::Go;
  const bool is_last = site.instance == limit.instance;
  is_started = is_started || starts;
  const bool repeats =
      (is_call && flow_.targets_of(site).repeats) ||
      leads_to(flow_.function_of(site.instance), site.value, site.value, is_last ? limit.value : ir::none);
  runs.is_started = runs.is_started || is_started;
  runs.is_repeated = runs.is_repeated || repeats || is_split;
  runs.is_concurrent = runs.is_concurrent || ((repeats || is_split) && is_started);
  if (is_last || !seen.insert(site).second) {
    return;
  }
  const std::vector<Site>& callers = flow_.callers_of(site.instance);
  const std::vector<Site>& listings = flow_.listings_of(site.instance);
  if (callers.size() == 1 && listings.size() == 1 && is_once_for_each_listed(callers.front(), limit)) {
    return count_runs(listings.front(), limit, is_split, true, runs, seen);
  }
  for (const Site call : callers) {
    count_runs(call, limit, is_split || callers.size() > 1, is_started, runs, seen);
  }
}

}  // namespace chanwatch::role
