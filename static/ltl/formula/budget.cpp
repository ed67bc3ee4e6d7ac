#include "static/ltl/formula/budget.hpp"

#include <fmt/format.h>

#include "base/error.hpp"

namespace chanwatch::ltl {

void Budget::limit(std::size_t count, std::size_t most, std::string_view things) const {
  if (count > most) {
    refuse(fmt::format("it needs over {} {}", most, things));
  }
}

void Budget::refuse(std::string_view reason) const {
  throw Error(fmt::format("{} is too large: {}", subject_, reason), remedy_);
}

}  // namespace chanwatch::ltl
