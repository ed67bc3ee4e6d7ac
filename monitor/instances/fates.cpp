#include "monitor/instances/fates.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/components.hpp"
#include "base/go_names.hpp"
#include "monitor/instances/goroutines.hpp"
#include "monitor/instances/posture.hpp"

namespace chanwatch::instances {
namespace {

using HoldingId = Waiters::HoldingId;

// A step takes about a fifth of a microsecond. After the first budget the idle goroutines are taken to be live.
constexpr std::uint64_t first_budget = 2'000'000;
constexpr std::uint64_t whole_budget = 5'000'000;
constexpr std::uint64_t explaining_budget = 500'000;
constexpr std::uint64_t narrowing_period = 20'000;
constexpr int guard_distance = 2;

class Search {
 public:
  Search(const CodeMap& code, const Snapshot& snapshot, const Verdict& verdict)
      : snapshot_(snapshot),
        verdict_(verdict),
        graph_(*snapshot.objects),
        engine_(code, graph_, [this](HoldingId holding) { released_.push_back(holding); }),
        holders_(graph_.nodes.size()),
        fates_{std::vector<Fate>(graph_.holdings.size())} {
    for (NodeId node = 0; node < graph_.nodes.size(); ++node) {
      for (const ObjectGraph::Edge& edge : graph_.nodes[node].edges) {
        if (holders_[edge.to.node].empty() || holders_[edge.to.node].back() != node) {
          holders_[edge.to.node].push_back(node);
        }
      }
    }
  }

  Fates run() && {
    add_goroutines();
    add_roots();
    settle(whole_budget);
    const std::vector<HoldingId> calm = waiting();
    watched_ = calm;
    engine_.waiters.allow_shutdown();
    settle(whole_budget);
    fates_.work = engine_.agenda.spent();
    if (fates_.failure.empty()) {
      judge(calm);
    }
    if (fates_.failure.empty() && snapshot_.consistent) {
      find_obstacles();
    }
    spdlog::debug("instances: {} nodes, {} holdings, {} steps, {} to explain {}", graph_.nodes.size(),
                  graph_.holdings.size(), fates_.work, engine_.agenda.spent() - fates_.work, fates_.failure);
    return std::move(fates_);
  }

 private:
  const Goroutine& member(HoldingId id) const { return snapshot_.goroutines[graph_.holdings[id].goroutines.front()]; }

  std::vector<HoldingId> waiting() const {
    std::vector<HoldingId> found;
    for (HoldingId id = 0; id < graph_.holdings.size(); ++id) {
      if (engine_.waiters.is_waiting(id)) {
        found.push_back(id);
      }
    }
    return found;
  }

  void add_goroutines() {
    std::vector<const WaitingGroup*> groups(snapshot_.goroutines.size());
    std::vector<bool> is_stuck(snapshot_.goroutines.size());
    for (const WaitingGroup& group : verdict_.groups) {
      std::ranges::for_each(group.members, [&](std::uint32_t each) { groups[each] = &group; });
      std::ranges::for_each(group.stuck, [&](std::uint32_t each) { is_stuck[each] = true; });
    }
    for (HoldingId id = 0; id < graph_.holdings.size(); ++id) {
      const std::vector<std::uint32_t>& members = graph_.holdings[id].goroutines;
      const WaitingGroup* group = groups[members.front()];
      const bool is_alike = std::ranges::all_of(members, [&](std::uint32_t each) { return groups[each] == group; });
      if (std::ranges::all_of(members, [&](std::uint32_t each) { return is_stuck[each]; })) {
        fates_.by_holding[id].kind = Fate::Kind::Stuck;
      } else if (group != nullptr && is_alike && group->needs.unknown.empty() && !member(id).objects.empty()) {
        engine_.waiters.add(id, member(id), group->needs);
      } else if (snapshot_.stacks[member(id).stack].complete) {
        released_.push_back(id);
      } else if (snapshot_.consistent) {
        fates_.has_unread_stack = true;
        fates_.failure = "a goroutine's stack could not be read";
      }
    }
  }

