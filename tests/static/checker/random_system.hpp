#pragma once

#include <cstdint>
#include <string>

namespace chanwatch::checker {

// A small concurrent program with finitely many states, as text for assemble(). The same seed gives the same text on
// every platform.
std::string random_system(std::uint32_t seed);

// How many models a test tries: CHANWATCH_RANDOM_MODELS, or else `usual`.
std::uint32_t random_model_count(std::uint32_t usual);

}  // namespace chanwatch::checker
