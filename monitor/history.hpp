#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>

#include "collector/snapshot.hpp"
#include "probes/event.h"

namespace chanwatch {

// What the events said of each channel. It only explains findings, so forgetting costs no verdict.
class ChannelHistory {
 public:
  struct Use {
    GoroutineId goroutine = 0;
    Pc pc = 0;  // 0 if there was none.
  };
  struct Channel {
    Pc made_at = 0;
    Use send;
    Use receive;
    std::array<Use, 2> closes;  // The first and the latest, or after a gap the last two. Either may have panicked.
    std::uint32_t lost = 0;     // As cw_event::lost, when this entry began.
  };

  void record(const cw_event& event);
  const Channel* find(Address channel) const;
  bool is_current(const Channel& channel) const { return channel.lost == lost_; }  // It has missed no event.
  bool is_whole() const { return lost_ == 0; }
  std::size_t size() const { return recent_.size() + older_.size(); }

 private:
  // No event says that a channel is garbage. Its entry goes when its address is used again, or with the older half.
  absl::flat_hash_map<Address, Channel> recent_;
  absl::flat_hash_map<Address, Channel> older_;
  std::uint32_t lost_ = 0;
};

}  // namespace chanwatch
