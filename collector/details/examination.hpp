#pragma once

#include "collector/details/lock_kind.hpp"

namespace chanwatch::details {

// What one goroutine's stack says of the locks that it holds: by the paths that led to each frame, and by those that
// lead on from it.
class Examination {
 public:
  Examination(const Subject& subject, const LiveStack& stack, locks::Reach reach);

  struct Past {
    bool may_hold = false;
    bool must_hold = false;
    bool is_exact = false;   // The address is from the frame itself, and no unknown code has run since.
    bool is_placed = false;  // The address is known at all.
    std::vector<Pc> sites;
    std::size_t frame = 0;       // The outermost that may have taken it.
    bool is_recognised = false;  // By its address or its field.
    bool is_doubted = false;     // Unknown code has run since.
    bool may_have_left = false;  // It has since released a lock that may be this one.
  };
  Past past(Address lock, const LockKind& kind) const;

  struct Future {
    bool may_unlock = false;  // Without locking it first.
    bool must_unlock = false;
    bool is_doubted = false;  // Unknown code runs first.
  };
  Future future(Address lock, bool reads, const Past& past) const;

  const std::vector<Address>& addresses() const { return addresses_; }  // Sorted. Of all that it has taken.
  bool has_unplaced_lock() const { return has_unplaced_lock_; }
  bool may_unlock_for_another() const;  // By its code alone.

 private:
  struct Event {
    const locks::Change* change = nullptr;
    std::optional<Address> address;
    bool is_exact = false;
    bool is_repeated = false;  // In a loop that has ended, so that the address is only its last.
  };
  struct Way {
    std::vector<Event> events;
    bool is_doubted = false;
  };

  bool add_targets(const BoundFrame& frame, const locks::Flow& flow, std::vector<locks::Call>& calls,
                   locks::Targets& targets) const;
  void add_ways(std::size_t index);
  enum class Release : std::uint8_t { None, Maybe, Sure };  // Of what an outer frame took.
  Past past_of(std::size_t index, const Way& way, Address lock, const LockKind& kind, Release& release) const;
  Pc own_site(Pc site, std::size_t index) const;
  std::vector<locks::Deferred> defers_of(std::size_t index) const;
  bool has_pending_unlock(const locks::Paths::Future& future, std::size_t first) const;

  const Subject& subject_;
  locks::Routines& routines_;
  const LiveStack& stack_;
  locks::Reach reach_;
  locks::ReadMemory memory_;
  std::vector<BoundFrame> frames_;
  std::vector<std::vector<Way>> ways_;   // By frame: the paths that its slots agree with.
  std::vector<locks::Targets> targets_;  // By frame.
  std::vector<Address> addresses_;
  std::vector<Address> receipts_;  // What calls returned when they returned with a lock, such as a transaction.
  std::vector<std::size_t> unread_frames_;  // That change locks.
  bool has_unplaced_lock_ = false;
  bool is_leaving_ = false;  // Some of its deferred calls may have run.
};

}  // namespace chanwatch::details
