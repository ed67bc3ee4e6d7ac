#pragma once

#include "static/inference/call_graph.hpp"
#include "static/role/origins/search.hpp"

namespace chanwatch::role {

// How often an instruction runs for each run of another, and so how many calls of a role may have one channel.
class RunCounter {
 public:
  using Found = OriginSearch::Found;

  explicit RunCounter(SearchContext& context) : context_(context), calls_(operations_.analysis()) {}

  Runs runs_of(const RoleCall& role_call, const Origin& origin);  // For each run of the origin.
  bool is_single(Channel channel);
  bool is_make(const Origin& origin) const { return flow_[origin.sites.back()].op == ir::Op::MakeChan; }
  bool is_once_for_each(Site site, Site limit);
  bool are_fresh_at(Site site, const Found& origins, const Found& taken);
  bool is_fresh_element(Site load, const std::vector<Step>& path);

 private:
  void count_runs(Site site, Site limit, bool is_split, bool is_started, Runs& runs, std::set<Site>& seen);
  ir::ValueId range_entry_of(Site load) const;
  bool is_ranged_once(Site slice, Site use, Site listing);
  bool is_once_for_each_listed(Site call, Site listing, Site limit);

  SearchContext& context_;
  Operations& operations_ = context_.operations;
  Flow& flow_ = operations_.flow();
  inference::CallGraph calls_;
  std::set<Site> open_questions_;  // Elements and calls whose runs are being counted. To meet one again is a cycle.
};

}  // namespace chanwatch::role
