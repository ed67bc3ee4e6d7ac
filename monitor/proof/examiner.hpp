#pragma once

#include <array>

#include "monitor/instances/fates.hpp"
#include "monitor/instances/posture.hpp"
#include "monitor/proof/suspects.hpp"

namespace chanwatch {

// Adds to a verdict what only the proof about instances can show, and decides when that is worth its cost.
class Examiner {
 public:
  enum class Need : std::uint8_t {
    None,
    Routine,   // Some wait has lasted, and its turn has come again.
    Pressing,  // A goroutine that is not idle has stayed in a wait of a kind that has not been examined.
  };

  explicit Examiner(const CodeMap& code);

  bool is_possible() const { return is_possible_; }  // The model has a slice.
  void refine(Verdict& verdict, const Snapshot& snapshot);
  // The pause that was refined caught a stack in a move, and a few more may be tried.
  bool wants_another_pause(const Snapshot& snapshot) const {
    return is_of(snapshot) && unlucky_pauses_ > 0 && unlucky_pauses_ <= most_retries;
  }
  const instances::Fate* fate(const Snapshot& snapshot, std::uint32_t goroutine) const;  // Null if it has none.
  bool is_idle(const Snapshot& snapshot, const Goroutine& goroutine);

  // After each look. `is_open` says whether an examination could still tell something of a goroutine.
  void plan(const Snapshot& snapshot, const Suspects& suspects, const Suspects::Settled& is_open);
  std::uint64_t second_look_at() const { return second_look_at_; }
  Need need(std::uint64_t time) const {
    return time >= pressing_at_ ? Need::Pressing : time >= routine_at_ ? Need::Routine : Need::None;
  }

 private:
  static constexpr std::uint32_t most_retries = 3;

  using Key = std::pair<std::size_t, Pc>;  // A stack's hash, and a go statement.
  struct Turn {
    std::uint64_t due = 0;
    std::uint64_t delay = 0;
    std::uint32_t lasting = 0;  // How many examinations have met a wait that had lasted.
    std::uint32_t sightings = 0;
  };

  bool is_of(const Snapshot& snapshot) const {
    return snapshot.objects != nullptr && snapshot.objects == examined_.lock();
  }

  const CodeMap& code_;
  bool is_possible_;
  std::weak_ptr<const ObjectGraph> examined_;
  instances::Fates fates_;
  std::vector<std::uint32_t> holdings_;  // By goroutine.
  absl::flat_hash_map<std::pair<std::size_t, bool>, bool> is_idle_;
  absl::flat_hash_map<Key, Turn> turns_;
  std::uint64_t pressing_at_ = UINT64_MAX;
  std::uint64_t routine_at_ = 0;
  std::uint64_t rest_until_ = 0;
  std::array<std::uint64_t, 2> examined_at_{};  // The last two. A wait that was in both is no news.
  std::uint64_t second_look_at_ = UINT64_MAX;
  std::uint32_t unlucky_pauses_ = 0;  // In a row.
};

}  // namespace chanwatch
