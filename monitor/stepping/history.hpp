#pragma once

#include <array>

#include "collector/probing/event.hpp"
#include "collector/snapshot/snapshot.hpp"
#include "monitor/stepping/generations.hpp"

namespace chanwatch {

// What the events said of each channel. It only explains findings, so forgetting costs no verdict.
class ChannelHistory {
 public:
  struct Use {
    GoroutineId goroutine;
    Pc pc;  // 0 if there was none.
  };
  struct Channel {
    Pc made_at;
    Use send;
    Use receive;
    std::array<Use, 2> closes;  // The first and the latest, or after a gap the last two. Either may have panicked.
    std::uint32_t lost = 0;     // As Event::lost, when this entry began.
  };

  void record(const Event& event);
  const Channel* find(Address channel) const { return channels_.find(channel); }
  bool is_current(const Channel& channel) const { return channel.lost == lost_; }  // It has missed no event.
  bool is_whole() const { return lost_ == 0; }
  std::size_t size() const { return channels_.size(); }

 private:
  // No event says that a channel is garbage. Its entry goes when its address is used again, or with the older half.
  Generations<Address, Channel> channels_{100'000};
  std::uint32_t lost_ = 0;
};

}  // namespace chanwatch
