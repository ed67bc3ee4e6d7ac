#pragma once

#include <algorithm>
#include <functional>
#include <utility>

#include "static/checker/checker.hpp"
#include "static/checker/graph.hpp"

// What the searches of every kind of model share. Threads expand a batch of states against the graph as it stands, and
// one then adds what is new in order, so the graph is the same whatever their number.
namespace chanwatch::checker {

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
  // `write` is given room for `most` bytes, and returns how many the state took.
  template <typename Write>
  std::size_t add(std::size_t most, Write write) {
    if (bytes_.size() < used_ + most) {
      bytes_.resize(2 * (used_ + most));
    }
    const std::size_t size = write(bytes_.data() + used_);
    candidates_.push_back({0, std::exchange(used_, used_ + size), size});
    return size;
  }
  void add(Bytes state) {
    add(state.size(), [&](std::uint8_t* out) { return std::copy(state.begin(), state.end(), out) - out; });
  }

  // Finds those added since the last call, which leaves less for `enter` to do. Many at once are quicker, as their
  // memory is fetched together.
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

  void hash(const Graph& graph);
  void prefetch_after(std::size_t candidate, const Graph& graph) const;
  Bytes bytes_of(const Candidate& candidate) const { return {bytes_.data() + candidate.begin, candidate.size}; }

  std::vector<StateId> ids_;           // Each that is no_state is the next of
  std::vector<Candidate> candidates_;  // these.
  std::vector<std::uint8_t> bytes_;
  std::size_t used_ = 0;
  std::size_t hashed_ = 0;
  std::size_t unknown_ = 0;  // The candidates that were looked for in vain, and their bytes.
  std::size_t unknown_bytes_ = 0;
  std::size_t next_id_ = 0;
  std::size_t next_candidate_ = 0;
};

}  // namespace chanwatch::checker
