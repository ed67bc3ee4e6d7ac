#pragma once

#include "static/inference/call_graph.hpp"
#include "static/role/troupe.hpp"

namespace chanwatch::role {

// Alias analysis takes all the channels of one `make` for one. Two operations are on the very same channel only if both
// have it from one run of one instruction, by ways that cannot mix one run's value with another's.
class Origins {
 public:
  // Into a struct or tuple, through a pointer, or out of an interface.
  struct Step {
    enum class Kind : std::uint8_t { Field, Load, Unbox };

    Kind kind = Kind::Field;
    std::int32_t number = 0;  // The field or the type.

    auto operator<=>(const Step&) const = default;
  };
  struct Origin {
    std::vector<Site> sites;  // The instruction, after the calls that lead down to it.
    std::vector<Step> path;   // From its value to the channel, last step first.
    bool is_single = false;   // The program makes only one such.
    bool is_fresh = false;    // Each run of the instruction gives another channel.
    std::vector<Site> route;  // The queues and stored closures that have held it. A trace has these apart.

    auto operator<=>(const Origin&) const = default;
  };
  struct Play {
    InstanceId root = 0;
    Site call;

    auto operator<=>(const Play&) const = default;
  };
  struct Trace {
    std::set<Origin> origins;
    // Of those that are made outside the plays. Channels that come by different routes may be from different runs.
    std::set<std::vector<Site>> routes;
    bool is_received = false;  // In a message of the session.
    bool is_given = false;     // By the play's caller.
    bool is_stale = false;     // It may be from an earlier round of a loop, or from outside the session.
  };
  struct Runs {
    bool is_repeated = false;
    bool is_concurrent = false;  // Some of those may overlap.
    bool is_started = false;     // By a go statement.
  };

  Origins(Operations& operations, const Troupe& troupe, std::function<bool(const Operation&)> is_message);

  std::vector<Play> plays_of(InstanceId root);
  // `calls` lead from a root to the operation. Of the roles of `plays`, only those plays are in the session.
  Trace trace(const Operation& operation, const std::vector<Site>& calls, const std::vector<Play>& plays);
  Runs runs_of(const Play& play, const Origin& origin);  // For each run of the origin.
  bool is_single(Channel channel);
  bool is_make(const Origin& origin) const { return flow_[origin.sites.back()].op == ir::Op::MakeChan; }

 private:
  struct Query {
    Site site;
    std::vector<Step> path;
    std::vector<Site> calls;
    std::size_t given = 0;  // How many of them led to the operation, rather than down to a result.

    auto operator<=>(const Query&) const = default;
  };
  struct Search {
    std::vector<Play> plays;
    std::vector<Site> use;  // The calls, and then the operation.
    std::map<Query, std::set<Origin>> known;
    std::set<Site> rounds;       // Phis and parameters that have carried it into another round.
    std::set<Site> producers;    // Instructions and calls that give a new one each time.
    bool is_superseded = false;  // By a later message.
    Trace trace;
  };
  using Found = std::set<Origin>;

  // origins.cpp
  Found resolve(Search& search, const Query& query);
  Found follow(Search& search, Query query);
  Found stop(Search& search, const Query& query, bool is_fresh = false);
  Found from_makers(Search& search, const Query& query);
  Found from_variable(Search& search, const Query& query);
  Found from_callers(Search& search, const Query& query);
  Found from_callees(Search& search, const Query& query);
  Found from_senders(Search& search, const Query& query);
  Found joined(Search& search, const Query& query, Found found, bool is_fresh);
  bool is_called_where_made(Search& search, InstanceId closure);
  bool may_run_after(InstanceId instance, const Origin& origin);
  Site first_equal(Site load) const;
  bool is_in_role(const Query& query) const;
  bool is_of_other_play(const Search& search, InstanceId instance);
  const std::set<InstanceId>& below(InstanceId instance);

  // origins_runs.cpp
  void count_runs(Site site, Site limit, bool is_split, bool is_started, Runs& runs, std::set<Site>& seen);
  bool is_once_for_each(Site site, Site limit);
  bool are_fresh_at(Site site, const Found& origins, const Found& taken);
  ir::ValueId range_entry_of(Site load) const;
  bool is_fresh_element(const Query& load);
  bool is_ranged_once(Site slice, Site use, Site listing);
  bool is_once_for_each_listed(Site call, Site listing, Site limit);

  Operations& operations_;
  Flow& flow_;
  const Troupe& troupe_;
  std::function<bool(const Operation&)> is_message_;
  inference::CallGraph calls_;
  std::map<InstanceId, std::set<InstanceId>> below_;
  std::map<InstanceId, std::set<InstanceId>> above_;
  std::set<Site> open_questions_;  // Elements and calls whose runs are being counted. To meet one again is a cycle.
};

}  // namespace chanwatch::role
