#include "static/ltl/program/searching/space.hpp"

#include <algorithm>

namespace chanwatch::data {
namespace {

constexpr std::size_t states_after_a_loss = 200'000;  // Hardly anything but a violation is left to find.
constexpr std::size_t bytes_in_a_batch = 4 << 20;     // Of successors.
constexpr std::size_t bytes_in_a_share = 64 << 20;    // Beyond these, the rest of it waits for the next batch.
constexpr std::uint32_t successors_between_looks = 256;

}  // namespace

// What a thread made of some states.
struct Space::Share {
  struct Expanded {
    ltl::Letter letter;
    std::uint32_t successors;
  };
  struct Lost {
    StateId state;
    Loss loss;
    bool has_letter;
  };

  std::vector<Expanded> expanded;
  checker::Successors successors;
  std::vector<Lost> losses;
  Races races;
  const Local* panic = nullptr;
  const Local* deadlock = nullptr;
  std::size_t bytes = 0;
  std::uint32_t unchecked = 0;
};

Space::Space(const Model& given, Reduction given_reduction, const checker::Options& options)
    : model(given),
      reduction(given_reduction),
      options_(options),
      deadline_(options.time_limit.count() == 0 ? std::chrono::steady_clock::time_point::max()
                                                : std::chrono::steady_clock::now() + options.time_limit) {
  Stepper& stepper = *steppers_.emplace_back(std::make_unique<Stepper>(model, reduction));
  for (const auto& state : stepper.initial_states([&] { return limit_with(0) != checker::Limit::None; })) {
    graph.insert(state, checker::Graph::hash_of(state), no_state);
  }
  initial = graph.size();
  initial_loss = stepper.loss;
}

Space::~Space() = default;

Stepper& Space::open(StateId state) {
  steppers_[0]->open(graph.bytes(state));
  return *steppers_[0];
}

checker::Limit Space::limit_with(std::size_t more_memory) const {
  constexpr std::size_t bytes_of_a_loss = 128;
  const std::size_t memory = graph.memory() + model.store.bytes() + letter_ids.capacity() * sizeof(letter_ids[0]) +
                             losses.size() * bytes_of_a_loss + more_memory;
  return checker::limit_reached(options_, graph.size(), memory, std::chrono::steady_clock::now() > deadline_);
}

void Space::explore(std::size_t pause_at) {
  for (std::size_t batches = 0; !is_over() && (batches == 0 || graph.size() < pause_at); ++batches) {
    const StateId before = expanded();
    expand_batch(std::min<std::size_t>(batch_room_, graph.size() - expanded()));
    limit = is_complete() ? checker::Limit::None : limit_with(0);
    limit = limit == checker::Limit::None && expanded() == before ? checker::Limit::Memory : limit;
    is_stopped_ = limit != checker::Limit::None || graph.size() > last_state_;
  }
}

void Space::expand_batch(std::size_t size) {
  const StateId first = expanded();
  const std::size_t count = checker::shares_in(size);
  const std::size_t threads = checker::threads_for(size, options_);
  while (steppers_.size() < threads) {
    steppers_.push_back(std::make_unique<Stepper>(model, reduction));
  }
  shares_.resize(std::max(shares_.size(), count));
  std::atomic<bool> is_cut = false;
  const auto end_of = [&](std::size_t index) { return first + std::min(size, (index + 1) * checker::share_size); };
  const auto fill = [&](Stepper& stepper, std::size_t index, Share& share) {
    share.expanded.clear();
    share.successors.clear();
    share.losses.clear();
    share.races = {};
    share.bytes = 0;
    for (StateId id = first + index * checker::share_size; id < end_of(index) && (index == 0 || !is_cut); ++id) {
      if (!expand(stepper, id, share) || share.bytes > bytes_in_a_share) {
        is_cut = true;
        break;
      }
    }
  };
  if (threads > 1) {
    checker::share_out(count, threads, [&](std::size_t thread, std::size_t index) {
      fill(*steppers_[thread], index, shares_[index]);
      shares_[index].successors.look_up(graph);
    });
  }
  std::size_t bytes = 1;
  for (std::size_t index = 0; index < count && expanded() == first + index * checker::share_size; ++index) {
    // Alone, a thread adds each share while that is fresh. The order is the same.
    Share& share = shares_[threads > 1 ? index : 0];
    if (threads == 1) {
      fill(*steppers_[0], index, share);
    }
    bytes += share.bytes;
    merge(share);
  }
  batch_room_ = std::clamp<std::size_t>((expanded() - first) * bytes_in_a_batch / bytes, 1, checker::largest_batch);
}

// Returns false if a limit cut it short.
bool Space::expand(Stepper& stepper, StateId id, Share& share) const {
  stepper.open(graph.bytes(id));
  const State& state = stepper.state;
  if (stepper.may_race) {
    share.races.note(state);
  }
  ltl::Letter letter = 0;
  try {
    letter = model.atoms.letter_of(state, model.store);
  } catch (const Unsupported& lack) {
    const Local* any = state.slots() == 0 ? nullptr : state.goroutine(state.slots() - 1);
    share.losses.push_back({id, {lack.reason, any == nullptr ? Site{} : any->site}, false});
    share.expanded.push_back({0, 0});
    return true;
  }
  if (stepper.loss) {
    share.losses.push_back({id, *stepper.loss, true});
  } else if (stepper.moves.empty()) {
    for (std::uint32_t slot = 0; slot < state.slots() && share.deadlock == nullptr; ++slot) {
      share.deadlock = state.goroutine(slot);
    }
    share.successors.add(graph.bytes(id));
    share.expanded.push_back({letter, 1});
    return true;
  }
  for (const Move& move : stepper.moves) {
    const std::size_t known = model.store.locals.bytes();
    stepper.take(move);
    share.bytes += share.successors.add(state.room(), [&](std::uint8_t* out) { return state.pack_into(out); });
    if (state.slots() == 0 && share.panic == nullptr) {
      stepper.state.revert();
      const Local* last = state.goroutine(move.slot);
      share.panic =
          last->op == Op::Exit && model.store.text_of(last->operands[0]).starts_with("panics") ? last : nullptr;
    }
    // Only a step that the interpreter had to work out can be slow.
    share.unchecked += model.store.locals.bytes() != known ? successors_between_looks / 4 : 1;
    if (share.unchecked >= successors_between_looks) {
      share.unchecked = 0;
      if (limit_with(share.bytes) != checker::Limit::None) {
        return false;
      }
    }
  }
  share.expanded.push_back({letter, static_cast<std::uint32_t>(stepper.moves.size())});
  return true;
}

void Space::merge(Share& share) {
  for (const auto& [letter, count] : share.expanded) {
    const StateId id = expanded();
    graph.set_successors(id, share.successors.enter(graph, id, count), checker::Graph::Expansion::Full);
    const auto [known, is_new] = id_of_letter_.try_emplace(letter, letters.size());
    if (is_new) {
      letters.push_back(letter);
    }
    letter_ids.push_back(known->second);
  }
  for (Share::Lost& lost : share.losses) {
    if (lost.state < expanded()) {
      letter_ids[lost.state] = lost.has_letter ? letter_ids[lost.state] : no_letter;
      last_state_ = std::min(last_state_, graph.size() + states_after_a_loss);
      losses.emplace(lost.state, std::move(lost.loss));
    }
  }
  races.add(share.races);
  panic = panic != nullptr ? panic : share.panic;
  deadlock = deadlock != nullptr ? deadlock : share.deadlock;
}

}  // namespace chanwatch::data
