#include "projection/conformance/conformance.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "projection/conformance/arrivals.hpp"
#include "projection/conformance/binding.hpp"

namespace chanwatch::protocol {
namespace {

using role::Move;
using role::receives;

// What a role must be ready to receive, and what may reach it too early.
class ReceiveRules {
 public:
  explicit ReceiveRules(RoleSearch& search) : search_(search) {}

  // The node has a receive.
  void apply(const role::Node& node) {
    // A channel that has been found closed stays so, and has no more to tell.
    for (const Move& move : node.moves) {
      const Labels labels = move.kind == Move::Kind::Closed ? search_.read(move).labels : Labels();
      if (!labels.empty() && search_.now().closings.contains(labels.front()) &&
          search_.steps_for(labels, false).empty()) {
        search_.pass(move);
        if (std::ranges::count(node.moves, move.operation, &Move::operation) == std::ssize(node.moves)) {
          return;
        }
      }
    }
    const Contract::State& state = contract_.states[search_.now().state];
    RoleSearch::Steps missing;
    for (const Contract::Step& step : state.steps) {
      if (!step.sends && search_.is_due(step)) {
        missing.push_back(&step);
      }
    }
    std::map<const role::Operation*, RoleSearch::Steps> carried;
    bool can_move = false;
    for (const Move& move : node.moves) {
      if (receives(move) && search_.read(move).is_ambiguous) {
        return search_.stop(move, RunGraph::end);
      }
      if (move.kind == Move::Kind::Receive) {
        check_senders(move);
      }
      for (const Contract::Step* step : allowed_receipts(move)) {
        search_.take(move, *step);
        std::erase(missing, step);
        carried[move.operation].push_back(step);
      }
      const bool is_no_message =
          receives(move) && search_.read(move).labels.empty() &&
          (move.kind == Move::Kind::Closed ? setting_.operations.on(move.operation->channels, Action::Send).empty()
                                           : !setting_.labeller.is_carrier(*move.operation) &&
                                                 setting_.labeller.of_closing(*move.operation).labels.empty());
      if (is_no_message) {
        search_.pass(move);
      }
      can_move = can_move || is_no_message || !receives(move);
    }
    // The source may not even have a type for a label that the peer never sends.
    const auto carrier = std::ranges::find_if(
        node.moves, [&](const Move& move) { return receives(move) && setting_.labeller.is_carrier(*move.operation); });
    const auto never_comes = [&](const Contract::Step* step) { return !search_.is_ever_sent(*step); };
    if (carrier != node.moves.end() && std::erase_if(missing, never_comes) > 0) {
      can_move = true;
      if (carrier->operation->is_open) {
        search_.doubt(*carrier, "a label is due for which the source has no type");
      }
    }
    // Its peer may close the channel when it has no more to send there.
    bool may_skip = node.has_default;
    for (const Move& move : node.moves) {
      const auto goes_elsewhere = [&](const Contract::Step& step) {
        return std::ranges::count(carried[move.operation], &step) == 0;
      };
      if (move.kind == Move::Kind::Closed && move.operation->tests_ok && search_.read(move).labels.empty() &&
          (state.may_end || std::ranges::any_of(state.steps, goes_elsewhere))) {
        RoleSearch::Configuration next = search_.after(move, nullptr);
        for (const Contract::Step* step : carried[move.operation]) {
          next.ruled_out.insert(step->label);
        }
        search_.visit(std::move(next), &move, nullptr);
        may_skip = true;
      }
    }
    const bool takes_any = std::ranges::any_of(carried, [](const auto& each) { return !each.second.empty(); });
    if (!may_skip && (!missing.empty() || (!takes_any && !can_move))) {
      return refuse_receive(node, takes_any ? missing : RoleSearch::Steps());
    }
    for (const Move& move : node.moves) {
      if (receives(move)) {
        look_for_race(node, move);
      }
    }
  }

 private:
  role::RoleMap::Ends senders_of(const Move& move) const {
    role::RoleMap::Ends ends =
        setting_.role_map.doing(move.kind == Move::Kind::Closed ? Action::Close : Action::Send, *move.operation);
    ends.roles &= ~only(role_);
    return ends;
  }

  // A channel that nobody sends on is taken to be the peer's: whether the peer uses it is for the peer's own check.
  RoleSearch::Steps allowed_receipts(const Move& move) {
    RoleSearch::Steps steps =
        receives(move) ? search_.steps_for(search_.read(move).labels, false) : RoleSearch::Steps();
    if (!steps.empty()) {
      const role::RoleMap::Ends senders = senders_of(move);
      std::erase_if(steps, [&](const Contract::Step* step) {
        return senders.roles != 0 && (senders.roles & only(step->peer)) == 0 && !senders.has_others;
      });
    }
    return steps;
  }