  void add_roots() {
    for (const ObjectGraph::Pointer& pointer : graph_.lent) {
      engine_.objects.lose(pointer.node);
    }
    // The runtime hands out nothing from its variables but timers, finalizers and the like, which are listed.
    for (NodeId node = 0; node < graph_.nodes.size(); ++node) {
      const std::string& name = graph_.nodes[node].variable;
      const std::uint32_t global = engine_.typing.global_of(node);
      if (!name.empty() && !name.starts_with("runtime.") && !name.starts_with("sync.") &&
          (global == slice::none || (engine_.code.globals[global].flags & slice::Global::Foreign) != 0)) {
        engine_.objects.lose(node);
      }
    }
    for (const ObjectGraph::Holding& holding : graph_.holdings) {
      std::ranges::for_each(holding.finalized, [&](const ObjectGraph::Pointer& each) { ++keepers_[each.node]; });
    }
    note_function_values();
    engine_.agenda.add([this] {
      engine_.machine.call_root(engine_.code.background);
      engine_.machine.call_root(engine_.code.timers);
      for (const ObjectGraph::Pointer& argument : graph_.timers) {
        engine_.machine.fire(argument.node, true);
      }
      // A timer that is firing is in no list.
      for (const ObjectGraph::Pointer& pointer : snapshot_.timers_pending ? graph_.in_hand : ObjectGraph::Pointers()) {
        engine_.machine.fire(pointer.node, false);
        for (const ObjectGraph::Edge& edge : graph_.nodes[pointer.node].edges) {
          if (edge.type != 0) {
            engine_.machine.fire(edge.to.node, false);
          }
        }
      }
    });
  }

  // A finalizer cannot run while a goroutine that waits has its object.
  void let_go_of_finalized(HoldingId id) {
    for (const ObjectGraph::Pointer& each : graph_.holdings[id].finalized) {
      if (--keepers_[each.node] == 0 || graph_.nodes[each.node].members > 1) {
        engine_.objects.lose(each.node);
      }
    }
  }

  void note_function_values() {
    absl::flat_hash_set<std::string> unplaced;  // A //line comment can hide where a function is.
    for (const Pc entry : graph_.function_values) {
      const std::vector<SourceFrame> frames = engine_.map.frames_of(StackFrame{entry, true});
      const std::span<const std::uint32_t> functions =
          frames.empty() ? std::span<const std::uint32_t>() : engine_.map.functions(frames.back());
      std::ranges::for_each(functions, [&](slice::FunctionId id) { engine_.evaluator.note_existing(id); });
      if (functions.empty() && !frames.empty()) {
        unplaced.insert(source_name(frames.back().function));
      }
    }
    for (slice::FunctionId id = 0; id < engine_.code.functions.size(); ++id) {
      if (unplaced.contains(engine_.model.functions[id].name)) {
        engine_.evaluator.note_existing(id);
      }
    }
  }

  void add_waited(HoldingId id, std::vector<NodeId>& nodes) const {
    for (const ObjectGraph::Pointer& wait : graph_.holdings[id].waits) {
      if (wait.node != ObjectGraph::no_node) {
        nodes.push_back(wait.node);
      }
    }
  }

  // The nodes, and those that lead to them in a few steps.
  std::vector<NodeId> with_near_holders(std::vector<NodeId> nodes) const {
    for (int distance = 0; distance < guard_distance; ++distance) {
      for (const NodeId node : std::vector(nodes)) {
        nodes.insert(nodes.end(), holders_[node].begin(), holders_[node].end());
      }
      std::ranges::sort(nodes);
      nodes.erase(std::ranges::unique(nodes).begin(), nodes.end());
    }
    return nodes;
  }

  // Stops following what leads to no open question, which is what keeps a healthy service cheap.
  void narrow() {
    std::vector<NodeId> sources;
    for (HoldingId id = 0; id < graph_.holdings.size(); ++id) {
      if (engine_.waiters.is_waiting(id) || std::ranges::binary_search(watched_, id)) {
        add_waited(id, sources);
      }
    }
    for (const NodeId near : with_near_holders(sources)) {
      for (const ObjectGraph::Edge& edge : graph_.nodes[near].edges) {
        if (graph_.nodes[edge.to.node].is_guard || engine_.waiters.is_waited_on(edge.to.node)) {
          sources.push_back(edge.to.node);
        }
      }
    }
    for (HoldingId id = 0; id < graph_.holdings.size(); ++id) {
      if (fates_.by_holding[id].kind == Fate::Kind::Stuck) {
        add_waited(id, sources);
      }
    }
    for (NodeId node = 0; node < graph_.nodes.size(); ++node) {
      if (graph_.nodes[node].is_guard && graph_.nodes[node].kind == ObjectGraph::Kind::Variable) {
        sources.push_back(node);
      }
    }
    std::erase_if(sources, [&](NodeId node) { return engine_.objects.is_lost(node); });
    const std::vector<bool> kept = reached_from(engine_.objects.holders(holders_), std::move(sources));
    for (NodeId node = 0; node < kept.size(); ++node) {
      if (!kept[node]) {
        engine_.objects.lose(node);
      }
    }
  }

