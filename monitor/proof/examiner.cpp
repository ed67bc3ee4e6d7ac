#include "monitor/proof/examiner.hpp"

#include <algorithm>

namespace chanwatch {
namespace {

constexpr std::uint64_t first_turn = 400'000'000;
constexpr std::uint64_t longest_turn = 600'000'000'000;
// A saturated service has healthy waits of half a second, in ever new places.
constexpr std::uint64_t pressing_wait = 700'000'000;
constexpr std::uint32_t pressing_turns = 2;
constexpr std::uint32_t most_sightings = 4;       // Of a short wait, that earn a second look.
constexpr std::uint64_t rest_for_a_step = 1'000;  // Nanoseconds, about ten times what it takes.

}  // namespace

Examiner::Examiner(const CodeMap& code)
    : code_(code), is_possible_(code.subject().model != nullptr && !code.subject().model->slice.empty()) {}

void Examiner::refine(Verdict& verdict, const Snapshot& snapshot) {
  if (!is_possible_ || snapshot.objects == nullptr || !verdict.obstacle.empty()) {
    return;
  }
  if (!is_of(snapshot)) {
    fates_ = instances::find_fates(code_, snapshot, verdict);
    examined_ = snapshot.objects;
    if (snapshot.consistent) {
      unlucky_pauses_ = fates_.has_unread_stack ? unlucky_pauses_ + 1 : 0;
    }
    holdings_.assign(snapshot.goroutines.size(), no_id);
    for (std::uint32_t id = 0; id < snapshot.objects->holdings.size(); ++id) {
      std::ranges::for_each(snapshot.objects->holdings[id].goroutines,
                            [&](std::uint32_t each) { holdings_[each] = id; });
    }
    rest_until_ =
        snapshot.finished + rest_for_a_step * std::min<std::uint64_t>(fates_.work, longest_turn / rest_for_a_step);
  }
  for (WaitingGroup& group : verdict.groups) {
    const std::vector<std::uint32_t> before = std::exchange(group.stuck, {});
    for (const std::uint32_t member : group.members) {
      const instances::Fate::Kind kind = fate(snapshot, member)->kind;
      if (std::ranges::binary_search(before, member)) {
        group.stuck.push_back(member);
      } else if (kind != instances::Fate::Kind::Live) {
        group.examined.push_back(member);
        (kind == instances::Fate::Kind::Stuck ? group.stuck : group.stranded).push_back(member);
      }
    }
  }
}

const instances::Fate* Examiner::fate(const Snapshot& snapshot, std::uint32_t goroutine) const {
  return is_of(snapshot) && holdings_[goroutine] != no_id ? &fates_.by_holding[holdings_[goroutine]] : nullptr;
}

bool Examiner::is_idle(const Snapshot& snapshot, const Goroutine& goroutine) {
  if (!is_possible_ || is_main(goroutine) || waits_on_nothing(goroutine)) {
    return false;
  }
  const bool sends = std::ranges::any_of(goroutine.objects, &WaitedObject::sending);
  const auto [known, added] = is_idle_.try_emplace({hash_of(snapshot.stacks[goroutine.stack]), sends});
  if (added) {
    known->second = instances::is_idle(instances::posture_of(code_, snapshot, goroutine));
  }
  return known->second;
}

// Whether a goroutine is stuck can change while it waits, as its counterparts end. So each kind of wait is asked about
// again, ever more seldom.
void Examiner::plan(const Snapshot& snapshot, const Suspects& suspects, const Suspects::Settled& is_open) {
  if (!is_possible_) {
    return;
  }
  const std::uint64_t now = snapshot.finished;
  absl::flat_hash_map<std::pair<std::uint32_t, Pc>, std::pair<std::uint64_t, const Goroutine*>> longest;
  for (const Goroutine& goroutine : snapshot.goroutines) {
    if (!goroutine.objects.empty() && !goroutine.system && is_open(goroutine)) {
      auto& known = longest[{goroutine.stack, goroutine.created_at}];
      if (const std::uint64_t waited = suspects.waited(goroutine, now); waited >= known.first) {
        known = {waited, &goroutine};
      }
    }
  }
  pressing_at_ = routine_at_ = UINT64_MAX;
  second_look_at_ = now < second_look_at_ ? second_look_at_ : UINT64_MAX;
  if (snapshot.objects != nullptr && !snapshot.consistent) {
    examined_at_ = {examined_at_[1], now};
  }
  for (const auto& [place, wait] : longest) {
    const auto& [waited, goroutine] = wait;
    Turn& turn = turns_[{hash_of(snapshot.stacks[place.first]), place.second}];
    const bool is_long = waited >= pressing_wait;
    const bool is_news = turn.lasting < pressing_turns && now - waited >= examined_at_[0];
    if (is_long && is_news && turn.lasting == 0) {
      turn = {};
    }
    if (snapshot.objects != nullptr && !snapshot.consistent && waited > 0 && now >= turn.due) {
      turn.delay = std::clamp(2 * turn.delay, first_turn, longest_turn);
      turn.due = now + turn.delay;
      turn.lasting += is_long ? 1 : 0;
    }
    if (waited > 0 || turn.delay == 0) {
      routine_at_ =
          std::min(routine_at_, std::max({turn.due, rest_until_, waited > 0 || rest_until_ == 0 ? 0 : UINT64_MAX}));
    }
    if (is_news && !is_idle(snapshot, *goroutine)) {
      pressing_at_ = is_long ? std::min(pressing_at_, turn.due) : pressing_at_;
      if (!is_long && ++turn.sightings <= most_sightings) {
        second_look_at_ = std::min(second_look_at_, now + pressing_wait - waited);
      }
    }
  }
}

}  // namespace chanwatch
