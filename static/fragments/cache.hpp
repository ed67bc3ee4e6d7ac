#pragma once

#include <mutex>
#include <optional>

#include "static/fragments/fragment.hpp"
#include "static/fragments/settings.hpp"

// What `check` keeps between runs. A file that is missing, damaged or from another build of chanwatch is a miss, and
// one that cannot be written is left out.
namespace chanwatch::fragments {

// The results of one package's searches. The key is the system itself, less its positions, so nothing goes stale, and
// moving code costs no search. Threads may share it.
class Searches {
 public:
  Searches(const std::filesystem::path& directory, const std::string& package);  // An empty directory keeps nothing.

  // Adds the search's cost and shape to the fragment.
  checker::Result verify(const checker::System& system, const checker::Options& options, Fragment& fragment);
  void save() const;  // Only those that this run asked for.

 private:
  std::optional<checker::Result> recall(const std::string& key, Fragment& fragment);

  std::filesystem::path file_;
  std::mutex mutex_;
  std::map<std::string, checker::Result> earlier_;
  std::map<std::string, checker::Result> used_;
};

// The last report on a pattern, if its source, whose digest the front end gives, and the settings are unchanged.
std::optional<CheckReport> recall_report(const std::string& pattern, const std::string& digest,
                                         const Settings& settings);
void keep_report(const std::string& pattern, const std::string& digest, const Settings& settings,
                 const CheckReport& report);

}  // namespace chanwatch::fragments