  // Runs until nothing more can be reached, or nobody is left to release.
  void settle(std::uint64_t budget) {
    std::size_t narrowed_for = SIZE_MAX;
    std::uint64_t narrowed_at = 0;
    while (fates_.failure.empty() && (engine_.waiters.count() > 0 || (!watched_.empty() && !is_explaining_))) {
      const std::uint64_t spent = engine_.agenda.spent();
      if (engine_.waiters.count() < narrowed_for &&
          (narrowed_for == SIZE_MAX || spent > narrowed_at + narrowing_period)) {
        narrowed_for = engine_.waiters.count();
        narrowed_at = spent;
        narrow();
      }
      if (spent > first_budget && !std::exchange(has_dropped_idle_, true)) {
        drop_idle();
      }
      if (!released_.empty()) {
        const HoldingId next = released_.back();
        released_.pop_back();
        let_go_of_finalized(next);
        goroutines_.start(next);
      } else if (!engine_.machine.advance()) {
        return;
      }
      fates_.failure = goroutines_.has_failed()          ? "a goroutine runs code that the model does not have"
                       : engine_.agenda.spent() > budget ? "there is too much to follow"
                                                         : "";
    }
  }

  void drop_idle() {
    for (const HoldingId id : is_explaining_ ? std::vector<HoldingId>() : waiting()) {
      if (posture_of(engine_.map, snapshot_, member(id)) == Posture::Working) {
        engine_.waiters.release(id);
      }
    }
    std::erase_if(watched_,
                  [&](HoldingId id) { return posture_of(engine_.map, snapshot_, member(id)) == Posture::Working; });
  }

  // Whether anything but goroutines of its own kind holds the object.
  bool is_held(HoldingId waiter, NodeId node) const {
    const std::vector<bool> above = reached_from(holders_, std::vector{node});
    const auto has_one = [&](const ObjectGraph::Pointers& pointers) {
      return std::ranges::any_of(pointers, [&](const ObjectGraph::Pointer& each) { return above[each.node]; });
    };
    for (NodeId each = 0; each < graph_.nodes.size(); ++each) {
      if (above[each] && !graph_.nodes[each].variable.empty()) {
        return true;
      }
    }
    for (HoldingId id = 0; id < graph_.holdings.size(); ++id) {
      if (member(id).stack != member(waiter).stack && std::ranges::any_of(graph_.holdings[id].frames, has_one)) {
        return true;
      }
    }
    return has_one(graph_.timers);
  }

  // A receive that only the shutdown was ever meant to end has lost no counterpart. Nor has a wait for idle workers.
  bool has_lost_counterpart(HoldingId id) const {
    const Posture posture = posture_of(engine_.map, snapshot_, member(id));
    const Wait wait = member(id).wait;
    if (posture == Posture::Working || wait == Wait::WaitGroup) {
      return false;
    }
    return (wait > Wait::Select && wait != Wait::Cond) ||
           std::ranges::any_of(engine_.waiters.ways(), [&](const Waiters::Way& way) {
             if (way.holding != id || way.sending || way.place.node == ObjectGraph::no_node) {
               return way.holding == id && way.sending;
             }
             if (posture == Posture::Watching) {
               return !way.is_met && !is_held(id, way.place.node);
             }
             // The shutdown may also answer, or close, in the counterpart's stead.
             return wait == Wait::Cond ? count_points(Action::CondWake, way) > 1
                                       : !way.is_met || posture == Posture::Awaiting ||
                                             (!engine_.waiters.is_performed(Action::Send, way.place) &&
                                              count_points(Action::Send, way) > 0);
           });
  }

  // How many lines of the source do that to what the way may be on.
  std::size_t count_points(Action action, const Waiters::Way& way) const {
    absl::flat_hash_set<std::pair<std::uint32_t, std::uint32_t>> lines;
    for (const Point& point : engine_.model.points) {
      if (point.action == action && !point.indirect &&
          std::ranges::any_of(engine_.model.list(point.targets),
                              [&](ObjectId object) { return std::ranges::binary_search(way.objects, object); })) {
        lines.emplace(engine_.model.routines[point.routine].function, point.line);
      }
    }
    return lines.size();
  }

