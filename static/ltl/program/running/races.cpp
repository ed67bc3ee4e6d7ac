#include "static/ltl/program/running/races.hpp"

#include <algorithm>

namespace chanwatch::data {
namespace {

struct Extent {
  Word first = 0;
  Word words = 0;

  bool overlaps(Extent other) const {
    return std::max(first, other.first) < std::min(first + words, other.first + other.words);
  }
};

// What a request on memory reads, and what it writes.
std::pair<Extent, Extent> extents_of(const Local& local) {
  const std::span<const Word> given = local.operands;
  switch (local.op) {
    case Op::Load:
      return {{given[0], local.at->out.size}, {}};
    case Op::Store:
      return {{}, {given[0], std::ssize(given) - 1}};
    case Op::Copy:
      return {{given[1], given[2]}, {given[0], given[2]}};
    case Op::AwaitZero:
    case Op::Sleep:
      return {{given[0], 1}, {}};
    default:
      return {{}, {given[0], 1}};
  }
}

}  // namespace

bool conflict(const Local& one, const Local& other) {
  const auto [reads, writes] = extents_of(one);
  const auto [other_reads, other_writes] = extents_of(other);
  return writes.overlaps(other_reads) || writes.overlaps(other_writes) || reads.overlaps(other_writes);
}

// No reduction takes a step that conflicts with what another goroutine may still do, so the two sides of a race stand
// together in some state.
void Races::note(const State& state) {
  for (std::uint32_t slot = 0; slot < state.slots(); ++slot) {
    const Local* one = state.goroutine(slot);
    if (one == nullptr || !one->may_race) {
      continue;
    }
    Footprint others;
    for (std::uint32_t each = 0; each < state.slots() && one->overtakes != 0; ++each) {
      others |= each != slot && state.goroutine(each) != nullptr ? state.goroutine(each)->ahead : Footprint{};
    }
    for (std::uint32_t each = 0; each < state.slots(); ++each) {
      if (const Local* other = state.goroutine(each); each != slot && other != nullptr && other->at != nullptr) {
        note_pair(state, *one, *other, others);
      }
    }
  }
}

void Races::note_pair(const State& state, const Local& one, const Local& other, Footprint others) {
  const bool is_memory = is_on_memory(one.op);
  if (is_memory ? !is_on_memory(other.op) || !conflict(one, other)
                : !one.at->footprint.conflicts_with(other.at->footprint)) {
    return;
  }
  if (one.at->access == Access::Mirror || other.at->access == Access::Mirror) {
    return;
  }
  const auto harm = [&](const char* reason) { harmful_ = harmful_ ? harmful_ : Loss{reason, one.site}; };
  has_data_race_ |= is_plain(one.at->access);
  if (one.at->access == Access::Wide) {
    harm("a data race can tear this string, slice or interface, which is not modelled; guard it with a lock");
  } else if (one.at->access == Access::Unordered) {
    harm(
        "this has a data race, and the compiler may swap it with another access, reuse it or drop it; use a lock or "
        "sync/atomic");
  } else if (one.at->access == Access::GroupAdd && other.op == Op::AwaitZero && one.operands[1] > 0 &&
             state[state.locate(one.operands[0])] == 0) {
    harm("this Add to an idle WaitGroup races with a Wait, which can panic; call Add before the Wait can begin");
  }
  if (!overtaking_ && Footprint{0, one.overtakes}.conflicts_with(others)) {
    overtaking_ = one.site;
  }
}

void Races::add(const Races& later) {
  has_data_race_ |= later.has_data_race_;
  harmful_ = harmful_ ? harmful_ : later.harmful_;
  overtaking_ = overtaking_ ? overtaking_ : later.overtaking_;
}

std::optional<Loss> Races::beyond_the_model() const {
  if (harmful_ || !has_data_race_ || !overtaking_) {
    return harmful_;
  }
  return Loss{
      "there is a data race, and this read may come before other goroutines see an earlier write; use a lock or "
      "sync/atomic",
      *overtaking_};
}

}  // namespace chanwatch::data
