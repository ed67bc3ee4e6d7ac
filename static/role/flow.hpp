#pragma once

#include <map>
#include <set>

#include "static/alias/analysis.hpp"

namespace chanwatch::role {

using alias::InstanceId;

// An instruction or a value of one instance.
struct Site {
  InstanceId instance = alias::no_instance;
  ir::ValueId value = ir::none;

  auto operator<=>(const Site&) const = default;
};

std::int32_t block_of(const ir::Function& function, ir::ValueId id);
// Whether `to` can run after `from`, or after the function's start if that is none, with no run of `barrier` between.
bool leads_to(const ir::Function& function, ir::ValueId from, ir::ValueId to, ir::ValueId barrier = ir::none);
// The counter of the range statement that gives this index, or none.
ir::ValueId range_counter_of(const ir::Function& function, ir::ValueId index);

// Where values and control come from, across calls.
class Flow {
 public:
  explicit Flow(alias::Analysis& analysis);

  bool has_code(InstanceId instance) const { return analysis_.instances()[instance].function != ir::none; }
  const ir::Function& function_of(InstanceId instance) const;
  const ir::Value& operator[](Site site) const { return function_of(site.instance).values[site.value]; }
  Site operand(Site site, std::size_t index) const { return {site.instance, (*this)[site].operands[index]}; }
  const alias::Targets& targets_of(Site call) const {
    return *analysis_.instances()[call.instance].calls.at(call.value);
  }
  const ir::Function* named_callee(Site call) const;  // Null unless the call names a function.

  const std::vector<Site>& callers_of(InstanceId instance) const { return callers_[instance]; }
  const std::vector<Site>& makers_of(InstanceId closure) const { return makers_[closure]; }
  // The stores that put the function into an array, as a literal or a variadic call does, and what copies it there.
  const std::vector<Site>& listings_of(InstanceId instance) const { return listings_[instance]; }
  bool passes_operands(Site call) const;  // Its operands are its callees' parameters, and their results are its own.
  Site argument(Site call, ir::ValueId parameter) const;  // For an interface's receiver, the interface.
  Site binding(Site maker, Site capture) const;
  std::vector<Site> users_of(Site site) const;
  std::vector<InstanceId> functions_in(Site site);
  std::vector<Site> writers_of(Site element);  // The stores and copies that may fill what this IndexAddr points to.

  // The Alloc that an address is a part of, with the fields that lead there, or none.
  ir::ValueId variable_of(Site address, std::vector<std::int32_t>& fields) const;
  bool is_set_once(Site load);  // What it reads is written only where it is allocated, and not again and again.
  bool is_never_nil(Site site);

 private:
  void note(Site site);
  std::vector<InstanceId> functions_at(alias::NodeId node);
  std::vector<alias::Location> cells_at(Site address);
  bool is_never_nil(Site site, std::set<Site>& seen);
  bool holds_no_nil(Site address, std::set<Site>& seen);

  alias::Analysis& analysis_;
  std::vector<std::vector<Site>> callers_;
  std::vector<std::vector<Site>> makers_;
  std::vector<std::vector<Site>> listings_;
  std::vector<Site> stores_;
  std::vector<Site> copies_;  // Calls of copy, and of append with a slice that the program has too.
  std::optional<std::set<alias::Location>> rewritten_;
};

}  // namespace chanwatch::role
