#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "projection/automata/endpoint.hpp"
#include "tests/static/inferred.hpp"

namespace chanwatch {
namespace {

using State = Automata::State;
using Trace = std::initializer_list<std::string_view>;

class AutomataTest : public testing::Test {
 protected:
  State start_of(std::string_view function) {
    const std::vector<Entry> entries = find_entries(model_);
    return automata_.child_start(
        entries.at(std::ranges::find(entries, function, &Entry::name) - entries.begin()).spawns);
  }

  State after(State state, Trace operations) {
    for (const std::string_view operation : operations) {
      std::vector<PointId> candidates;
      for (PointId id = 0; id < model_.points.size(); ++id) {
        if (is_observable(model_.points[id]) && describe(model_, id) == operation) {
          candidates.push_back(id);
        }
      }
      EXPECT_FALSE(candidates.empty()) << operation;
      std::vector<PointId> taken;
      state = state == Automata::forbidden ? state : automata_.step(state, candidates, taken);
    }
    return state;
  }

  bool accepts(State start, Trace operations) {
    const State end = after(start, operations);
    return end != Automata::forbidden && automata_.may_end(end);
  }

  Model model_ = inferred("projection/testdata/endpoints");
  CallIndex index_{model_};
  Automata automata_{model_, index_};
};

TEST_F(AutomataTest, FollowsALoopAndItsDeferredClose) {
  const State start = start_of("main.relay");
  EXPECT_TRUE(accepts(start, {"receive in", "close out"}));
  EXPECT_TRUE(accepts(start, {"receive in", "send out", "receive in", "send out", "receive in", "close out"}));
  EXPECT_FALSE(accepts(start, {"receive in", "send out"}));
  EXPECT_EQ(after(start, {"send out"}), Automata::forbidden);
  EXPECT_EQ(after(start, {"receive in", "receive in"}), Automata::forbidden);
  EXPECT_EQ(after(start, {"receive in", "close out", "receive in"}), Automata::forbidden);
}

TEST_F(AutomataTest, RecursionHasFinitelyManyStates) {
  const State start = start_of("main.nest");
  EXPECT_TRUE(accepts(start, {"send down", "send down", "receive up", "receive up"}));
  EXPECT_EQ(after(start, {"receive up"}), Automata::forbidden);
  EXPECT_EQ(after(start, {"send down", "receive up", "send down"}), Automata::forbidden);
  std::set<State> met;
  State state = start;
  for (int depth = 0; depth < 100; ++depth) {
    met.insert(state = after(state, {"send down"}));
  }
  EXPECT_FALSE(met.contains(Automata::forbidden));
  EXPECT_LT(met.size(), 20);
}

TEST_F(AutomataTest, FindsItsPlaceFromTheFirstEventAfterAGap) {
  EXPECT_TRUE(accepts(Automata::unknown, {"send jobs", "receive results", "close jobs"}));
  EXPECT_EQ(after(Automata::unknown, {"send jobs", "close jobs"}), Automata::forbidden);
}

}  // namespace
}  // namespace chanwatch
