#include "monitor/history.hpp"

namespace chanwatch {
namespace {

constexpr std::size_t generation_size = 100'000;

}  // namespace

void ChannelHistory::record(const cw_event& event) {
  lost_ = event.lost;
  if (event.kind > CW_MAKE || event.kind == CW_SELECT || event.object == 0) {
    return;
  }
  auto entry = recent_.find(event.object);
  if (entry == recent_.end()) {
    const Channel* known = event.kind == CW_MAKE ? nullptr : find(event.object);
    const Channel carried = known != nullptr ? *known : Channel{.lost = event.lost};
    if (recent_.size() >= generation_size) {
      older_.swap(recent_);
      recent_.erase(recent_.begin(), recent_.end());
    }
    entry = recent_.emplace(event.object, carried).first;
  }
  Channel& channel = entry->second;
  const Use use{event.goroutine, event.pc};
  switch (event.kind) {
    case CW_MAKE:
      channel = {.made_at = event.pc, .lost = event.lost};
      break;
    case CW_SEND:
      channel.send = use;
      break;
    case CW_RECEIVE:
      channel.receive = use;
      break;
    default:
      // After a gap, the first may have closed an earlier channel at this address.
      if (!is_current(channel) && channel.closes[1].pc != 0) {
        channel.closes[0] = channel.closes[1];
      }
      channel.closes[channel.closes[0].pc == 0 ? 0 : 1] = use;
  }
}

const ChannelHistory::Channel* ChannelHistory::find(Address channel) const {
  for (const auto* generation : {&recent_, &older_}) {
    if (const auto entry = generation->find(channel); entry != generation->end()) {
      return &entry->second;
    }
  }
  return nullptr;
}

}  // namespace chanwatch
