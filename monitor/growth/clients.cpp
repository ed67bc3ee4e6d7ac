#include "monitor/growth/clients.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "monitor/growth/client_code.hpp"

namespace chanwatch {
namespace {

constexpr double slack = 3;  // Goroutines or connections, for those that a look caught coming or going.
constexpr double step_tolerance = 0.15;
constexpr double client_tolerance = 1.25;
constexpr double sure_tolerance = 1.05;
constexpr double least_rise = 5;  // In connections.
constexpr std::int64_t least_full_queue = 16;
constexpr std::int64_t least_standing = 5;

using Frames = std::span<const SourceFrame>;

bool runs(Frames frames, std::initializer_list<std::string_view> functions) {
  return std::ranges::any_of(
      frames, [&](const SourceFrame& frame) { return std::ranges::count(functions, frame.function) > 0; });
}

bool reads_socket(Frames frames) { return runs(frames, {"net.(*netFD).Read", "net.(*netFD).readMsg"}); }

// Past the listeners, which may wrap one another.
std::string_view caller_of_accept(Frames frames) {
  const auto caller = std::ranges::find_if(std::ranges::find(frames, "net.(*netFD).accept", &SourceFrame::function),
                                           frames.end(), [](const SourceFrame& frame) {
                                             return !frame.wrapper && !frame.function.starts_with("net.") &&
                                                    !frame.function.ends_with(".Accept");
                                           });
  return caller == frames.end() ? "" : caller->function;
}

bool in_step(double one, double other) {
  return std::min(one, other) > 0 && std::abs(one - other) <= slack + step_tolerance * std::max(one, other);
}

bool covers(double clients, double goroutines, double tolerance = client_tolerance) {
  return clients > 0 && goroutines <= tolerance * clients + slack;
}

// What a growing group is for, as far as its stack and its go statement tell.
struct Group {
  const Trend* trend = nullptr;
  ClientCode::Code code;
  bool own_code = false;     // It has a frame outside the standard library.
  bool accepted = false;     // An accept loop started it.
  bool opaque = false;       // One for Unix sockets or TLS, on which an answer may not show.
  bool multiplexed = false;  // The reader of a connection did.
  bool stream = false;       // It is the handler of a gRPC stream, or one of HTTP/2 that runs.
  bool reads = false;        // From a socket.
  bool watches = false;      // net/http's watch for the client of a request to hang up.
  bool calls = false;        // It waits for the reply to an HTTP request.
  bool uses_reply = false;   // It waits for one of HTTP/1, or reads the body of any.
  bool transport = false;    // net/http's reader of a connection that it made.
  bool holds_body = false;   // net/http's wait for a reply's body to be read.
  bool blocked = false;      // It stands still, in a wait that is never idleness.
  bool fed = false;          // It runs, and no timer is what wakes it.
  bool served = false;
  bool by_traffic = false;  // It is served only in that it gets messages.
  bool of_client = false;   // More than its pace shows that it is a client's.
};

}  // namespace

std::vector<SourceFrame> frames_of(const CodeMap& code, const Likeness& place) {
  Stack stack;
  std::ranges::transform(place.stack, std::back_inserter(stack.frames), [](Pc pc) { return StackFrame{pc}; });
  return code.frames_of(stack);
}

class Clients::Judge {
 public:
  Judge(const Clients& clients, std::span<const Trend> trends, Window window)
      : code_(clients.code_), counts_(clients.counts_), window_(window), client_code_(code_) {
    for (const Trend& trend : trends) {
      if (trend.is_place() && trend.wait == Wait::None) {
        note_listener(frames_of(code_, *trend.place));
      }
    }
    for (const Trend& trend : trends) {
      if (trend.pace() > 0 || is_candidate(trend)) {
        groups_.push_back(describe(trend));
      }
    }
    std::ranges::stable_sort(groups_, std::greater(), [](const Group& group) { return group.trend->gain(); });
    measure_clients();
    serve_connections();
    serve_streams();
    find_client_code();
  }

  static bool is_candidate(const Trend& trend) { return trend.may_be_growing() || is_standing(trend); }

