#pragma once

#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/error.hpp"
#include "tests/static/ltl/formula/oracles.hpp"

namespace chanwatch::ltl {

// The same letters, for something that numbers its atoms another way.
inline std::vector<Letter> renumbered(std::vector<Letter> letters, const std::vector<std::string>& from,
                                      const std::vector<std::string>& to) {
  for (Letter& letter : letters) {
    const Letter old = std::exchange(letter, 0);
    for (std::size_t atom = 0; atom < to.size(); ++atom) {
      const std::size_t place = std::ranges::find(from, to[atom]) - from.begin();
      letter |= (old >> place & 1) << atom;
    }
  }
  return letters;
}

inline bool admits(const Formula& formula, std::span<const Letter> prefix, std::span<const Letter> cycle) {
  return satisfies(formula, prefix, cycle);
}

inline bool admits(const Automaton& automaton, std::span<const Letter> prefix, std::span<const Letter> cycle) {
  return accepts(automaton, prefix, cycle);
}

// Compares a formula or an automaton with a formula, on seeded lassos. Atoms are matched by name.
template <typename Property>
testing::AssertionResult agrees(const Property& property, const Formula& formula, int lassos = 300) {
  for (const std::string& atom : property.atoms) {
    if (std::ranges::count(formula.atoms, atom) == 0) {
      return testing::AssertionFailure() << "there is a stray atom, " << atom;
    }
  }
  std::mt19937_64 random(1);
  const auto letters = [&](std::size_t count) {
    std::vector<Letter> word(count);
    std::ranges::generate(word, std::ref(random));
    return word;
  };
  for (int round = 0; round < lassos; ++round) {
    const std::vector<Letter> prefix = letters(random() % 5);
    const std::vector<Letter> cycle = letters(1 + random() % 4);
    if (satisfies(formula, prefix, cycle) != admits(property, renumbered(prefix, formula.atoms, property.atoms),
                                                    renumbered(cycle, formula.atoms, property.atoms))) {
      return testing::AssertionFailure() << fmt::format("they differ on {::x} then {::x} for ever", prefix, cycle);
    }
  }
  return testing::AssertionSuccess();
}

// The message of the Error that the action throws.
template <typename Action>
std::string refusal(Action action) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_NE(error.remedy(), "") << error.what();
    return error.what();
  }
  return "it was not refused";
}

// The pattern for each number from 0, which stands in it as {0}.
inline std::string series(std::string_view pattern, int count, std::string_view separator) {
  std::vector<std::string> parts;
  parts.reserve(count);
  for (int number = 0; number < count; ++number) {
    parts.push_back(fmt::format(fmt::runtime(pattern), number));
  }
  return fmt::to_string(fmt::join(parts, separator));
}

}  // namespace chanwatch::ltl
