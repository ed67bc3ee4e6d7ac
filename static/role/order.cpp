#include "static/role/order.hpp"

#include <algorithm>

namespace chanwatch::role {
namespace {

using ir::CallMode;
using ir::Op;

bool is_deferral(const ir::Value& value) { return ir::is_call(value, CallMode::Defer); }

}  // namespace

Order::Order(Operations& operations) : operations_(operations), flow_(operations.flow()), panics_(operations) {}

bool Order::follows(Site later, Site earlier) {
  for (std::set<Site> seen; flow_.has_code(later.instance) && seen.insert(later).second;) {
    if (earlier.instance == later.instance && precedes(earlier, later.value)) {
      return true;
    }
    for (Site wait{later.instance, 0}; wait.value < std::ssize(flow_.function_of(wait.instance).values); ++wait.value) {
      if (calls(wait, stdlib::Operation::GroupWait) && precedes(wait, later.value) && is_awaited(earlier, wait)) {
        return true;
      }
    }
    if (flow_.callers_of(later.instance).size() != 1) {
      return false;
    }
    later = flow_.callers_of(later.instance).front();
  }
  return false;
}

bool Order::ends_process(Site call) const {
  if (operations_.analysis().instances()[call.instance].function != operations_.program().main ||
      !is_deferral(flow_[call]) || panics_.may_exit(call.instance)) {
    return false;
  }
  const ir::Function& function = flow_.function_of(call.instance);
  for (ir::ValueId id = 0; id < std::ssize(function.values); ++id) {
    if (is_deferral(function.values[id]) && function.values[id].op != Op::Builtin &&
        ir::leads_to(function, id, call.value)) {
      return false;
    }
  }
  return true;
}

bool Order::precedes(Site call, ir::ValueId later) {
  const ir::Function& function = flow_.function_of(call.instance);
  return ir::is_call(flow_[call], CallMode::Call) &&
         (!ir::leads_to(function, ir::none, later, call.value) ||
          (is_deferral(function.values[later]) && is_unavoidable(call, later)));
}

// The function cannot end after `from`, or after its start if that is none, without it or a crash.
bool Order::is_unavoidable(Site call, ir::ValueId from) {
  const ir::Function& function = flow_.function_of(call.instance);
  bool is_guarded = panics_.is_recovered_above(call.instance);
  for (Site site{call.instance, 0}; site.value < std::ssize(function.values); ++site.value) {
    is_guarded = is_guarded || (is_deferral(flow_[site]) && panics_.may_recover(site));
  }
  for (Site site{call.instance, 0}; site.value < std::ssize(function.values); ++site.value) {
    const auto cuts_short = [&](InstanceId callee) {
      return panics_.may_exit(callee) || (is_guarded && panics_.may_panic(site, callee));
    };
    const bool is_plain_call = ir::is_call(flow_[site], CallMode::Call);
    if (ir::leads_to(function, from, site.value, call.value) &&
        (flow_[site].op == Op::Return || (is_guarded && panics_.may_fail(site)) ||
         (is_plain_call &&
          (panics_.may_exit(site) || std::ranges::any_of(flow_.targets_of(site).callees, cuts_short))))) {
      return false;
    }
  }
  return true;
}

bool Order::is_awaited(Site call, Site wait) {
  Site group = flow_.argument(wait, 0);
  // As in `go func() { wg.Wait(); close(results) }()`.
  if (flow_[group].op == Op::Capture && flow_.makers_of(wait.instance).size() == 1) {
    wait = flow_.makers_of(wait.instance).front();
    group = flow_.binding(wait, group);
  }
  const std::optional<std::vector<Task>> tasks = flow_[group].op == Op::Alloc ? tasks_of(group) : std::nullopt;
  return tasks && std::ranges::any_of(*tasks, [&](const Task& task) {
           return !ir::leads_to(flow_.function_of(wait.instance), group.value, wait.value, task.start.value) &&
                  is_part_of(call, task);
         });
}

bool Order::is_part_of(Site call, const Task& task) {
  if (call == task.start) {
    // Done must be the last thing that the function does.
    const std::vector<ir::Value>& values = flow_.function_of(task.body).values;
    return task.done != ir::none && std::ranges::find_if(values, is_deferral) - values.begin() == task.done &&
           ir::block_of(flow_.function_of(task.body), task.done) == 0;
  }
  return call.instance == task.body && ir::is_call(flow_[call], CallMode::Call) &&
         (task.done == ir::none ? is_unavoidable(call, ir::none) : precedes(call, task.done));
}

// Nothing unless each use of the group is known, and its count is never less than the tasks that are not done.
std::optional<std::vector<Order::Task>> Order::tasks_of(Site group) {
  std::vector<Task> tasks;
  std::map<std::int32_t, std::int64_t> added;  // By block, and not yet for any task.
  for (const Site user : flow_.users_of(group)) {
    std::int64_t& spare = added[ir::block_of(flow_.function_of(user.instance), user.value)];
    const bool is_plain = ir::is_call(flow_[user], CallMode::Call);
    if (is_plain && calls(user, stdlib::Operation::GroupAdd)) {
      const std::int64_t count = ir::integer_constant(flow_[flow_.argument(user, 1)]).value_or(-1);
      if (count < 0 || count > UINT32_MAX) {
        return std::nullopt;
      }
      spare += count;
    } else if (is_plain && calls(user, stdlib::Operation::GroupGo)) {
      if (const std::vector<InstanceId> bodies = flow_.functions_in(flow_.argument(user, 1)); bodies.size() == 1) {
        tasks.push_back({user, bodies.front()});
      }
    } else if (!calls(user, stdlib::Operation::GroupWait)) {
      const auto before = std::ssize(tasks);
      const bool is_added = add_task(user, group, tasks);
      spare -= std::ssize(tasks) - before;
      if (!is_added || spare < 0) {
        return std::nullopt;
      }
    }
  }
  return tasks;
}

// The user must give the group to one goroutine, which waits for it or calls Done once at most.
bool Order::add_task(Site user, Site group, std::vector<Task>& tasks) {
  const ir::Function& function = flow_.function_of(user.instance);
  const bool captures = flow_[user].op == Op::MakeClosure;
  const std::vector<Site> starts = captures ? flow_.users_of(user) : std::vector{user};
  if (starts.size() != 1 || flow_[starts.front()].op != Op::Call || !ir::is_call(flow_[starts.front()], CallMode::Go) ||
      std::ranges::count(flow_[user].uses(), group.value) != 1) {
    return false;
  }
  const Site start = starts.front();
  if (!flow_.passes_operands(start) || flow_.targets_of(start).callees.size() != 1 ||
      (captures && flow_.callee_of(start) != user) ||
      ir::block_of(function, start.value) != ir::block_of(function, user.value)) {
    return false;
  }
  const InstanceId body = flow_.targets_of(start).callees.front();
  const auto given = ir::uses_in(flow_[user]);
  const ir::ValueId place = std::ranges::find(given, group.value, &ir::Use::value)->position;
  std::vector<Site> uses = flow_.users_of({body, place + (captures ? flow_.function_of(body).params : 0)});
  std::erase_if(uses, [&](Site use) { return calls(use, stdlib::Operation::GroupWait); });
  if (uses.empty()) {
    return true;
  }
  tasks.push_back({start, body, uses.front().value});
  return uses.size() == 1 && calls(uses.front(), stdlib::Operation::GroupDone) &&
         !ir::leads_to(flow_.function_of(body), uses.front().value, uses.front().value);
}

}  // namespace chanwatch::role