  Judgement judge() const {
    Judgement judgement;
    for (const Group& group : groups_) {
      const Trend& trend = *group.trend;
      if (!trend.keeps_growing()) {
        judge_irregular(group, judgement);
      } else if (is_judged(trend)) {
        if (const std::optional<Pile::Reason> reason = reason_against(group)) {
          judgement.piles.push_back({trend, *reason});
        } else if (is_guess(group)) {
          judgement.guessed = true;
        } else if (const std::optional<Doubt::Reason> doubt = doubt_about_excused(group)) {
          judgement.doubts.push_back({trend, *doubt});
        }
      }
    }
    // Where several groups outgrow the clients together, the smallest is the likeliest leak.
    std::ranges::reverse(judgement.doubts);
    drop_library_helpers(judgement.piles);
    std::ranges::stable_sort(judgement.piles, {}, &Pile::reason);
    return judgement;
  }

 private:
  using Count = std::uint32_t Connections::*;

  static bool is_standing(const Trend& trend) {
    return trend.lasting[0] >= least_standing && trend.left == 0 && !trend.is_moving();
  }

  static bool is_blocked(const Trend& trend) {
    return !trend.is_moving() && (trend.sends || trend.wait == Wait::NilSend || trend.wait == Wait::Lock ||
                                  trend.wait == Wait::ReadLock || trend.wait == Wait::WriteLock);
  }

  void note_listener(Frames frames) {
    if (const std::string_view loop = caller_of_accept(frames); !loop.empty()) {
      accept_loops_.emplace(loop);
      client_code_.add_accept_loop(frames);
      if (runs(frames, {"net.(*UnixListener).accept", "crypto/tls.(*listener).Accept"})) {
        opaque_loops_.emplace(loop);
      }
    }
    for (const SourceFrame& frame : reads_socket(frames) ? frames : Frames()) {
      if (!code_.is_standard(frame)) {
        readers_.emplace(frame.function);
      }
    }
  }

  Group describe(const Trend& trend) const {
    const std::vector<SourceFrame> frames =
        trend.place == nullptr ? std::vector<SourceFrame>() : frames_of(code_, *trend.place);
    const Pc created_at = trend.likeness->created_at;
    const std::vector<SourceFrame> creator = created_at == 0 ? std::vector<SourceFrame>() : code_.frames_of(created_at);
    const auto is_started_by = [&](const absl::flat_hash_set<std::string>& functions) {
      return std::ranges::any_of(creator, [&](const SourceFrame& frame) {
        return !frame.function.empty() && functions.contains(std::string(frame.function));
      });
    };
    const auto is_own = [&](const SourceFrame& frame) { return !code_.is_standard(frame); };
    const bool moving = trend.is_moving();
    const bool runs_in_place = 2 * trend.moving > trend.seen_again;
    const bool reads = reads_socket(frames);
    const bool transport = runs(frames, {"net/http.(*persistConn).readLoop"});
    return {.trend = &trend,
            .code = {frames, creator, created_at},
            .own_code = std::ranges::any_of(frames, is_own) || std::ranges::any_of(creator, is_own),
            .accepted = is_started_by(accept_loops_),
            .opaque = is_started_by(opaque_loops_),
            .multiplexed = is_started_by(readers_),
            .stream = runs(frames, {"google.golang.org/grpc.(*Server).processStreamingRPC"}) ||
                      (runs_in_place && runs(frames, {"net/http.(*http2serverConn).runHandler",
                                                      "golang.org/x/net/http2.(*serverConn).runHandler"})),
            .reads = reads,
            .watches = runs(frames, {"net/http.(*connReader).backgroundRead"}),
            .calls = !moving && runs(frames, {"net/http.(*Transport).roundTrip"}),
            .uses_reply = runs(frames, {"net/http.(*persistConn).roundTrip", "net/http.(*bodyEOFSignal).Read",
                                        "net/http.http2transportResponseBody.Read",
                                        "golang.org/x/net/http2.transportResponseBody.Read",
                                        "google.golang.org/grpc.(*clientStream).RecvMsg"}),
            .transport = transport,
            .holds_body = !moving && !reads && transport,
            .blocked = is_blocked(trend) || (!moving && runs(frames, {"net.(*netFD).Write"})),
            .fed = runs_in_place && (reads || trend.wait == Wait::Receive || trend.wait == Wait::Cond ||
                                     (trend.wait == Wait::Select && !trend.sends))};
  }

  bool is_counted() const {
    return !counts_.empty() && counts_.front().first <= window_.at(0.25) && counts_.back().first >= window_.at(0.75);
  }

  bool knows_who_sent_last() const { return !counts_.empty() && counts_.back().second.knows_who_sent_last; }

  std::int64_t waiting_now() const {
    const Connections& last = counts_.back().second;
    return last.knows_who_sent_last ? last.waiting_clients : last.clients;
  }

