#include "static/checker/batch.hpp"

#include <fmt/core.h>

#include <atomic>
#include <future>
#include <thread>

namespace chanwatch::checker {
namespace {

constexpr std::size_t least_batch_for_threads = 1024;
constexpr std::size_t most_states = no_state - (1 << 24);
constexpr std::size_t lookahead = 8;

}  // namespace

std::size_t threads_for(std::size_t batch, const Options& options) {
  if (batch < least_batch_for_threads) {
    return 1;
  }
  return std::clamp<std::size_t>(options.threads != 0 ? options.threads : std::thread::hardware_concurrency(), 1,
                                 shares_in(batch));
}

void share_out(std::size_t shares, std::size_t threads, const std::function<void(std::size_t, std::size_t)>& work) {
  std::atomic<std::size_t> taken = 0;
  const auto take_shares = [&](std::size_t thread) {
    for (std::size_t share = taken++; share < shares; share = taken++) {
      work(thread, share);
    }
  };
  std::vector<std::future<void>> helpers;
  helpers.reserve(threads - 1);
  for (std::size_t thread = 1; thread < threads; ++thread) {
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, take_shares, thread));
  }
  take_shares(0);
  for (std::future<void>& helper : helpers) {
    helper.get();
  }
}

Limit limit_reached(const Options& options, std::size_t states, std::size_t memory, bool out_of_time) {
  return states > (options.state_limit != 0 ? options.state_limit : most_states) ? Limit::States
         : options.memory_limit != 0 && memory > options.memory_limit            ? Limit::Memory
         : out_of_time                                                           ? Limit::Time
                                                                                 : Limit::None;
}

std::string describe(Limit limit, const Options& options) {
  if (limit == Limit::Time) {
    return fmt::format("the time limit of {:g} s was reached", static_cast<double>(options.time_limit.count()) / 1e3);
  }
  if (limit == Limit::Memory) {
    return options.memory_limit == 0 ? "memory ran out"
                                     : fmt::format("the memory limit of {} MB was reached", options.memory_limit >> 20);
  }
  return options.state_limit == 0 ? "too many states" : fmt::format("more than {} states", options.state_limit);
}

void Successors::hash(const Graph& graph) {
  for (const std::size_t first = hashed_; hashed_ < candidates_.size(); ++hashed_) {
    candidates_[hashed_].hash = Graph::hash_of(bytes_of(candidates_[hashed_]));
    if (hashed_ < first + 2 * lookahead) {
      graph.prefetch(candidates_[hashed_].hash);
    }
  }
}

[[gnu::always_inline]] inline void Successors::prefetch_after(std::size_t candidate, const Graph& graph) const {
  if (candidate + 2 * lookahead < candidates_.size()) {
    graph.prefetch(candidates_[candidate + 2 * lookahead].hash);
  }
  if (candidate + lookahead < candidates_.size()) {
    graph.prefetch_state(candidates_[candidate + lookahead].hash);
  }
}

void Successors::look_up(const Graph& graph) {
  hash(graph);
  for (std::size_t i = unknown_; i < candidates_.size(); ++i) {
    prefetch_after(i, graph);
    const Candidate candidate = candidates_[i];
    if (ids_.emplace_back(graph.find(bytes_of(candidate), candidate.hash)) == no_state) {
      std::memmove(bytes_.data() + unknown_bytes_, bytes_.data() + candidate.begin, candidate.size);
      candidates_[unknown_++] = {candidate.hash, unknown_bytes_, candidate.size};
      unknown_bytes_ += candidate.size;
    }
  }
  candidates_.resize(unknown_);
  hashed_ = unknown_;
  used_ = unknown_bytes_;
}

std::span<const StateId> Successors::enter(Graph& graph, StateId parent, std::size_t count) {
  hash(graph);
  // One that was never looked for is looked for as it is added.
  ids_.resize(std::max(ids_.size(), next_id_ + count), no_state);
  const std::span<StateId> entered = std::span(ids_).subspan(std::exchange(next_id_, next_id_ + count), count);
  for (StateId& id : entered) {
    if (id == no_state) {
      prefetch_after(next_candidate_, graph);
      const Candidate& found = candidates_[next_candidate_++];
      id = graph.insert(bytes_of(found), found.hash, parent);
    }
  }
  return entered;
}

void Successors::clear() {
  ids_.clear();
  candidates_.clear();
  used_ = hashed_ = unknown_ = unknown_bytes_ = next_id_ = next_candidate_ = 0;
}

}  // namespace chanwatch::checker
