#pragma once

#include "static/role/operations.hpp"

namespace chanwatch::role {

// What may cut a call short, and what may stop that from ending the process. What is not known to be safe may panic.
class Panics {
 public:
  explicit Panics(Operations& operations);

  bool may_fail(Site site);  // The instruction itself, apart from the Go code that it calls.
  bool may_panic(Site call, InstanceId callee);
  bool may_exit(InstanceId callee) const { return exiting_.contains(callee); }  // By runtime.Goexit.
  bool may_exit(Site call) const;                                               // With no Go code between.

  bool may_recover(InstanceId deferred) const;
  bool may_recover(Site deferral) const;
  bool is_recovered_above(InstanceId instance) const;  // By a caller in its goroutine.

 private:
  bool is_in_range(Site access) const;
  bool may_fail_to_compute(Site site) const;
  bool may_fail_to_call(Site call);
  bool is_total(Site call) const { return flow_.library_callee(call).has(stdlib::NeverPanics); }

  Operations& operations_;
  Flow& flow_;
  const std::vector<ir::Type>& types_;
  std::set<InstanceId> exiting_;
  std::map<InstanceId, bool> panicking_;
};

}  // namespace chanwatch::role
