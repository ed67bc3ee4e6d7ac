#pragma once

#include <filesystem>
#include <functional>
#include <map>

#include "static/checker/checker.hpp"

namespace chanwatch::fragments {

struct CountRange {
  std::int32_t low = 0;
  std::int32_t high = 0;
};

struct Settings {
  // For each fragment. Its `threads` also says how many fragments are checked at once.
  checker::Options engine{.time_limit = std::chrono::seconds(5), .memory_limit = std::size_t{1} << 30};
  std::chrono::milliseconds overall_time_limit{0};  // Fragments that have not begun by then are unknown. Zero is none.
  bool dependencies = false;                        // Check the primitives of other modules too.
  std::map<std::string, CountRange> counts;         // By name. The empty name is every other count.
  std::string fragment;                             // Check only those with this in their name.
  std::filesystem::path cache;                      // A directory, or empty for none.
  std::function<void(const std::string&)> progress;
};

}  // namespace chanwatch::fragments