  // Whether its health rests on connections that were not counted, or on answers that were not seen.
  bool is_guess(const Group& group) const {
    if (!is_counted()) {
      return true;
    }
    const bool is_fed_in_step = std::ranges::any_of(groups_, [&](const Group& other) {
      return other.served && other.fed && keeps_pace(group, std::array{other.trend->pace()});
    });
    return !knows_who_sent_last() && !is_fed_in_step && !(group.reads && group.served);
  }

  double count_at(Count count, double time) const {
    const auto later = std::ranges::lower_bound(counts_, time, {}, [](const auto& each) { return each.first; });
    if (later == counts_.begin() || later == counts_.end()) {
      return (later == counts_.end() ? counts_.back() : *later).second.*count;
    }
    const auto& [before, earlier] = *std::prev(later);
    return std::lerp(static_cast<double>(earlier.*count), static_cast<double>(later->second.*count),
                     (time - before) / (later->first - before));
  }

  // For a whole window, at the rate of a part of it.
  double pace_of(Count count, double from, double to) const {
    return (count_at(count, window_.at(to)) - count_at(count, window_.at(from))) / (to - from);
  }

  // Connections that come and go blur any one measure.
  double gain_of(Count count) const {
    return std::max({0.0, pace_of(count, 0, 1), pace_of(count, 0.25, 0.75), pace_of(count, 0.5, 1)});
  }

  void measure_clients() {
    if (is_counted()) {
      clients_ = gain_of(&Connections::clients);
      // A client counts as waiting only after a while, so the last quarter may be all that shows it.
      waiting_ = std::max(gain_of(&Connections::waiting_clients), pace_of(&Connections::waiting_clients, 0.75, 1));
      calls_to_itself_ = gain_of(&Connections::calls_to_itself);
      calls_to_others_ = gain_of(&Connections::calls_to_others);
      // The connections of a busy moment are no rise, and must not account for a slow leak.
      const double pace = pace_of(&Connections::clients, 0.25, 0.75);
      clients_rise_ = pace_of(&Connections::clients, 0, 1) >= std::max(least_rise, pace / 2);
      paces_.push_back(clients_rise_ ? pace - waiting_ : 0);
      return;
    }
    for (const Group& group : groups_) {
      clients_ = std::max(clients_, group.accepted || (group.reads && group.fed) ? group.trend->gain() : 0);
    }
  }

  static bool mostly(double connections, const Group& group) {
    return connections > 0 && 2 * connections > group.trend->gain();
  }

  bool calls_others(const Group& group) const {
    const bool reads_reply = group.reads && !group.fed && !group.watches && (group.own_code || !group.accepted);
    return (group.calls || reads_reply) && mostly(calls_to_others_, group);
  }

  bool calls_itself(const Group& group) const {
    return (group.calls || (group.reads && !group.fed && !group.watches && !group.accepted)) &&
           mostly(knows_who_sent_last() ? std::min(calls_to_itself_, waiting_) : calls_to_itself_, group);
  }

  // The goroutines that an accept loop starts, and those that read sockets, may grow as the clients do. One whose
  // client waits for an answer must at least be fed, or be waiting for more from that client.
  void serve_connections() {
    std::map<Pc, double> taken;  // One go statement's places share the clients.
    for (Group& group : groups_) {
      if ((!group.accepted && !group.reads) || group.blocked || calls_others(group) || calls_itself(group)) {
        continue;
      }
      const double gain = group.trend->gain();
      double unshared = 0;
      double& others = group.trend->is_place() ? taken[group.trend->likeness->created_at] : unshared;
      const bool answered = covers(clients_ - waiting_, gain);
      group.served = covers(clients_, others + gain) && (answered || group.fed || group.reads);
      others += group.served ? std::max(gain, 0.0) : 0;
      const bool is_trend = group.trend->keeps_growing() || (clients_rise_ && 2 * gain >= clients_);
      if (group.served && is_trend && (answered || group.fed)) {
        paces_.push_back(group.trend->pace());
      }
    }
  }

  // Streams share a connection, so only their traffic shows that they are served.
  void serve_streams() {
    const std::vector<double> connections = paces_;
    for (Group& group : groups_) {
      const auto gets_its_messages = [&](const Group& other) {
        return other.fed && in_step(other.trend->pace(), group.trend->pace());
      };
      if (!group.blocked && !calls_others(group) &&
          (group.stream || (group.multiplexed && !group.accepted && group.trend->is_moving() &&
                            std::ranges::any_of(groups_, gets_its_messages)))) {
        group.by_traffic = !group.served && !keeps_pace(group, connections);
        group.served = true;
        paces_.push_back(group.trend->pace());
      }
    }
  }

