#include "monitor/growth/growth.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "monitor/growth/workload.hpp"

namespace chanwatch {
namespace {

constexpr std::int64_t least_lasting_gain = 4;
constexpr std::int64_t least_gain = 5;
constexpr std::int64_t least_doubtful_gain = 3;
constexpr double shortest_doubtful_stay = 2.5;
constexpr double outstaying = 1.5;
constexpr double least_other_work = 2.5;  // In goroutines started a second.
constexpr std::int64_t least_old = 2;
constexpr std::int64_t evenness = 8;  // Each of three quarters gives at least one in this many of the gain.
constexpr double deviations = 3;
constexpr double finest_tick = 0.125;
constexpr double coarsest_tick = 16;
constexpr double ticks_in_a_watch = 128;

// They were last seen at `until`, and may have stayed to `missed`.
void add_stays(Trend& trend, Window window, double since, double until, double missed, std::int64_t count) {
  trend.first_size += since <= window.start && (missed > window.start || until >= window.start) ? count : 0;
  for (std::size_t quarter = 0; quarter < trend.lasting.size(); ++quarter) {
    const double begins = static_cast<double>(quarter) / 4;
    trend.lasting.at(quarter) +=
        since <= window.at(begins) && until >= std::min(window.at(begins + 0.25), window.end) ? count : 0;
  }
}

double longest_lull_of(std::span<const double> arrivals, double least) {
  for (std::size_t next = 1; next < arrivals.size(); ++next) {
    least = std::max(least, arrivals[next] - arrivals[next - 1]);
  }
  return least;
}

// Arrivals may come in batches or at random, so the end is judged over twice the longest lull before the last quarter.
// A few may come there only to pass through.
bool is_still_joining(std::span<const double> arrivals, Window window) {
  const std::span earlier(arrivals.begin(), std::ranges::upper_bound(arrivals, window.at(0.75)));
  const double longest_lull = longest_lull_of(earlier, window.length() / 16);
  const double expected = static_cast<double>(earlier.size()) * 2 * longest_lull / (0.75 * window.length());
  const auto latest = arrivals.end() - std::ranges::lower_bound(arrivals, window.end - 2 * longest_lull);
  return latest > 0 && 4 * static_cast<double>(latest) >= expected;
}

// A pool has filled once the lull is twice any before it, or only stragglers have come in the later half. A leak
// rests while the process has no work, so that time is no lull.
bool is_gathering(std::span<const double> arrivals, Window window, double longest_stay, const Workload& work) {
  const double stay = std::max(shortest_doubtful_stay, outstaying * longest_stay);
  const auto stayers = std::ranges::upper_bound(arrivals, window.end - stay) - arrivals.begin();
  if (stayers < least_doubtful_gain) {
    return false;
  }
  std::vector<double> times(arrivals.begin(), arrivals.end());
  times.push_back(window.end);
  if (work.usual_rate() >= 2 * static_cast<double>(arrivals.size()) / window.length() + least_other_work) {
    std::ranges::transform(times, times.begin(), [&](double time) { return time - work.rest_before(time); });
  }
  const std::span stayed = std::span(times).first(stayers);
  const auto later = stayed.end() - std::ranges::upper_bound(stayed, std::midpoint(window.start, times.back()));
  return 4 * later >= stayers &&
         longest_lull_of(std::span(times).subspan(stayers - 1), 0) <= 2 * longest_lull_of(stayed, window.length() / 16);
}

}  // namespace

// A burst fails the evenness, a pool that has filled is no longer joining, and slow work under a rising load has no
// old.
bool Trend::keeps_growing() const {
  const std::int64_t gained = lasting[3] - lasting[0];
  const bool is_even = std::ranges::adjacent_find(lasting, [&](std::int64_t before, std::int64_t after) {
                         return evenness * (after - before) < gained;
                       }) == lasting.end();
  // Where as many come as go, the size still drifts, with a variance of twice their number.
  const bool is_beyond_chance =
      static_cast<double>(size - first_size) >= deviations * std::sqrt(2 * static_cast<double>(left));
  return gained >= least_lasting_gain && is_even && is_beyond_chance && still_joining &&
         size - first_size >= std::max(least_gain, 3 * gained / 4) && old >= std::max(least_old, gained / evenness);
}

bool Trend::may_be_growing() const { return keeps_growing() || (gathers && size - first_size >= least_doubtful_gain); }

double Trend::gain() const {
  return std::min(static_cast<double>(size - first_size), static_cast<double>(lasting[3] - lasting[0]) * 4 / 3);
}

double Growth::seconds_at(std::uint64_t time) const {
  return looks_ == 0 ? 0 : static_cast<double>(time - std::min(time, first_look_)) / 1e9;
}

// Ids are handed out in order, near enough, so they place a birth between two looks.
double Growth::birth_of(GoroutineId id, const Snapshot& snapshot) const {
  if (looks_ == 1) {
    return long_ago;
  }
  const double part = snapshot.last_id <= last_id_ ? 1
                                                   : static_cast<double>(id - std::min(id, last_id_)) /
                                                         static_cast<double>(snapshot.last_id - last_id_);
  return std::lerp(before_, now_, std::min(part, 1.0));
}

Growth::Entry* Growth::group_of(Pc created_at, const Stack& stack) {
  Likeness likeness{created_at};
  std::ranges::transform(stack.frames, std::back_inserter(likeness.stack), &StackFrame::pc);
  return &*groups_.try_emplace(std::move(likeness)).first;
}

// Times are rounded so that a long watch keeps little.
void Growth::leave(const Stay& stay) const {
  if (stay.group == nullptr) {
    return;
  }
  Group& group = stay.group->second;
  --group.size;
  group.longest_stay = std::max(group.longest_stay, now_ - std::max(stay.since, 0.0));
  group.last_left = now_;
  if (before_ - stay.since >= shortest_window / 4) {
    const double tick =
        std::exp2(std::floor(std::log2(std::clamp(now_ / ticks_in_a_watch, finest_tick, coarsest_tick))));
    const auto rounded = [&](double time) { return std::round(time / tick) * tick; };
    ++group
          .gone[{rounded(now_), rounded(before_), stay.since < now_ - longest_window ? long_ago : rounded(stay.since)}];
  }
}

void Growth::follow(const Snapshot& snapshot) {
  first_look_ = ++looks_ == 1 ? snapshot.started : first_look_;
  before_ = now_;
  now_ = std::max(now_, seconds_at(snapshot.started));
  if (looked_.empty() || std::floor(now_) > looked_.rbegin()->first) {
    looked_.emplace(now_, snapshot.last_id);
  }
  looked_.erase(looked_.begin(), looked_.lower_bound(now_ - 2 * longest_window));
  absl::flat_hash_map<Pc, Entry*> statements;
  absl::flat_hash_map<std::pair<Pc, std::uint32_t>, Entry*> places;
  for (const Goroutine& goroutine : snapshot.goroutines) {
    if (goroutine.system) {
      continue;
    }
    const auto [known, is_new] = members_.try_emplace(goroutine.id);
    Member& member = known->second;
    if (is_new) {
      Entry*& statement = statements[goroutine.created_at];
      statement = statement == nullptr ? group_of(goroutine.created_at, {}) : statement;
      member = {.statement = {statement, birth_of(goroutine.id, snapshot)}, .turn = goroutine.turn};
      ++statement->second.size;
    }
    member.look = looks_;
    member.seen_again = !is_new;
    member.moved = std::exchange(member.turn, goroutine.turn) != goroutine.turn ? now_ : member.moved;
    // One that is running keeps its place, as most come back to it.
    const Stack& stack = snapshot.stacks[goroutine.stack];
    if (!goroutine.parked || !stack.complete || stack.frames.empty()) {
      continue;
    }
    Entry*& place = places[{goroutine.created_at, goroutine.stack}];
    place = place == nullptr ? group_of(goroutine.created_at, stack) : place;
    if (member.place.group != place) {
      leave(member.place);
      member.place = {place, member.place.group == nullptr ? member.statement.since : std::midpoint(before_, now_)};
      member.moved = long_ago;
      member.seen_again = false;
      ++place->second.size;
    }
    if (goroutine.wait != Wait::None) {
      place->second.wait = goroutine.wait;
      place->second.sends = std::ranges::any_of(goroutine.objects, &WaitedObject::sending);
    }
  }
  last_id_ = snapshot.last_id;
  forget_the_gone();
}

void Growth::forget_the_gone() {
  absl::erase_if(members_, [&](const auto& entry) {
    const Member& member = entry.second;
    if (member.look != looks_) {
      leave(member.statement);
      leave(member.place);
    }
    return member.look != looks_;
  });
  for (auto& [likeness, group] : groups_) {
    group.gone.erase(group.gone.begin(), group.gone.lower_bound({now_ - longest_window, long_ago, long_ago}));
  }
  std::erase_if(groups_, [&](const Entry& entry) {
    return entry.second.size == 0 && entry.second.last_left < now_ - longest_window;
  });
}

bool Growth::saw_start_of(Window window) const {
  const auto look = looked_.lower_bound(std::floor(window.at(-0.25)));
  return look != looked_.end() && look->first <= window.at(0.5);
}

std::vector<Trend> Growth::trends(Window window) const {
  std::vector<Trend> trends;
  absl::flat_hash_map<const Entry*, std::size_t> indices;
  for (const Entry& entry : groups_) {
    if (entry.second.size == 0) {
      continue;
    }
    indices[&entry] = trends.size();
    Trend& trend = trends.emplace_back(Trend{.likeness = &entry.first, .size = entry.second.size});
    for (const auto& [stay, count] : entry.second.gone) {
      const auto [missed, until, since] = stay;
      add_stays(trend, window, since, until, missed, count);
      trend.left += until >= window.at(0.25) && until - since >= window.length() / 4 ? count : 0;
    }
  }
  std::vector<std::vector<double>> arrivals(trends.size());
  std::vector<std::int64_t> born_early(trends.size());  // By place.
  for (const auto& [id, member] : members_) {
    for (const Stay* stay : {&member.statement, &member.place}) {
      if (stay->group == nullptr) {
        continue;
      }
      const std::size_t index = indices.at(stay->group);
      add_stays(trends[index], window, stay->since, window.end, window.end, 1);
      if (stay->since > window.start) {
        arrivals[index].push_back(stay->since);
      }
      if (stay->since <= window.at(0.5)) {
        ++trends[index].old;
        trends[index].seen_again += member.seen_again ? 1 : 0;
        trends[index].moving += member.moved > window.start ? 1 : 0;
      }
      born_early[index] += stay == &member.place && member.statement.since <= window.at(0.5) ? 1 : 0;
    }
  }
  // A statement's group comes just before those of its places.
  std::size_t statement = 0;
  const Workload work(looked_, window);
  for (const Entry& entry : groups_) {
    if (entry.second.size == 0) {
      continue;
    }
    const std::size_t index = indices.at(&entry);
    std::ranges::sort(arrivals[index]);
    trends[index].still_joining = is_still_joining(arrivals[index], window);
    trends[index].gathers = is_gathering(arrivals[index], window, entry.second.longest_stay, work);
    if (entry.first.stack.empty()) {
      statement = index;
      continue;
    }
    const bool is_commonest = born_early[index] > born_early[statement];
    born_early[statement] = std::max(born_early[statement], born_early[index]);
    for (Trend* trend : {&trends[index], &trends[is_commonest ? statement : index]}) {
      trend->place = &entry.first;
      trend->wait = entry.second.wait;
      trend->sends = entry.second.sends;
    }
  }
  return trends;
}

std::vector<Growth::Membership> Growth::members_of(const Likeness& likeness) const {
  const Entry* group = &*groups_.find(likeness);
  std::vector<Membership> members;
  for (const auto& [id, member] : members_) {
    if (const Stay& stay = likeness.stack.empty() ? member.statement : member.place; stay.group == group) {
      members.push_back({id, std::max(stay.since, 0.0)});
    }
  }
  std::ranges::sort(members, {}, &Membership::id);
  return members;
}

}  // namespace chanwatch