  // The roles are held to what they send, but other code may put anything among their messages.
  void check_senders(const Move& move) {
    const Labels labels = search_.read(move).labels;
    const bool is_expected = std::ranges::any_of(contract_.states, [&](const Contract::State& state) {
      return state.role == role_ && std::ranges::any_of(state.steps, [&](const Contract::Step& step) {
               return !step.sends && std::ranges::count(labels, step.label) != 0;
             });
    });
    if (is_expected || (labels.empty() && !setting_.labeller.is_carrier(*move.operation))) {
      return;
    }
    for (const role::Operation* send : setting_.operations.on(move.operation->channels, Action::Send)) {
      const bool may_send_it =
          move.is_guess
              ? !send->is_reflected && !setting_.operations.flow().is_never_nil({send->instance, send->message})
              : move.type == ir::none || std::ranges::count(send->types, move.type) != 0;
      if (may_send_it && setting_.role_map.is_run_by_others(*send) &&
          !may_yet(contract_, contract_.roles[role_].start, false, ~contract_.bound_roles())) {
        search_.doubt(move, fmt::format("code that has no role may send it {}, at {}", search_.read(move).text,
                                        brief(setting_.operations, *send)));
      }
    }
  }

  // `missing` is empty if the operation can receive nothing that is due.
  void refuse_receive(const role::Node& node, const RoleSearch::Steps& missing) {
    const Move& first = *std::ranges::find_if(node.moves, receives);
    if (!missing.empty()) {
      return search_.fail(first, "label", "cannot receive " + contract_.text_of({missing.front()->label}));
    }
    std::set<std::uint32_t> labels;
    RoleSet senders = 0;
    for (const Move& move : node.moves) {
      if (receives(move)) {
        std::ranges::copy(search_.read(move).labels, std::inserter(labels, labels.end()));
        senders |= senders_of(move).roles;
      }
    }
    const RoleSearch::Steps due = search_.steps_for({labels.begin(), labels.end()}, false);
    const std::string got = fmt::format(
        "receives{}{}", first.operation->is_dynamic ? "" : " " + contract_.text_of({labels.begin(), labels.end()}),
        senders == 0 ? "" : " from " + contract_.names_of(senders));
    due.empty()
        ? search_.fail(first, "order", got)
        : search_.fail(first, "peer", got,
                       {.mismatch = RoleSearch::Mismatch::PeerSendsElsewhere, .peers = only(due.front()->peer)});
  }

  void look_for_race(const role::Node& node, const Move& move) {
    const Labels labels = search_.read(move).labels;
    const RoleSet senders = senders_of(move).roles;
    const auto label = [&](const Exchange& exchange) {
      return label_of(contract_, setting_.protocol.messages[exchange.message]);
    };
    // One channel keeps one sender's messages in order.
    const auto is_queued_behind = [&](const Exchange& earlier, const Exchange& later) {
      return earlier.from == later.from && std::ranges::any_of(node.moves, [&](const Move& other) {
               return other.operation == move.operation && receives(other) &&
                      std::ranges::count(search_.read(other).labels, label(earlier)) != 0;
             });
    };
    for (const auto& [exchange, behind] : arrivals_.in(search_.now().state - contract_.roles[role_].start)) {
      const RoleSearch::Steps due = search_.steps_for({label(exchange)}, false);
      const bool is_next = !behind && std::ranges::count(due, exchange.from, &Contract::Step::peer) != 0;
      if ((senders & only(exchange.from)) != 0 && std::ranges::count(labels, label(exchange)) != 0 && !is_next &&
          !search_.now().ruled_out.contains(label(exchange)) && !(behind && is_queued_behind(*behind, exchange))) {
        search_.fail(move, "order",
                     fmt::format("may receive {} from {} too early", contract_.text_of(labels),
                                 contract_.roles[exchange.from].name),
                     {.mismatch = RoleSearch::Mismatch::PeerSendsElsewhere, .peers = only(exchange.from)});
      }
    }
  }

  RoleSearch& search_;
  const RoleSearch::Setting& setting_ = search_.setting();
  const Contract& contract_ = setting_.contract;
  Role role_ = search_.own_role();
  Arrivals arrivals_{setting_.protocol, role_, setting_.is_unbuffered};
};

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
