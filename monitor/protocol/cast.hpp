#pragma once

#include "monitor/protocol/court.hpp"
#include "monitor/protocol/script.hpp"

namespace chanwatch {

// Knows which role each goroutine is playing, from the probes on the roles' functions and, after a gap, from stacks.
class Cast {
 public:
  struct Actor {
    std::vector<std::shared_ptr<Play>> plays;  // Innermost last.
    std::shared_ptr<Play> helps;               // The play that started it, directly or not.
    Pc created_at = 0;
    std::uint32_t lost = 0;
    bool is_whole = false;         // `plays` are all that it is in. Otherwise they wait for a look to confirm them.
    std::uint64_t time = 0;        // Of its last event, or of the start of the look that confirmed it.
    std::uint64_t look_ended = 0;  // Until then, its events may have come before or after that look.

    std::uint64_t element_type = 0;  // These two describe its next event.
    std::optional<std::uint64_t> dynamic_type;
    Pc waits_at = 0;  // If its last event began a receive or a select.
    Address waits_on = 0;
    std::uint64_t began = 0;  // Its last channel operation.

    std::shared_ptr<Play> play() const { return is_whole && !plays.empty() ? plays.back() : nullptr; }
  };

  static constexpr GoroutineId main_goroutine = 1;

  Cast(const Script& script, const CodeMap& code, Plays& plays, Court& court, bool from_start);

  // Returns the event's goroutine, or null if a look has already accounted for the event.
  Actor* follow(const cw_event& event);
  void on_look(const Snapshot& snapshot);
  void on_end();

  void replay_role(Actor& actor, const cw_event& event);  // Its inlined function has been called again.
  const Actor* find(GoroutineId id) const;
  std::size_t size() const { return actors_.size(); }

 private:
  using Roles = std::vector<std::pair<std::uint32_t, bool>>;  // Outermost first: its number, and if it is inlined.

  void lose_track(Actor& actor);
  void on_spawn(const Actor& parent, const cw_event& event);
  void on_role(Actor& actor, const cw_event& event);
  void begin(Actor& actor, GoroutineId id, std::uint32_t number, Play play);
  void end_last(Actor& actor, const cw_event& event);
  static void stop_helping(Actor& actor);
  const Roles& roles_at(StackFrame frame);
  void adopt(Actor& actor, const Goroutine& goroutine, const Snapshot& snapshot);

  const Script& script_;
  const CodeMap& code_;
  Plays& plays_;
  Court& court_;
  bool from_start_;
  std::uint32_t lost_ = 0;
  std::uint64_t last_look_ = 0;
  absl::node_hash_map<GoroutineId, Actor> actors_;
  absl::flat_hash_map<Pc, Roles> roles_by_pc_;
  absl::flat_hash_map<Pc, bool> own_spawns_;
};

}  // namespace chanwatch
