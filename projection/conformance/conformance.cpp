#include "projection/conformance/conformance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "projection/conformance/receives.hpp"

namespace chanwatch::protocol {
namespace {

using role::Move;
using role::receives;

// What a role may send or close, and to whom.
class SendRules {
 public:
  explicit SendRules(RoleSearch& search) : search_(search) {}

  void apply(const Move& move) {
    const Labeller::Reading reading = search_.read(move);
    const role::Operation& operation = *move.operation;
    if (move.kind == Move::Kind::Close) {
      search_.note_close(operation);
    }
    if (reading.is_ambiguous) {
      return search_.stop(move, RunGraph::end);
    }
    if (move.is_guess && reading.labels.empty() && setting_.labeller.is_carrier(operation)) {
      return search_.doubt(move, "its message may be a nil interface");
    }
    if (!check_not_closed(move, reading.text)) {
      return;
    }
    if (reading.labels.empty() && move.kind == Move::Kind::Close) {
      check_close(move);
    }
    if (reading.labels.empty() && (move.kind == Move::Kind::Close || !setting_.labeller.is_carrier(operation))) {
      return search_.pass(move);
    }
    if (reading.labels.empty() && move.type == ir::none) {
      search_.doubt(move, "the type of its message is not known");
      return search_.stop(move, RunGraph::end);
    }
    const RoleSearch::Steps steps = search_.steps_for(reading.labels, true);
    if (steps.empty()) {
      const bool may_send = std::ranges::any_of(contract_.states[search_.now().state].steps, &Contract::Step::sends);
      return search_.fail(move, may_send ? "label" : "order", "sends " + reading.text);
    }
    const role::RoleMap::Ends ends = setting_.role_map.doing(Action::Receive, operation);
    const RoleSet readers = ends.roles & ~only(role_);
    auto step = std::ranges::find_if(steps, [&](auto* each) { return (readers & only(each->peer)) != 0; });
    if (step == steps.end() && ends.has_others) {
      step =
          std::ranges::min_element(steps, {}, [&](auto* each) { return contract_.bound_roles() & only(each->peer); });
    }
    if (step == steps.end()) {
      const RoleSet peer = only(steps.front()->peer);
      return readers != 0
                 ? search_.fail(move, "peer", fmt::format("sends {} to {}", reading.text, contract_.names_of(readers)))
                 : search_.fail(move, "peer", fmt::format("sends {} on a channel that no role reads", reading.text),
                                {.mismatch = RoleSearch::Mismatch::PeerListensElsewhere, .peers = peer});
    }
    if (move.kind == Move::Kind::Close && std::popcount(readers) > 1) {
      return broadcast(move, **step, readers);
    }
    const RoleSet peer = only((*step)->peer);
    const auto is_unread = [&](role::Channel channel) {
      return setting_.operations.on({&channel, 1}, Action::Receive).empty();
    };
    const bool may_come_back = (ends.roles & only(role_)) != 0 && !setting_.is_unbuffered;
    if (may_come_back || (readers & ~peer) != 0) {
      search_.doubt(move, contract_.names_of(ends.roles) + " may receive what it sends");
    } else if (ends.has_others && (contract_.bound_roles() & peer) != 0) {
      search_.doubt(move, "code that has no role may receive what it sends");
    } else if (!operation.is_open && std::ranges::any_of(operation.channels, is_unread)) {
      search_.doubt(move, "it may send on a channel that nobody reads");
    }
    search_.take(move, **step);
  }

 private:
  // False if it has surely closed the channel, and so panics.
  bool check_not_closed(const Move& move, const std::string& what) {
    const std::vector<role::Channel>& channels = move.operation->channels;
    for (const role::Operation* close : search_.now().closed) {
      if (!overlap(channels, close->channels)) {
        continue;
      }
      if (channels.size() == 1 && close->channels == channels && setting_.origins.is_single(channels.front())) {
        search_.fail(move, "order",
                     move.kind == Move::Kind::Close ? "closes a channel that it has closed"
                                                    : "sends " + what + " on a channel that it has closed");
        return false;
      }
      search_.doubt(move, "it may have closed this channel");
    }
    return true;
  }

  // A select that does not ask whether a channel is closed takes that for a message, even while another is on its way.
  void check_close(const Move& move) {
    for (const role::Operation* reader : setting_.operations.on(move.operation->channels, Action::Receive)) {
      const RoleSet readers = setting_.role_map.roles_of(*reader) & ~only(role_);
      for (const role::Operation* other : setting_.operations.at(reader->instance, reader->value)) {
        if (readers != 0 && !reader->tests_ok && other != reader && setting_.labeller.has_label(*other) &&
            (!setting_.operations.is_unbuffered(*other) || may_yet(contract_, search_.now().state, true, readers))) {
          search_.doubt(move, fmt::format("{} may take this close for a message", contract_.names_of(readers)));
        }
      }
    }
  }

  // One close tells every role that receives from the channel.
  void broadcast(const Move& move, const Contract::Step& first, RoleSet readers) {
    const Contract::Step* last = &first;
    for (const Contract::Step* step = &first; step != nullptr;) {
      last = step;
      readers &= ~only(step->peer);
      const std::vector<Contract::Step>& later = contract_.states[step->next].steps;
      const auto found = std::ranges::find_if(later, [&](const Contract::Step& each) {
        return each.sends && each.label == first.label && (readers & only(each.peer)) != 0;
      });
      step = found == later.end() ? nullptr : &*found;
    }
    if (readers != 0) {
      search_.doubt(move, contract_.names_of(readers) + " may also find its channel closed");
    }
    search_.visit(search_.after(move, last), &move, last);
  }

  RoleSearch& search_;
  const RoleSearch::Setting& setting_ = search_.setting();
  const Contract& contract_ = setting_.contract;
  Role role_ = search_.own_role();
};

void expand(RoleSearch& search, ReceiveRules& receive_rules, const role::Node& node) {
  for (const Move& move : node.moves) {
    if (move.kind == Move::Kind::Silent || move.kind == Move::Kind::Choice) {
      search.pass(move);
    } else if (move.kind == Move::Kind::Send || move.kind == Move::Kind::Close) {
      SendRules(search).apply(move);
    } else if (move.kind == Move::Kind::Return && !search.setting().contract.states[search.now().state].may_end) {
      search.fail(move, "early-end", "ends");
    } else if (move.kind == Move::Kind::Return) {
      search.stop(move, RunGraph::end);
    } else if (move.kind == Move::Kind::Unknown) {
      search.doubt(move, move.note);
      search.stop(move, RunGraph::end);
    } else if (const std::optional<std::uint32_t> before = search.now().forced_since;
               move.kind == Move::Kind::Panic && before) {
      search.fail(move, "label", "fails when it " + search.last_message()->text, {}, before);
    } else if (move.kind == Move::Kind::Panic && !move.note.empty()) {
      search.fail(move, "label", move.note);
    } else if (move.kind == Move::Kind::Panic) {
      search.stop(move, RunGraph::crash);
    }
  }
  if (std::ranges::any_of(node.moves, receives)) {
    receive_rules.apply(node);
  }
}

}  // namespace

RoleSearch::Outcome check_conformance(RoleSearch& search) {
  ReceiveRules receive_rules(search);
  return search.run([&](const role::Node& node) { expand(search, receive_rules, node); });
}

}  // namespace chanwatch::protocol
