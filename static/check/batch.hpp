#pragma once

#include <functional>

#include "static/check/checker.hpp"
#include "static/check/graph.hpp"

// What the searches of every kind of model share. Threads expand a batch of states against the graph as it stands, and
// one then adds what is new in order, so the graph is the same whatever their number.
namespace chanwatch::check {

inline constexpr std::size_t share_size = 128;  // States that a thread takes at a time.
inline constexpr std::size_t largest_batch = 8192;

inline std::size_t shares_in(std::size_t batch) { return (batch + share_size - 1) / share_size; }
std::size_t threads_for(std::size_t batch, const Options& options);

// Calls `work` once for each share, with the number of the thread that it runs on.
void share_out(std::size_t shares, std::size_t threads,
               const std::function<void(std::size_t thread, std::size_t share)>& work);

Limit limit_reached(const Options& options, std::size_t states, std::size_t memory, bool out_of_time);
std::string describe(Limit limit, const Options& options);  // Time, memory or states.

// The successors that one thread has made, on their way into the graph.
class Successors {
 public:
  void add(Bytes state, const Graph& graph) {
    const std::uint64_t hash = Graph::hash_of(state);
    graph.prefetch(hash);
    candidates_.push_back({hash, bytes_.size(), state.size()});
    bytes_.insert(bytes_.end(), state.begin(), state.end());
  }

  // Finds those added since the last call. That is left for later so that the table's memory is fetched meanwhile.
  void look_up(const Graph& graph);

  // Gives the next `count`, and adds those that are new. Valid until the next call.
  std::span<const StateId> enter(Graph& graph, StateId parent, std::size_t count);

  void clear();

 private:
  struct Candidate {
    std::uint64_t hash;
    std::size_t begin;
    std::size_t size;
  };

  Bytes bytes_of(const Candidate& candidate) const { return {bytes_.data() + candidate.begin, candidate.size}; }

  std::vector<StateId> ids_;           // Each that is no_state is the next of
  std::vector<Candidate> candidates_;  // these.
  std::vector<std::uint8_t> bytes_;
  std::size_t unknown_ = 0;  // The candidates that were looked for in vain, and their bytes.
  std::size_t unknown_bytes_ = 0;
  std::size_t next_id_ = 0;
  std::size_t next_candidate_ = 0;
};

}  // namespace chanwatch::check
