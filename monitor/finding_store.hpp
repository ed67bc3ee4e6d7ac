#pragma once

#include <map>

#include "report/finding.hpp"

namespace chanwatch {

// Every finding so far. One that gains goroutines is news again, under the same id.
class FindingStore {
 public:
  bool has(const std::string& id, Certainty certainty) const { return findings_.contains({id, certainty}); }
  const Finding& get(const std::string& id, Certainty certainty) const { return findings_.at({id, certainty}).finding; }

  // If the id is known, only its goroutines and what they cost count. But if it lingered and this does not, it takes
  // this explanation, is news, and never lingers again.
  void record(Finding finding);
  std::vector<Finding> take_news();
  void add_counts(Summary& summary) const;  // Those that linger too.

 private:
  struct Entry {
    Finding finding;
    bool news = false;
  };

  std::map<std::pair<std::string, Certainty>, Entry> findings_;
  std::vector<Entry*> news_;
};

}  // namespace chanwatch
