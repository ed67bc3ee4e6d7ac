#pragma once

#include "monitor/code_map.hpp"

namespace chanwatch {

// The offline findings that a model carries, and which of them this run has borne out.
class Predictions {
 public:
  explicit Predictions(const Subject& subject);

  // Says in the finding which prediction foretold it, if one did.
  void compare(Finding& finding);

  std::vector<Prediction> list() const;

 private:
  struct Entry {
    Prediction prediction;
    bool quiet;  // `check` does not report it by default, so it is listed only once seen to do more than linger.
  };

  std::vector<Entry> entries_;
};

}  // namespace chanwatch
