#pragma once

#include "collector/snapshot/wait_details.hpp"
#include "monitor/code_map.hpp"
#include "report/text.hpp"

namespace chanwatch::triage {

// A snapshot's details by what they are of, and in words. It is empty if the snapshot has none.
class DetailsIndex {
 public:
  DetailsIndex(const CodeMap& code, const Snapshot& snapshot);

  const CodeMap& code() const { return code_; }
  const Snapshot& snapshot() const { return snapshot_; }
  const Goroutine* find(GoroutineId id) const;  // Only one that the details name.
  const WaitDetails::Lock* lock_of(const Goroutine& waiter) const;
  std::vector<const WaitDetails::Counterpart*> counterparts_of(const Goroutine& waiter) const;
  const WaitDetails::File* file_of(const Goroutine& goroutine) const;
  const WaitDetails::Holding* holding_of(const Goroutine& goroutine) const;
  const Goroutine* writer_before(const Goroutine& waiter) const;  // Has claimed its RWMutex, and waits for readers.
  const Goroutine* file_user_before(
      const Goroutine& waiter) const;  // Go lets one at a time read a file, and one write.
  std::optional<bool> is_in_loop(Pc call) const;

  std::vector<SourceFrame> frames_of(const Goroutine& goroutine) const;  // Of a running one, where it has lately been.
  Position site_of(const Goroutine& goroutine) const;
  Position locker_at(Pc site) const;
  std::string name_of_object(const Goroutine& waiter) const;  // Such as "hub.mu", or empty.

  std::vector<Related> related_to(const Goroutine& waiter) const;  // Its lock's holders, or who would release it.

 private:
  Related describe(const WaitDetails::Holder& holder, const std::string& name, bool reads) const;

  const CodeMap& code_;
  const Snapshot& snapshot_;
  const WaitDetails& details_;
  absl::flat_hash_map<GoroutineId, const Goroutine*> goroutines_;
  absl::flat_hash_map<Address, const WaitDetails::Lock*> locks_;
  absl::flat_hash_map<Address, std::string_view> names_;
  absl::flat_hash_map<Address, std::vector<const WaitDetails::Counterpart*>> counterparts_;
  absl::flat_hash_map<Address, const Goroutine*> writers_;
  absl::flat_hash_map<GoroutineId, const WaitDetails::File*> files_;
  absl::flat_hash_map<GoroutineId, const WaitDetails::Sample*> samples_;
  absl::flat_hash_map<std::uint32_t, const WaitDetails::Holding*> holdings_;  // By stack.
};

}  // namespace chanwatch::triage
