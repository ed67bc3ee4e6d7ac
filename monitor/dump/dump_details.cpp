#include "monitor/dump/dump_details.hpp"

#include <algorithm>
#include <set>

#include "collector/snapshot/wait_details.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t most_locks = 1024;
constexpr std::size_t most_candidates = 3;
constexpr std::uint64_t largest_offset = 128;

struct LockWait {
  Address lock;   // Made up, unless the traceback shows it.
  Address owner;  // The receiver of the method that waits.
  Pc site;
};

LockWait lock_wait_of(const Dump& dump, const CodeMap& code, std::uint32_t index) {
  const Goroutine& goroutine = dump.snapshot.goroutines[index];
  const std::vector<StackFrame>& frames = dump.snapshot.stacks[goroutine.stack].frames;
  const auto own = std::ranges::find_if(frames, [&](StackFrame frame) {
    const std::vector<SourceFrame> source = code.frames_of(frame);
    return !source.empty() && !is_of_sync(source[0].function) && !source[0].function.starts_with("runtime.");
  });
  LockWait wait{.site = own == frames.end() ? Pc() : own->pc};
  for (const Dump::Receiver& each : std::ranges::equal_range(dump.receivers, index, {}, &Dump::Receiver::goroutine)) {
    const std::vector<SourceFrame> source = code.frames_of(each.frame);
    wait.lock = !source.empty() && source[0].function.ends_with("Mutex).lockSlow") ? each.address : wait.lock;
    wait.owner = each.frame == wait.site ? each.address : wait.owner;
  }
  if (wait.lock == 0) {
    wait.lock = Address((wait.owner.value() ^ (wait.site.value() << 48)) | 1);
  }
  return wait;
}

// The method that waits may have no more use for its receiver. Some other frame may have the object with the lock in
// it.
Address nearest_receiver(const std::set<Address>& receivers, Address lock) {
  const auto after = receivers.upper_bound(lock);
  return after != receivers.begin() && lock - *std::prev(after) < largest_offset ? *std::prev(after) : Address();
}

}  // namespace

Snapshot with_details(const Dump& dump, const CodeMap& code) {
  Snapshot snapshot = dump.snapshot;
  auto details = std::make_shared<WaitDetails>();
  absl::flat_hash_map<std::uint32_t, LockWait> waits;  // By goroutine.
  absl::flat_hash_set<Address> locks;
  absl::flat_hash_map<Address, std::vector<std::size_t>> by_owner;
  std::set<Address> receivers;
  for (const Dump::Receiver& each : dump.receivers) {
    const std::vector<SourceFrame> source = code.frames_of(each.frame);
    if (!source.empty() && !is_of_sync(source[0].function)) {
      receivers.insert(each.address);
    }
  }
  for (std::uint32_t index = 0; index < snapshot.goroutines.size(); ++index) {
    Goroutine& goroutine = snapshot.goroutines[index];
    if (!is_lock_wait(goroutine.wait)) {
      continue;
    }
    const LockWait wait = waits[index] = lock_wait_of(dump, code, index);
    goroutine.objects[0].address = wait.lock;
    goroutine.objects[0].address += wait.lock - object_of(goroutine);
    if (locks.size() < most_locks && locks.insert(wait.lock).second) {
      by_owner[wait.owner != 0 ? wait.owner : nearest_receiver(receivers, wait.lock)].push_back(details->locks.size());
      details->locks.push_back({wait.lock});
    }
  }
  by_owner.erase(Address());
  for (const Dump::Receiver& each : dump.receivers) {
    const auto wait = waits.find(each.goroutine);
    const auto owned = by_owner.find(each.address);
    const std::vector<SourceFrame> source =
        owned == by_owner.end() ? std::vector<SourceFrame>() : code.frames_of(each.frame);
    if (source.empty() || is_of_sync(source[0].function)) {
      continue;
    }
    for (const std::size_t number : owned->second) {
      std::vector<WaitDetails::Holder>& holders = details->locks[number].holders;
      const GoroutineId id = snapshot.goroutines[each.goroutine].id;
      const bool is_its_wait =
          wait != waits.end() && wait->second.lock == details->locks[number].address && wait->second.site == each.frame;
      const auto is_like_it = [&](const WaitDetails::Holder& other) {
        return other.goroutine == id || other.taken_at == each.frame;
      };
      if (!is_its_wait && std::ranges::none_of(holders, is_like_it)) {
        // One that waits for the lock as well is the less likely to have it.
        const bool queues = wait != waits.end() && wait->second.lock == details->locks[number].address;
        holders.insert(queues ? holders.end() : holders.begin(),
                       {WaitDetails::Holder::Evidence::Likely, id, each.frame});
        holders.resize(std::min(holders.size(), most_candidates));
      }
    }
  }
  snapshot.details = std::move(details);
  return snapshot;
}

}  // namespace chanwatch