  // A client's other goroutines, such as a writer or a heartbeat, come one for each. They may take any time to get to
  // the place where they stay, so their go statement's pace counts too.
  bool keeps_pace(const Group& group, std::span<const double> paces) const {
    return std::ranges::any_of(groups_, [&](const Group& other) {
      const bool is_its_statement = !group.accepted && !other.trend->is_place() &&
                                    other.trend->likeness->created_at == group.trend->likeness->created_at;
      return (&other == &group || is_its_statement) &&
             std::ranges::any_of(paces, [&](double pace) { return in_step(pace, other.trend->pace()); });
    });
  }

  bool is_in_step_with(const Group& group, bool Group::* kind) const {
    std::vector<double> paces;
    paces.reserve(groups_.size());
    for (const Group& other : groups_) {
      paces.push_back(other.*kind ? other.trend->pace() : 0);
    }
    return keeps_pace(group, paces);
  }

  // An accept loop may have several go statements, each of which starts one goroutine for each client.
  double accepted_gain() const {
    std::map<std::string_view, double> loops;
    for (const Group& group : groups_) {
      if (group.accepted && !group.trend->is_place()) {
        double& gain = loops[group.code.creator.back().function];
        gain = std::max(gain, group.trend->gain());
      }
    }
    return std::transform_reduce(loops.begin(), loops.end(), 0.0, std::plus(),
                                 [](const auto& loop) { return loop.second; });
  }

  // Without regard to its code. A reader needs connections that no accept loop's goroutines account for.
  bool is_plainly_a_clients(const Group& group, double spare_connections) const {
    const bool has_connections = covers(spare_connections, group.trend->gain());
    if (group.transport) {
      return covers(calls_to_itself_, group.trend->gain()) || is_in_step_with(group, &Group::uses_reply);
    }
    return (group.served && (group.accepted || group.watches || !group.reads || has_connections) &&
            (group.accepted || group.reads || group.stream)) ||
           ((group.uses_reply || !group.own_code) && keeps_pace(group, paces_));
  }

  void find_client_code() {
    const double spare_connections = std::max(0.0, clients_ - accepted_gain()) + calls_to_itself_;
    for (bool grew = true; std::exchange(grew, false);) {
      for (Group& group : groups_) {
        if (!group.of_client && group.trend->may_be_growing() && !reason_against(group) &&
            (group.by_traffic || is_plainly_a_clients(group, spare_connections) || client_code_.has(group.code))) {
          group.of_client = grew = true;
          client_code_.add(group.code);
        }
      }
    }
  }

  // Some goroutine holds the near end of each connection that a process makes to itself, though it may be asleep.
  bool is_its_own_client(const Group& group) const {
    const auto could_be = [&](const Group& other) {
      const Trend& trend = *other.trend;
      return other.own_code && !other.accepted && (!other.of_client || other.uses_reply) && trend.keeps_growing() &&
             is_judged(trend) && in_step(trend.gain(), calls_to_itself_);
    };
    return could_be(group) && std::ranges::count_if(groups_, could_be) == 1;
  }

  std::optional<Doubt::Reason> doubt_about_excused(const Group& group) const {
    const double gain = group.accepted ? accepted_gain() : group.trend->gain();
    if (group.by_traffic && !is_in_step_with(group, &Group::uses_reply)) {
      return Doubt::Reason::Streams;
    }
    if (group.accepted && group.opaque && !group.reads && !group.trend->is_moving()) {
      return Doubt::Reason::AnswersUnseen;
    }
    if (!group.of_client && !is_its_own_client(group)) {
      return Doubt::Reason::Unrelated;
    }
    if ((group.accepted || in_step(gain, clients_)) && !covers(clients_, gain, sure_tolerance)) {
      return Doubt::Reason::Surplus;
    }
    return std::nullopt;
  }

  // Calls stop growing at a limit on their number. Long polls look the same.
  bool stands_in_calls(const Group& group) const {
    const double calls = std::min({count_at(&Connections::calls_to_others, window_.start),
                                   count_at(&Connections::calls_to_others, window_.at(0.5)),
                                   count_at(&Connections::calls_to_others, window_.end)});
    return group.calls ? calls > 0
                       : group.reads && group.own_code && !group.accepted && !group.uses_reply &&
                             knows_who_sent_last() && calls >= static_cast<double>(group.trend->lasting[0]);
  }

