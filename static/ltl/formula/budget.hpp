#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.hpp"

namespace chanwatch::ltl {

inline constexpr std::size_t max_states = 20'000;
inline constexpr std::size_t max_edges = 200'000;

// Bounds the making of one automaton. It counts steps and not seconds, so every machine refuses the same inputs.
class Budget {
 public:
  Budget(std::string subject, std::string remedy) : subject_(std::move(subject)), remedy_(std::move(remedy)) {}

  // A step is about one comparison of two edges.
  void spend(std::size_t steps) {
    spent_ += steps;
    if (spent_ > most_steps) {
      refuse("it takes too long to build");
    }
  }

  // What only makes an automaton smaller stops at this point, and leaves the rest to what must be done.
  bool is_low() const { return spent_ > most_steps / 4 * 3; }

  // Throws Error if the count is over the limit.
  void limit(std::size_t count, std::size_t most, std::string_view things) const {
    if (count > most) {
      refuse(fmt::format("it needs over {} {}", most, things));
    }
  }

 private:
  static constexpr std::size_t most_steps = 400'000'000;

  [[noreturn]] void refuse(std::string_view reason) const {
    throw Error(fmt::format("{} is too large: {}", subject_, reason), remedy_);
  }

  std::string subject_;
  std::string remedy_;
  std::size_t spent_ = 0;
};

}  // namespace chanwatch::ltl
