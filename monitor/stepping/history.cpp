#include "monitor/stepping/history.hpp"

namespace chanwatch {

void ChannelHistory::record(const Event& event) {
  lost_ = event.lost;
  if (event.kind > CW_MAKE || event.kind == CW_SELECT || event.object == 0) {
    return;
  }
  Channel& channel = channels_.use(event.channel(), {.lost = event.lost});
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

}  // namespace chanwatch
