#pragma once

#include <thread>

#include "session/output/output.hpp"
#include "session/watch/programs.hpp"
#include "session/watch/shared_budget.hpp"

namespace chanwatch {

// Gives each selected Go process a session on a thread of its own, so that what befalls one leaves the others be.
class SessionManager {
 public:
  SessionManager(const WatchOptions& options, const DiscoveryOptions& discovery, Output& output);  // Throws Error.
  ~SessionManager();

  void survey();  // Takes on newcomers, and lets go of those that have ended.
  void write_windows() { shared_budget_.ask_for_windows(); }
  Summary finish();  // Detaches from all, and adds up their summaries.

 private:
  using Key =
      std::tuple<pid_t, std::uint64_t, std::uint64_t, std::uint64_t>;  // With its start, and its executable's inode.
  enum class Outcome : std::uint8_t { Running, Ended, NotGo, Failed };
  struct Member {
    std::atomic<Outcome> outcome = Outcome::Running;
    FileIdentity file;
    int attempts = 0;
    bool was_refused = false;  // It failed, and not by ending.
    std::uint64_t retry_at = 0;
    Summary summary;
    bool output_failed = false;
    std::jthread thread;
  };

  static Key key_of(const Candidate& candidate) {
    return {candidate.pid, candidate.started, candidate.file.device, candidate.file.inode};
  }
  static bool is_there(const Candidate& candidate);
  void add_blind_spot(pid_t pid, const std::string& why);
  void admit(const Candidate& candidate, Member& member);
  Outcome follow(const Candidate& candidate, Member& member);
  Summary watch(const Candidate& candidate, Output& output);
  void collect(const Key& key, Member& member);

  const WatchOptions& options_;
  const DiscoveryOptions& discovery_;
  Output& output_;
  SharedBudget shared_budget_;
  Programs programs_;
  std::set<FileIdentity> not_go_;
  bool warned_of_unreadable_ = false;
  std::size_t waiting_ = 0;  // For the budget to admit them.
  Summary total_;
  std::map<Key, Member> members_;
};

}  // namespace chanwatch