  // A queue stops growing once the process has no descriptor left, or every client is in it.
  void judge_irregular(const Group& group, Judgement& judgement) const {
    const Trend& trend = *group.trend;
    const bool stands = is_standing(trend) && is_counted();
    const bool is_queue = stands && is_blocked(trend) && 2 * waiting_now() >= trend.size;
    if (is_queue && trend.lasting[0] >= least_full_queue) {
      judgement.piles.push_back({trend, Pile::Reason::Full});
    } else if (is_queue || (stands && stands_in_calls(group))) {
      judgement.doubts.push_back({trend, Doubt::Reason::Standing});
    } else if (trend.may_be_growing() && is_judged(trend) && (group.own_code || group.holds_body) &&
               reason_against(group) && !came_with_clients(group)) {
      judgement.doubts.push_back({trend, Doubt::Reason::Uneven});
    }
  }

  // Clients that come in waves have no pace.
  bool came_with_clients(const Group& group) const {
    const auto gained = static_cast<double>(group.trend->size - group.trend->first_size);
    const double served = is_counted() ? pace_of(&Connections::clients, 0, 1) - waiting_ : 0;
    return !group.blocked && !calls_others(group) && served >= least_rise && in_step(gained, served);
  }

  std::optional<Pile::Reason> reason_against(const Group& group) const {
    if (group.blocked) {
      return Pile::Reason::Blocked;
    }
    if (calls_others(group)) {
      return Pile::Reason::CallsWait;
    }
    if (group.transport && !group.trend->is_moving() && !is_in_step_with(group, &Group::own_code) &&
        !is_in_step_with(group, &Group::uses_reply)) {
      return group.holds_body ? Pile::Reason::BodiesUnread : Pile::Reason::ConnectionsIdle;
    }
    if (group.served || keeps_pace(group, paces_)) {
      return std::nullopt;
    }
    return calls_itself(group)                         ? Pile::Reason::CallsWait
           : group.accepted && mostly(waiting_, group) ? Pile::Reason::ClientsWait
                                                       : Pile::Reason::NoClients;
  }

  bool is_judged(const Trend& trend) const { return trend.is_place() || !is_in_its_places(trend); }

  // Then it is those places that are judged.
  bool is_in_its_places(const Trend& statement) const {
    double gain = 0;
    for (const Group& group : groups_) {
      const Trend& trend = *group.trend;
      const bool is_its_place = trend.is_place() && trend.likeness->created_at == statement.likeness->created_at;
      gain += is_its_place && trend.keeps_growing() ? trend.gain() : 0;
    }
    return gain > 0 && 2 * gain >= statement.gain();
  }

  // The library's goroutines for each stuck request would only bury the program's own.
  void drop_library_helpers(std::vector<Pile>& piles) const {
    const auto group_of = [&](const Pile& pile) -> const Group& {
      return *std::ranges::find(groups_, pile.trend.likeness, [](const Group& group) { return group.trend->likeness; });
    };
    std::vector<double> paces;
    paces.reserve(piles.size());
    for (const Pile& pile : piles) {
      paces.push_back(group_of(pile).own_code ? pile.trend.pace() : 0);
    }
    std::erase_if(piles,
                  [&](const Pile& pile) { return !group_of(pile).own_code && keeps_pace(group_of(pile), paces); });
  }

  const CodeMap& code_;
  const std::deque<std::pair<double, Connections>>& counts_;
  Window window_;
  absl::flat_hash_set<std::string> accept_loops_;
  absl::flat_hash_set<std::string> opaque_loops_;
  absl::flat_hash_set<std::string> readers_;
  ClientCode client_code_;
  std::vector<Group> groups_;
  // Connections gained in the window.
  double clients_ = 0;
  double waiting_ = 0;
  double calls_to_itself_ = 0;
  double calls_to_others_ = 0;
  bool clients_rise_ = false;
  std::vector<double> paces_;  // Of served clients and streams.
};

void Clients::count(double time, Connections connections) {
  if (counts_.empty() || time > counts_.back().first) {
    counts_.emplace_back(time, connections);
  }
  while (counts_.size() > 1 && counts_[1].first < time - Growth::longest_window) {
    counts_.pop_front();
  }
}

Clients::Judgement Clients::judge(std::span<const Trend> trends, Window window) const {
  return std::ranges::any_of(trends, Judge::is_candidate) ? Judge(*this, trends, window).judge() : Judgement{};
}

}  // namespace chanwatch
