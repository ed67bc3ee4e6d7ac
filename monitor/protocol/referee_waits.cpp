#include <fmt/core.h>

#include <algorithm>

#include "monitor/protocol/referee.hpp"

// A receive that is out of turn may still end well, when its channel is closed. So it counts only once it is proven
// never to end.
namespace chanwatch {

void Referee::on_deadlock(const Finding& proof) {
  for (const GoroutineId goroutine : proof.goroutines) {
    if (known_stuck_.insert(goroutine).second) {
      stuck_.push_back({goroutine, proof.time});
    }
  }
}

void Referee::judge_unreceived(const End& sending, const Channel& channel, const Cast::Actor& waiter,
                               std::uint64_t time) {
  const std::shared_ptr<Play> play = waiter.play();
  const protocol::RoleSet roles = plays_.roles_now(*play);
  if ((sending.peers & roles) == 0 || plays_.is_violated(*sending.play) ||
      plays_.peers_for(*play, {false, sending.labels, sending.roles}) == 0) {
    return;
  }
  if (channel.readers != 0 && (channel.readers & sending.peers) == 0) {
    court_.bring({sending.play,
                  sending.states,
                  "peer",
                  "send",
                  fmt::format("sends {} on the channel of {}", sending.text, contract_.names_of(channel.readers)),
                  sending.pc,
                  time,
                  {court_.relate(waiter.waits_at, contract_.names_of(roles) + " waits for it here", play->goroutine)}});
  } else {
    court_.bring({play,
                  play->states,
                  "label",
                  "receive",
                  fmt::format("waits for ever on another channel than that of {}", sending.text),
                  waiter.waits_at,
                  time,
                  {court_.relate(sending.pc, "it is sent here", sending.goroutine)}});
  }
}

void Referee::judge_waits(const std::vector<Deadlock>& stuck) {
  std::multimap<const Party*, const Cast::Actor*> waiters;
  for (const auto& [goroutine, time] : stuck) {
    const Cast::Actor* actor = cast_.find(goroutine);
    const std::shared_ptr<Play> play = actor == nullptr || actor->waits_at == 0 ? nullptr : actor->play();
    if (play == nullptr || !plays_.may_be_blamed(*play) || play->may_have_left) {
      continue;
    }
    const Channel* channel = channels_.find(actor->waits_on);
    if (plays_.may(*play, false)) {
      waiters.emplace(&Plays::party_of(*play), actor);
    } else if (actor->waits_on != 0 && (!plays_.may_end(*play) || (channel != nullptr && channel->has_had_labels))) {
      court_.bring({play, play->states, "order", "receive", "waits for ever to receive", actor->waits_at, time});
    }
  }
  if (waiters.empty()) {
    return;
  }
  std::map<Address, const Channel*> waiting;  // In order, for the same verdict each time.
  channels_.for_each([&](Address address, const Channel& channel) {
    if (channel.is_whole && channel.lost == lost_ && !channel.sent.empty()) {
      waiting.emplace(address, &channel);
    }
  });
  for (const auto& [address, channel] : waiting) {
    for (const End& sending : channel->sent) {
      const auto [first, last] = waiters.equal_range(sending.peers == 0 ? nullptr : &Plays::party_of(*sending.play));
      for (auto waiter = first; waiter != last; ++waiter) {
        judge_unreceived(sending, *channel, *waiter->second, stuck.back().time);
      }
    }
  }
}

}  // namespace chanwatch
