#include "monitor/proof/waits.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

struct WaitRule {
  Action action;
  ActionSet releases;
  ActionSet holds_up;
};

constexpr WaitRule sending{Action::Send, only(Action::Receive) | only(Action::Close), only(Action::Send)};
constexpr WaitRule receiving{Action::Receive, only(Action::Send) | only(Action::Close), only(Action::Receive)};

WaitRule rule_for(Wait wait) {
  constexpr ActionSet locking = only(Action::Lock) | only(Action::ReadLock);
  switch (wait) {
    case Wait::Send:
      return sending;
    case Wait::Receive:
      return receiving;
    case Wait::Lock:
      return {Action::Lock, only(Action::Unlock), only(Action::Lock)};
    case Wait::ReadLock:
      return {Action::ReadLock, only(Action::Unlock), locking};
    case Wait::WriteLock:
      return {Action::Lock, only(Action::ReadUnlock), locking};
    case Wait::WaitGroup:
      return {Action::GroupWait, only(Action::GroupAdd), only(Action::GroupWait)};
    case Wait::Cond:
      return {Action::CondWait, only(Action::CondWake), 0};
    default:
      return {Action::Select, 0, 0};
  }
}

// The runtime and sync have channels and locks of their own, on which a statement can block in passing.
bool blocks_on_its_operand(std::string_view built_in) {
  const std::initializer_list<std::string_view> operations{
      "runtime.chansend1", "runtime.chanrecv", "runtime.selectgo",  "reflect.Value.Send", "reflect.Value.Recv",
      "sync.(*Mutex).",    "sync.(*RWMutex).", "sync.(*WaitGroup)", "sync.(*Cond).Wait"};
  return std::ranges::any_of(operations, [&](std::string_view name) { return built_in.starts_with(name); });
}

// A case that names no channel is nil, if the other cases account for all that the goroutine waits on.
bool add_cases(const Model& model, const Point& select, std::size_t objects, std::vector<Need>& needs) {
  std::size_t named = 0;
  for (const PointId id : model.list(select.next)) {
    if (const Point& option = model.points[id]; option.is_case && option.targets != 0) {
      needs.push_back({id, (option.action == Action::Send ? sending : receiving).releases});
      ++named;
    }
  }
  return named >= objects;
}

}  // namespace

Needs needs_of(const Model& model, const Placement& placement, Wait wait, std::size_t objects) {
  if (!placement.unknown.empty()) {
    return {.unknown = placement.unknown};
  }
  const WaitRule rule = rule_for(wait);
  Needs needs;
  for (const PointId id : placement.current) {
    const Point& point = model.points[id];
    if (point.action != rule.action || point.has_default || !blocks_on_its_operand(placement.built_in)) {
      continue;
    }
    if (point.action == Action::Select ? !add_cases(model, point, objects, needs.any_of) : point.targets == 0) {
      needs.unknown = "the model does not know what it waits on";
    } else if (point.action != Action::Select) {
      needs.any_of.push_back({id, rule.releases});
    }
  }
  if (needs.any_of.empty() && needs.unknown.empty()) {
    needs.unknown = "its operation is not in the model";
  }
  if (!needs.unknown.empty() || wait == Wait::Select) {
    return needs;
  }
  const ListId targets = model.points[needs.any_of.front().point].targets;
  const bool one_object = model.list(targets).size() == 1 && std::ranges::all_of(needs.any_of, [&](const Need& need) {
                            return model.points[need.point].targets == targets;
                          });
  if (one_object && model.objects[model.list(targets).front()].single) {
    needs.certain = model.list(targets).front();
    needs.holds_up = rule.holds_up;
  }
  return needs;
}

bool waits_on_nothing(const Goroutine& goroutine) {
  return goroutine.wait == Wait::NilSend || goroutine.wait == Wait::NilReceive || goroutine.wait == Wait::EmptySelect ||
         (goroutine.wait == Wait::Select && goroutine.objects.empty());
}

std::string_view operation_name(Wait wait) {
  switch (wait) {
    case Wait::Send:
    case Wait::NilSend:
      return "send";
    case Wait::Receive:
    case Wait::NilReceive:
      return "receive";
    case Wait::Select:
    case Wait::EmptySelect:
      return "select";
    case Wait::Lock:
    case Wait::WriteLock:
      return "lock";
    case Wait::ReadLock:
      return "rlock";
    case Wait::WaitGroup:
      return "wait";
    case Wait::Cond:
      return "cond-wait";
    case Wait::None:
      break;
  }
  return "";
}

std::vector<Address> addresses_of(const Goroutine& goroutine) {
  std::vector<Address> addresses;
  for (const WaitedObject& object : goroutine.objects) {
    if (object.address != 0) {
      addresses.push_back(object.address);
    }
  }
  return addresses;
}

}  // namespace chanwatch
