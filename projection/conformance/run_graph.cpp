#include "projection/conformance/run_graph.hpp"

#include <algorithm>
#include <functional>

namespace chanwatch::protocol {

// Its nodes are the graph's, then the end, the crash, and one for each fault.
class RunGraph::Game {
 public:
  Game(const RunGraph& graph, const std::vector<Fault>& faults)
      : may_end_(graph.may_end_),
        end_(may_end_.size()),
        crash_(end_ + 1),
        size_(crash_ + 1 + faults.size()),
        edges_(graph.edges_),
        out_(size_),
        in_(size_),
        is_lost_(size_) {
    for (std::size_t index = 0; index < faults.size(); ++index) {
      edges_.push_back({faults[index].at, crash_ + 1 + index, faults[index].is_sure});
    }
    for (std::size_t index = 0; index < edges_.size(); ++index) {
      Edge& edge = edges_[index];
      edge.to = edge.to == end ? end_ : edge.to == crash ? crash_ : edge.to;
      out_[edge.from].push_back(index);
      in_[edge.to].push_back(index);
    }
    drop_needless_edges();
    for (std::size_t fault = crash_ + 1; fault < size_; ++fault) {
      lose(fault);
    }
    while (lose_endless_loops()) {
    }
  }

  std::vector<Run> runs(bool only_sure) const {
    std::vector<Run> found;
    std::vector<std::size_t> came_by(size_, SIZE_MAX);
    std::vector<std::size_t> queue;
    queue.insert(queue.end(), is_lost_[0] ? 1 : 0, 0);
    for (std::size_t next = 0; next < queue.size() && (only_sure || found.empty()); ++next) {
      if (queue[next] > crash_) {
        Run& run = found.emplace_back(Run{queue[next] - crash_ - 1});
        for (std::size_t node = edges_[came_by[queue[next]]].from; node != 0; node = edges_[came_by[node]].from) {
          run.edges.push_back(came_by[node]);
        }
        std::ranges::reverse(run.edges);
      }
      for (const std::size_t index : out_[queue[next]]) {
        const Edge& edge = edges_[index];
        if ((edge.is_sure || !only_sure) && is_lost_[edge.to] && edge.to != 0 && came_by[edge.to] == SIZE_MAX) {
          came_by[edge.to] = index;
          queue.push_back(edge.to);
        }
      }
    }
    return found;
  }

 private:
  bool is_open(std::size_t index) const {
    return !is_lost_[edges_[index].to] && std::ranges::binary_search(out_[edges_[index].from], index);
  }

  // The nodes that can come to such an edge, or to a stop, with no loss on the way.
  std::vector<bool> leading_to(const std::function<bool(const Edge&)>& is_goal, bool counts_crash) const {
    std::vector<bool> found(size_);
    std::vector<std::size_t> work;
    for (std::size_t node = 0; node < size_; ++node) {
      const auto meets = [&](std::size_t index) { return !is_lost_[edges_[index].to] && is_goal(edges_[index]); };
      if (!is_lost_[node] &&
          (out_[node].empty() ? counts_crash || node != crash_ : std::ranges::any_of(out_[node], meets))) {
        found[node] = true;
        work.push_back(node);
      }
    }
    while (!work.empty()) {
      const std::size_t node = work.back();
      work.pop_back();
      for (const std::size_t index : in_[node]) {
        if (const std::size_t from = edges_[index].from; !found[from] && !is_lost_[from] && is_open(index)) {
          found[from] = true;
          work.push_back(from);
        }
      }
    }
    return found;
  }

  // Data is no defence where it can only crash the program, and need take no edge where another is sure.
  void drop_needless_edges() {
    const std::vector<bool> survives = leading_to(&Edge::is_message, false);
    const std::vector<bool> stops = leading_to(&Edge::is_message, true);
    const auto only_crashes = [&](std::size_t index) {
      const Edge& edge = edges_[index];
      return !edge.is_message && !survives[edge.to] && stops[edge.to];
    };
    const auto is_sure = [&](std::size_t index) { return edges_[index].is_sure; };
    for (std::vector<std::size_t>& out : out_) {
      if (std::ranges::any_of(out, is_sure)) {
        std::erase_if(out, std::not_fn(is_sure));
      } else if (!std::ranges::all_of(out, only_crashes)) {
        std::erase_if(out, only_crashes);
      }
    }
  }

  void lose(std::size_t first) {
    is_lost_[first] = true;
    for (std::vector work{first}; !work.empty();) {
      const std::size_t node = work.back();
      work.pop_back();
      for (const std::size_t index : in_[node]) {
        const Edge& edge = edges_[index];
        const auto is_way_out = [&](std::size_t other) { return !is_lost_[edges_[other].to]; };
        if (!is_lost_[edge.from] && (edge.is_sure || std::ranges::none_of(out_[edge.from], is_way_out))) {
          is_lost_[edge.from] = true;
          work.push_back(edge.from);
        }
      }
    }
  }

  // Nor is it a defence to stay for ever in a loop that counts, or in one with no message while the role is not done.
  bool lose_endless_loops() {
    const std::vector<bool> communicates = leading_to(&Edge::is_message, true);
    const std::vector<bool> leaves = leading_to(&Edge::leaves_loop, true);
    bool has_lost = false;
    for (std::size_t node = 0; node < end_; ++node) {
      const auto is_endless = [&](std::size_t index) {
        const Edge& edge = edges_[index];
        return is_lost_[edge.to] && ((edge.leaves_loop && !leaves[node]) || (!may_end_[node] && !communicates[node]));
      };
      if (!is_lost_[node] && std::ranges::any_of(out_[node], is_endless)) {
        lose(node);
        has_lost = true;
      }
    }
    return has_lost;
  }

  const std::vector<bool>& may_end_;
  std::size_t end_;
  std::size_t crash_;
  std::size_t size_;
  std::vector<Edge> edges_;
  std::vector<std::vector<std::size_t>> out_;
  std::vector<std::vector<std::size_t>> in_;
  std::vector<bool> is_lost_;  // A fault must come, or sure edges lead to one.
};

std::vector<RunGraph::Run> RunGraph::runs_to(const std::vector<Fault>& faults) const {
  const Game game(*this, faults);
  std::vector<Run> runs = game.runs(true);
  return runs.empty() ? game.runs(false) : runs;
}

}  // namespace chanwatch::protocol
