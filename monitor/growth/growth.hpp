#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <limits>
#include <map>

#include "collector/snapshot/snapshot.hpp"
#include "report/gate.hpp"

namespace chanwatch {

// In seconds since the first look, as every time here.
struct Window {
  double start = 0;
  double end = 0;

  double length() const { return end - start; }
  double at(double part) const { return start + part * length(); }
};

// Goroutines are alike if they have one go statement, and more so if they also wait with one stack.
struct Likeness {
  Pc created_at;
  std::vector<Pc> stack;  // Empty for all of the go statement's, wherever they are.

  auto operator<=>(const Likeness&) const = default;
};

// How a group of like goroutines has fared over a window.
struct Trend {
  const Likeness* likeness = nullptr;
  const Likeness* place = nullptr;  // Where most of its old members wait. Null if none has been seen waiting.
  Wait wait = Wait::None;           // There. None also if a timer can end the wait.
  bool sends = false;

  std::int64_t size = 0;
  std::int64_t first_size = 0;
  // At the end of each quarter, those that had been members for a quarter. Short-lived ones are mere noise.
  std::array<std::int64_t, 4> lasting{};
  std::int64_t old = 0;         // Members since the first half.
  std::int64_t seen_again = 0;  // Those of them that two looks have seen.
  std::int64_t moving = 0;      // And that ran in between.
  std::int64_t left = 0;        // Lasting ones that are gone.
  bool still_joining = false;
  bool gathers = false;  // A few have come and outstayed all that ever left, and they may not be the last.

  bool keeps_growing() const;
  bool may_be_growing() const;  // Also in batches, slowly, or only of late.
  bool is_place() const { return !likeness->stack.empty(); }
  // A go statement's group is judged only if its members do not keep to a place.
  bool is_moving() const { return !is_place() || 2 * moving > seen_again; }
  // Two measures of what it gains in a window: in all, and at the rate of the middle half.
  double gain() const;
  double pace() const { return 2 * static_cast<double>(lasting[3] - lasting[1]); }
};

// Follows goroutines from look to look, to tell which groups of them grow. The looks may be few and far apart.
class Growth {
 public:
  static constexpr double shortest_window = least_seconds_for_pile_ups;
  static constexpr double longest_window = 3600;

  void follow(const Snapshot& snapshot);
  double watched() const { return now_; }
  bool saw_start_of(Window window) const;  // Otherwise slow work may pass for growth that began there.
  double seconds_at(std::uint64_t time) const;
  std::vector<Trend> trends(Window window) const;  // Of every group that has members, in order of likeness.

  struct Membership {
    GoroutineId id;
    double since = 0;
  };
  std::vector<Membership> members_of(const Likeness& likeness) const;  // By id. Since 0 at the earliest.

 private:
  static constexpr double long_ago = -std::numeric_limits<double>::infinity();

  struct Group {
    std::int64_t size = 0;
    Wait wait = Wait::None;
    bool sends = false;
    double longest_stay = 0;  // Of those that have left, at most.
    double last_left = long_ago;
    std::map<std::array<double, 3>, std::int64_t> gone;  // By when they were missed, last seen, and had come.
  };
  using Groups = std::map<Likeness, Group>;
  using Entry = Groups::value_type;
  struct Stay {
    Entry* group = nullptr;
    double since = 0;
  };
  struct Member {
    Stay statement;
    Stay place;
    double moved = long_ago;  // When it was last found to have run, since it came to its place.
    std::uint32_t look = 0;
    std::uint8_t turn = 0;
    bool seen_again = false;
  };

  double birth_of(GoroutineId id, const Snapshot& snapshot) const;
  Entry* group_of(Pc created_at, const Stack& stack);
  void leave(const Stay& stay) const;
  void forget_the_gone();

  Groups groups_;
  absl::flat_hash_map<GoroutineId, Member> members_;
  std::uint64_t first_look_ = 0;
  std::uint32_t looks_ = 0;
  std::map<double, GoroutineId> looked_;  // The first look of each second, with its last id.
  double before_ = 0;                     // The look before the last.
  double now_ = 0;
  GoroutineId last_id_;
};

}  // namespace chanwatch
