#pragma once

#include <set>

#include "monitor/growth/clients.hpp"
#include "monitor/proof/deadlocks.hpp"

namespace chanwatch {

// Reports the groups of goroutines that keep growing. It proves nothing, so it needs no model, no walk and no pause.
class PileUps {
 public:
  PileUps(const CodeMap& code, const Explainer& explainer, const Deadlocks& deadlocks)
      : code_(code), explainer_(explainer), deadlocks_(deadlocks), clients_(code) {}

  void follow(const Snapshot& snapshot) { growth_.follow(snapshot); }
  void count(std::uint64_t time, Connections connections) { clients_.count(growth_.seconds_at(time), connections); }
  void judge_if_due(const Snapshot& last);
  void conclude(const Snapshot& last);

  std::vector<Finding> take_news() { return std::exchange(news_, {}); }
  void add_sizes(std::map<std::string, std::uint64_t>& sizes) const;  // By id. 0 for one that has stopped.
  void add_counts(Summary& summary) const;

 private:
  struct Known {
    std::uint64_t size = 0;
    std::uint64_t reported_size = 0;
    std::uint64_t gained = 0;
  };
  struct Verdict {
    std::vector<Finding> findings;
    absl::flat_hash_set<Pc> statements;  // Those that have a pile.
    std::set<std::string> deadlocks;     // Those that pile up, and so need no second finding.
    std::vector<std::pair<Doubt, Window>> doubts;
    bool guessed = false;
    bool lacks_looks = false;
  };

  Verdict judge(const Snapshot& last, double shortest) const;
  Finding describe(const Pile& pile, Window window, const std::vector<Growth::Membership>& members,
                   const Snapshot& last) const;
  std::string first_doubt(const Verdict& verdict, const Snapshot& last) const;
  void report(Verdict verdict, double least_growth);

  const CodeMap& code_;
  const Explainer& explainer_;
  const Deadlocks& deadlocks_;
  Growth growth_;
  Clients clients_;
  std::map<std::string, Known> known_;
  std::set<std::string> growing_deadlocks_;
  std::vector<Finding> news_;
  std::string doubt_;
  double judged_ = 0;
};

}  // namespace chanwatch
