#pragma once

#include "static/role/panics.hpp"

namespace chanwatch::role {

// Which calls have surely returned by the time that another is made.
class Order {
 public:
  explicit Order(Operations& operations);

  // By the code that has made the earlier call, or that has waited for its goroutine with a local WaitGroup.
  bool follows(Site later, Site earlier);
  bool ends_process(Site call) const;  // The main function defers it, with nothing to wait for afterwards.

 private:
  // A goroutine that a WaitGroup counts.
  struct Task {
    Site start;
    InstanceId body = 0;
    ir::ValueId done = ir::none;  // None if WaitGroup.Go calls that, after the body.
  };

  bool precedes(Site call, ir::ValueId later);
  bool is_unavoidable(Site call, ir::ValueId from);
  bool is_awaited(Site call, Site wait);
  bool is_part_of(Site call, const Task& task);
  std::optional<std::vector<Task>> tasks_of(Site group);
  bool add_task(Site user, Site group, std::vector<Task>& tasks);
  bool calls(Site call, stdlib::Operation operation) const { return flow_.library_callee(call).is(operation); }

  Operations& operations_;
  Flow& flow_;
  Panics panics_;
};

}  // namespace chanwatch::role
