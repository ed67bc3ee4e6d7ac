#pragma once

#include <list>

#include "monitor/protocol/play.hpp"

namespace chanwatch {

// One end of a message.
struct End {
  std::shared_ptr<Play> play;  // Null for a goroutine with no role.
  GoroutineId goroutine = 0;
  Pc pc = 0;
  std::uint64_t time = 0;          // When its operation began.
  std::uint64_t dynamic_type = 0;  // 0 if it has none, or that is not known.
  protocol::Labels labels;
  std::string text;
  bool is_message = false;  // Of the protocol.
  bool is_unnamed = false;
  bool was_firm = false;
  protocol::RoleSet roles = 0;
  protocol::RoleSet peers = 0;  // With which a firm automaton allowed it.
  States states;                // Before it.
};

// Pairs the two ends of each message on one channel. A plain send is reported before it happens, but a select's only
// afterwards, and perhaps after its receipt.
class Post {
 public:
  Post() = default;
  explicit Post(bool is_new) : is_whole_(is_new) {}

  // Each returns the other end, or else keeps this one for it.
  std::optional<End> send(const End& sending, bool has_happened, std::uint64_t now);
  std::optional<End> receive(const End& receipt, std::uint64_t now);

  // Otherwise ends have been missed, or senders have raced, and a pair is only a guess.
  bool is_whole() const { return is_whole_; }
  void doubt() { is_whole_ = false; }
  const std::list<End>& unreceived() const { return sent_; }
  End* last_unpaired_receipt() { return received_.empty() ? nullptr : &received_.back(); }

 private:
  struct Sighting {
    GoroutineId sender = 0;
    std::uint64_t dynamic_type = 0;
    std::uint64_t time = 0;
  };

  void note(const End& sending, std::uint64_t now);
  void keep(std::list<End>& ends, const End& end);

  bool is_whole_ = false;
  std::list<End> sent_;
  std::list<End> received_;
  std::vector<Sighting> recent_;  // The last senders' messages, as they were reported or paired.
};

}  // namespace chanwatch
