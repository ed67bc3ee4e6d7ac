#pragma once

#include <map>
#include <set>

#include "static/alias/analysis.hpp"
#include "static/go/control_flow.hpp"
#include "static/go/data_flow.hpp"
#include "static/go/library.hpp"

namespace chanwatch::role {

using alias::InstanceId;

// An instruction or a value of one instance.
struct Site {
  InstanceId instance = alias::no_instance;
  ir::ValueId value = ir::none;

  Site with(ir::ValueId other) const { return {instance, other}; }
  auto operator<=>(const Site&) const = default;
};

std::span<const ir::ValueId> arguments_of(const ir::Value& call);  // An interface comes first, as the receiver.

// Where values and control come from, across calls.
class Flow {
 public:
  explicit Flow(alias::Analysis& analysis);

  bool has_code(InstanceId instance) const { return analysis_.instances()[instance].function != ir::none; }
  const ir::Function& function_of(InstanceId instance) const;
  const ir::Value& operator[](Site site) const { return function_of(site.instance).values[site.value]; }
  template <typename View>
  View as(Site site) const {
    return ir::as<View>((*this)[site]);
  }
  Site base_of(Site part) const { return part.with(as<ir::Part>(part).base); }
  Site address_of(Site load_or_store) const;
  Site stored_by(Site store) const { return store.with(as<ir::Store>(store).value); }
  Site callee_of(Site call) const { return call.with(as<ir::AnyCall>(call).callee); }
  const alias::Targets& targets_of(Site call) const {
    return *analysis_.instances()[call.instance].calls.at(call.value);
  }
  const ir::Function* named_callee(Site call) const;  // Null unless the call names a function.
  stdlib::Function library_callee(Site call) const;

  const std::vector<Site>& callers_of(InstanceId instance) const { return callers_[instance]; }
  const std::vector<Site>& makers_of(InstanceId closure) const { return makers_[closure]; }
  // The stores that put the function into an array, as a literal or a variadic call does, and what copies it there.
  const std::vector<Site>& listings_of(InstanceId instance) const { return listings_[instance]; }
  bool passes_operands(Site call) const;  // Its operands are its callees' parameters, and their results are its own.
  Site argument(Site call, ir::ValueId parameter) const { return call.with(arguments_of((*this)[call])[parameter]); }
  Site binding(Site maker, Site capture) const;
  std::vector<Site> users_of(Site site) const;
  std::vector<alias::Location> members(alias::NodeId node) const;
  std::vector<alias::Location> pointees(Site site) { return members(analysis_.node(site.instance, site.value)); }
  std::vector<InstanceId> functions_in(Site site) { return functions_at(analysis_.node(site.instance, site.value)); }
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