  void judge(const std::vector<HoldingId>& calm) {
    for (const HoldingId id : calm) {
      fates_.by_holding[id].kind = engine_.waiters.is_waiting(id) ? Fate::Kind::Stuck
                                   : has_lost_counterpart(id)     ? Fate::Kind::Stranded
                                                                  : Fate::Kind::Live;
    }
    for (HoldingId id = 0; id < graph_.holdings.size(); ++id) {
      Fate& fate = fates_.by_holding[id];
      if (fate.kind != Fate::Kind::Stuck) {
        continue;
      }
      const Posture posture = posture_of(engine_.map, snapshot_, member(id));
      std::vector<NodeId> nodes;
      add_waited(id, nodes);
      if (!is_idle(posture) || nodes.empty()) {
        continue;
      }
      const std::size_t held = std::ranges::count_if(nodes, [&](NodeId node) { return is_held(id, node); });
      fate.is_abandoned = held == 0 || (posture == Posture::Watching && held < nodes.size());
      fate.is_left_behind = has_closed_owner(engine_, goroutines_.levels(id), with_near_holders(nodes));
    }
  }

  Position position(slice::Step step) const {
    const auto owner = std::ranges::upper_bound(engine_.code.functions, step, {}, &slice::Function::end);
    const ModelFunction& function = engine_.model.functions[owner - engine_.code.functions.begin()];
    return {function.file == no_id ? "" : engine_.model.files[function.file], engine_.code.instructions[step].line,
            function.name};
  }

  Obstacle describe(const Objects::Guard& guard, const std::vector<HoldingId>& stuck) {
    const slice::Instruction& at = engine_.code.instructions[guard.step];
    Obstacle obstacle{at.op == slice::Op::Sync, engine_.model.texts[at.subject], position(guard.step)};
    for (const HoldingId id : obstacle.is_lock ? stuck : std::vector<HoldingId>()) {
      if (const slice::Step taking = goroutines_.find_taking(id, guard.place, guard.size); taking != slice::none) {
        obstacle.holder = member(id).id;
        obstacle.holder_position = position(taking);
      }
    }
    return obstacle;
  }

  // Takes the guards away one by one, locks first, and sees whom that lets go.
  void find_obstacles() {
    is_explaining_ = true;
    const std::uint64_t budget = engine_.agenda.spent() + explaining_budget;
    std::vector<HoldingId> stuck;
    for (HoldingId id = 0; id < graph_.holdings.size(); ++id) {
      if (fates_.by_holding[id].kind == Fate::Kind::Stuck) {
        stuck.push_back(id);
      }
    }
    std::vector<std::pair<Objects::Guard, Obstacle>> guards;
    for (const Objects::Guard& guard : engine_.objects.guards()) {
      if (!engine_.objects.is_out_of_sight(guard.place.node) && !engine_.waiters.is_waited_on(guard.place, guard.size)) {
        guards.emplace_back(guard, describe(guard, stuck));
      }
    }
    std::ranges::stable_partition(guards, [](const auto& each) { return each.second.is_lock; });
    for (const auto& [guard, obstacle] : guards) {
      const std::vector<HoldingId> before = waiting();
      engine_.objects.overwrite(guard.place, guard.size);
      settle(budget);
      for (const HoldingId id : before) {
        if (!engine_.waiters.is_waiting(id)) {
          fates_.by_holding[id].obstacle = obstacle;
        }
      }
    }
    fates_.failure.clear();
  }

  const Snapshot& snapshot_;
  const Verdict& verdict_;
  const ObjectGraph& graph_;
  std::vector<HoldingId> released_;
  Engine engine_;
  Goroutines goroutines_{engine_, snapshot_};
  std::vector<std::vector<NodeId>> holders_;  // By node.
  absl::flat_hash_map<NodeId, std::uint32_t> keepers_;  // How often a node is in a `finalized` list that still waits.
  std::vector<HoldingId> watched_;            // Those that only a shutdown can release, if anything can.
  bool has_dropped_idle_ = false;
  bool is_explaining_ = false;
  Fates fates_;
};

}  // namespace

Fates find_fates(const CodeMap& code, const Snapshot& snapshot, const Verdict& verdict) {
  return Search(code, snapshot, verdict).run();
}

}  // namespace chanwatch::instances
