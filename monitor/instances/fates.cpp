#include "monitor/instances/fates.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/components.hpp"
#include "monitor/instances/posture.hpp"
#include "monitor/instances/search.hpp"

namespace chanwatch::instances {
namespace {

// A step takes about a fifth of a microsecond. After the first budget the idle goroutines are taken to be live.
constexpr std::uint64_t first_budget = 2'000'000;
constexpr std::uint64_t whole_budget = 5'000'000;
constexpr std::uint64_t explaining_budget = 500'000;

bool settle(Search& search) {
  if (search.settle(first_budget)) {
    return true;
  }
  search.drop_idle();
  return search.settle(whole_budget);
}

// Whether anything but goroutines of its own kind holds the object.
bool is_held(Search& search, HoldingId waiter, NodeId node) {
  const std::vector<bool> above = reached_from(search.holders(), std::vector{node});
  const auto has_one = [&](const ObjectGraph::Pointers& pointers) {
    return std::ranges::any_of(pointers, [&](const ObjectGraph::Pointer& each) { return above[each.node]; });
  };
  for (NodeId each = 0; each < search.engine().graph.nodes.size(); ++each) {
    if (above[each] && !search.engine().graph.nodes[each].variable.empty()) {
      return true;
    }
  }
  for (HoldingId id = 0; id < search.engine().graph.holdings.size(); ++id) {
    if (search.member(id).stack != search.member(waiter).stack &&
        std::ranges::any_of(search.engine().graph.holdings[id].frames, has_one)) {
      return true;
    }
  }
  return has_one(search.engine().graph.timers);
}

// How many lines of the source do that to what the way may be on.
std::size_t count_points(Search& search, Action action, const Waiters::Way& way) {
  absl::flat_hash_set<std::pair<std::uint32_t, std::uint32_t>> lines;
  for (const Point& point : search.engine().model.points) {
    if (point.action == action && !point.indirect &&
        std::ranges::any_of(search.engine().model.list(point.targets),
                            [&](ObjectId object) { return std::ranges::binary_search(way.objects, object); })) {
      lines.emplace(search.engine().model.routines[point.routine].function, point.line);
    }
  }
  return lines.size();
}

// A receive that only the shutdown was ever meant to end has lost no counterpart. Nor has a wait for idle workers.
bool has_lost_counterpart(Search& search, HoldingId id) {
  const Posture posture = posture_of(search.engine().map, search.snapshot(), search.member(id));
  const Wait wait = search.member(id).wait;
  if (posture == Posture::Working || wait == Wait::WaitGroup) {
    return false;
  }
  return (wait > Wait::Select && wait != Wait::Cond) ||
         std::ranges::any_of(search.engine().waiters.ways(), [&](const Waiters::Way& way) {
           if (way.holding != id || way.sending || way.place.node == ObjectGraph::no_node) {
             return way.holding == id && way.sending;
           }
           if (posture == Posture::Watching) {
             return !way.is_met && !is_held(search, id, way.place.node);
           }
           // The shutdown may also answer, or close, in the counterpart's stead.
           return wait == Wait::Cond ? count_points(search, Action::CondWake, way) > 1
                                     : !way.is_met || posture == Posture::Awaiting ||
                                           (!search.engine().waiters.is_performed(Action::Send, way.place) &&
                                            count_points(search, Action::Send, way) > 0);
         });
}

void judge(Search& search, const std::vector<HoldingId>& calm, Fates& fates) {
  for (const HoldingId id : calm) {
    fates.by_holding[id].kind = search.engine().waiters.is_waiting(id) ? Fate::Kind::Stuck
                                : has_lost_counterpart(search, id)     ? Fate::Kind::Stranded
                                                                       : Fate::Kind::Live;
  }
  std::vector<std::pair<HoldingId, Posture>> idle;
  std::vector<NodeId> asked;
  for (HoldingId id = 0; id < fates.by_holding.size(); ++id) {
    if (fates.by_holding[id].kind == Fate::Kind::Stuck) {
      const Posture posture = posture_of(search.engine().map, search.snapshot(), search.member(id));
      is_idle(posture) ? void(idle.emplace_back(id, posture)) : search.add_waited(id, asked);
    }
  }
  const std::vector<bool> above_asked = reached_from(search.holders(), std::move(asked));
  for (const auto& [id, posture] : idle) {
    Fate& fate = fates.by_holding[id];
    std::vector<NodeId> nodes;
    search.add_waited(id, nodes);
    if (nodes.empty()) {
      continue;
    }
    fate.is_apart =
        std::ranges::none_of(search.engine().graph.holdings[id].frames, [&](const ObjectGraph::Pointers& held) {
          return std::ranges::any_of(held, [&](const ObjectGraph::Pointer& each) { return above_asked[each.node]; });
        });
    const std::size_t held = std::ranges::count_if(nodes, [&](NodeId node) { return is_held(search, id, node); });
    fate.is_abandoned = held == 0 || (posture == Posture::Watching && held < nodes.size());
    fate.is_left_behind =
        has_closed_owner(search.engine(), search.goroutines().levels(id), search.with_near_holders(nodes));
  }
}

Obstacle describe(Search& search, const Objects::Guard& guard, const std::vector<HoldingId>& stuck) {
  const slice::Instruction& at = search.engine().code.instructions[guard.step];
  Obstacle obstacle{at.op == slice::Op::Sync, search.engine().model.texts[at.subject],
                    position_of(search.engine().model, guard.step)};
  for (const HoldingId id : obstacle.is_lock ? stuck : std::vector<HoldingId>()) {
    if (const slice::Step taking = search.goroutines().find_taking(id, guard); taking != slice::none) {
      obstacle.holder = search.member(id).id;
      obstacle.holder_position = position_of(search.engine().model, taking);
    }
  }
  return obstacle;
}

// Takes the guards away one by one, locks first, and sees whom that lets go.
void find_obstacles(Search& search, Fates& fates) {
  Engine& engine = search.engine();
  const std::uint64_t budget = engine.agenda.spent() + explaining_budget;
  std::vector<HoldingId> stuck;
  for (HoldingId id = 0; id < fates.by_holding.size(); ++id) {
    if (fates.by_holding[id].kind == Fate::Kind::Stuck) {
      stuck.push_back(id);
    }
  }
  std::vector<std::pair<Objects::Guard, Obstacle>> guards;
  for (const Objects::Guard& guard : std::vector(engine.objects.guards())) {
    if (!engine.objects.is_out_of_sight(guard.place.node) && !engine.waiters.is_waited_on(guard.place, guard.size)) {
      guards.emplace_back(guard, describe(search, guard, stuck));
    }
  }
  std::ranges::stable_partition(guards, [](const auto& each) { return each.second.is_lock; });
  search.keep_watching({});
  for (const auto& [guard, obstacle] : guards) {
    const std::vector<HoldingId> before = search.waiting();
    engine.objects.overwrite(guard.place, guard.size);
    search.settle(budget);
    for (const HoldingId id : before) {
      if (!engine.waiters.is_waiting(id)) {
        fates.by_holding[id].obstacle = obstacle;
      }
    }
  }
}

}  // namespace

Fates find_fates(const CodeMap& code, const Snapshot& snapshot, const Verdict& verdict) {
  Search search(code, snapshot, verdict);
  Fates fates{.has_unread_stack = search.has_unread_stack()};
  for (HoldingId id = 0; id < snapshot.objects->holdings.size(); ++id) {
    fates.by_holding.push_back({search.was_stuck(id) ? Fate::Kind::Stuck : Fate::Kind::Live});
  }
  bool is_settled = settle(search);
  const std::vector<HoldingId> calm = search.waiting();
  search.keep_watching(calm);
  search.engine().waiters.allow_shutdown();
  is_settled = is_settled && settle(search);
  fates.work = search.engine().agenda.spent();
  if (is_settled) {
    judge(search, calm, fates);
  }
  if (is_settled && snapshot.consistent) {
    find_obstacles(search, fates);
  }
  spdlog::debug("instances: {} nodes, {} holdings, {} steps, {} to explain {}", snapshot.objects->nodes.size(),
                fates.by_holding.size(), fates.work, search.engine().agenda.spent() - fates.work,
                is_settled                  ? ""
                : fates.has_unread_stack    ? "but a goroutine's stack could not be read"
                : search.has_unknown_code() ? "but a goroutine runs code that the model does not have"
                                            : "but there is too much to follow");
  return fates;
}

}  // namespace chanwatch::instances
