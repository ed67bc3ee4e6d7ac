#include "monitor/instances/search.hpp"

#include <algorithm>

#include "base/components.hpp"
#include "base/go_names.hpp"
#include "monitor/instances/posture.hpp"

namespace chanwatch::instances {
namespace {

constexpr std::uint64_t narrowing_period = 20'000;
constexpr int guard_distance = 2;

}  // namespace

Search::Search(const CodeMap& code, const Snapshot& snapshot, const Verdict& verdict)
    : snapshot_(snapshot),
      graph_(*snapshot.objects),
      engine_(code, graph_, [this](HoldingId holding) { released_.push_back(holding); }),
      holders_(graph_.nodes.size()),
      was_stuck_(graph_.holdings.size()) {
  for (NodeId node = 0; node < graph_.nodes.size(); ++node) {
    for (const ObjectGraph::Edge& edge : graph_.nodes[node].edges) {
      if (holders_[edge.to.node].empty() || holders_[edge.to.node].back() != node) {
        holders_[edge.to.node].push_back(node);
      }
    }
  }
  add_goroutines(verdict);
  add_roots();
}

std::vector<HoldingId> Search::waiting() const {
  std::vector<HoldingId> found;
  for (HoldingId id = 0; id < graph_.holdings.size(); ++id) {
    if (engine_.waiters.is_waiting(id)) {
      found.push_back(id);
    }
  }
  return found;
}

void Search::add_goroutines(const Verdict& verdict) {
  std::vector<const WaitingGroup*> groups(snapshot_.goroutines.size());
  std::vector<bool> is_stuck(snapshot_.goroutines.size());
  for (const WaitingGroup& group : verdict.groups) {
    std::ranges::for_each(group.members, [&](std::uint32_t each) { groups[each] = &group; });
    std::ranges::for_each(group.stuck, [&](std::uint32_t each) { is_stuck[each] = true; });
  }
  for (HoldingId id = 0; id < graph_.holdings.size(); ++id) {
    const std::vector<std::uint32_t>& members = graph_.holdings[id].goroutines;
    const WaitingGroup* group = groups[members.front()];
    const bool is_alike = std::ranges::all_of(members, [&](std::uint32_t each) { return groups[each] == group; });
    if (std::ranges::all_of(members, [&](std::uint32_t each) { return is_stuck[each]; })) {
      was_stuck_[id] = true;
    } else if (group != nullptr && is_alike && group->needs.unknown.empty() && !member(id).objects.empty()) {
      engine_.waiters.add(id, member(id), group->needs);
    } else if (snapshot_.stacks[member(id).stack].complete) {
      released_.push_back(id);
    } else if (snapshot_.consistent) {
      has_unread_stack_ = true;
    }
  }
}

void Search::add_roots() {
  for (const ObjectGraph::Pointer& pointer : graph_.lent) {
    engine_.objects.lose(pointer.node);
  }
  // The runtime hands out nothing from its variables but timers, finalizers and the like, which are listed.
  for (NodeId node = 0; node < graph_.nodes.size(); ++node) {
    const std::string& name = graph_.nodes[node].variable;
    const std::uint32_t global = engine_.typing.global_of(node);
    if (!name.empty() && !name.starts_with("runtime.") && !name.starts_with("sync.") &&
        (global == slice::none || (engine_.code.globals[global].flags & slice::Global::Foreign) != 0)) {
      // Text lies among the unnamed data, and is no way to the rest of that.
      const bool is_plain =
          global != slice::none && engine_.typing.type(engine_.code.globals[global].type).kind == slice::Kind::Plain;
      is_plain ? engine_.objects.note_escape(node) : engine_.objects.lose(node);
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
void Search::let_go_of_finalized(HoldingId id) {
  for (const ObjectGraph::Pointer& each : graph_.holdings[id].finalized) {
    if (--keepers_[each.node] == 0 || graph_.nodes[each.node].members > 1) {
      engine_.objects.lose(each.node);
    }
  }
}

void Search::note_function_values() {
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

void Search::add_waited(HoldingId id, std::vector<NodeId>& nodes) const {
  for (const ObjectGraph::Pointer& wait : graph_.holdings[id].waits) {
    if (wait.node != ObjectGraph::no_node) {
      nodes.push_back(wait.node);
    }
  }
}

// The nodes, and those that lead to them in a few steps.
std::vector<NodeId> Search::with_near_holders(std::vector<NodeId> nodes) const {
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
void Search::narrow() {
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
    if (was_stuck_[id]) {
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
    // A frame may also stand for the addresses of variables, which it need not hold.
    if (!kept[node] && !engine_.objects.is_frame(node)) {
      engine_.objects.lose(node);
    }
  }
}

bool Search::settle(std::uint64_t budget) {
  std::size_t narrowed_for = SIZE_MAX;
  std::uint64_t narrowed_at = 0;
  while (engine_.waiters.count() > 0 || !watched_.empty()) {
    const std::uint64_t spent = engine_.agenda.spent();
    if (spent > budget || has_unread_stack_ || has_unknown_code()) {
      return false;
    }
    if (engine_.waiters.count() < narrowed_for &&
        (narrowed_for == SIZE_MAX || spent > narrowed_at + narrowing_period)) {
      narrowed_for = engine_.waiters.count();
      narrowed_at = spent;
      narrow();
    }
    if (!released_.empty()) {
      const HoldingId next = released_.back();
      released_.pop_back();
      let_go_of_finalized(next);
      goroutines_.start(next);
    } else if (!engine_.machine.advance() && released_.empty()) {
      break;
    }
  }
  return true;
}

void Search::drop_idle() {
  const auto is_working = [&](HoldingId id) {
    return posture_of(engine_.map, snapshot_, member(id)) == Posture::Working;
  };
  for (const HoldingId id : waiting()) {
    if (is_working(id)) {
      engine_.waiters.release(id);
    }
  }
  std::erase_if(watched_, is_working);
}

}  // namespace chanwatch::instances
