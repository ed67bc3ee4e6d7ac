#pragma once

#include "static/role/origins/run_counter.hpp"

namespace chanwatch::role {

// Alias analysis takes all the channels of one `make` for one. Two operations are on the very same channel only if both
// have it from one run of one instruction, by ways that cannot mix one run's value with another's.
class Origins {
 public:
  using Origin = role::Origin;
  using Play = role::Play;
  using Runs = role::Runs;
  using Trace = role::Trace;

  Origins(Operations& operations, const Troupe& troupe, std::function<bool(const Operation&)> is_message)
      : context_{operations, troupe, std::move(is_message)}, counter_(context_) {}
  Origins(const Origins&) = delete;
  Origins& operator=(const Origins&) = delete;

  std::vector<Play> plays_of(InstanceId root) const;
  // `calls` lead from a root to the operation. Of the roles of `plays`, only those plays are in the session.
  Trace trace(const Operation& operation, const std::vector<Site>& calls, const std::vector<Play>& plays);
  Runs runs_of(const Play& play, const Origin& origin) { return counter_.runs_of(play, origin); }
  bool is_single(Channel channel) { return counter_.is_single(channel); }
  bool is_make(const Origin& origin) const { return counter_.is_make(origin); }

 private:
  SearchContext context_;
  RunCounter counter_;
};

}  // namespace chanwatch::role
