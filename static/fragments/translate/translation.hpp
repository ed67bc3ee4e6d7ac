#pragma once

#include "static/checker/system.hpp"
#include "static/fragments/scope/scope.hpp"

namespace chanwatch::fragments {

// How much of the data a translation keeps.
struct Precision {
  bool classic = false;
  bool coarse = false;                          // Forget results of arithmetic when they are stored or sent.
  bool any_panic = false;                       // Under a recover, whatever can panic may.
  bool any_tick = false;                        // Before Go 1.23, a timer that is stopped or reset may tick whenever.
  bool free_counts = false;                     // A count that may differ between its uses is any number each time.
  std::map<std::int32_t, std::int32_t> scaled;  // Constants to replace.
  FieldKey lock;                                // Follow only the locks in this field, which the scope does not own.
  std::optional<checker::Op> held;              // How the root's caller has taken them, if it has.
  bool one_lock = false;                        // They are all the same lock.
};

// A loop, by its header's first instruction.
using LoopSpot = Spot;

struct Assumptions {
  std::map<ObjectId, std::int32_t> counts;  // The value of each of these symbols.
  bool steady = false;                      // Outside data that is tested twice does not change in between.
  std::optional<LoopSpot> endless;
  // For counters/proof.hpp: these of the counts are its parameters, and the loops that they bound use countdowns.
  std::vector<ObjectId> parameters;
};

// What a step's Position::tag stands for.
struct Origin {
  enum class Role : std::uint8_t {
    Source,
    Doubt,        // A choice that only the model's own imprecision leaves open.
    Environment,  // A stand-in for code outside the scope.
  };

  Spot at;
  Role role = Role::Source;

  auto operator<=>(const Origin&) const = default;
};

struct Translation {
  checker::System system;
  std::vector<Origin> origins;
  std::set<ObjectId> counts;         // Symbols that bound a loop, a buffer or a WaitGroup.
  std::set<std::int32_t> large;      // Constants above 2 that do.
  std::set<ObjectId> operated;       // Primitives that something waits on or closes.
  std::vector<LoopSpot> open_loops;  // Whose end the model takes on trust.
  bool vague_locks = false;          // A lock of Precision::lock may stand for several.
  bool shifting_locks = false;       // Or for another one each time.
  std::size_t locks = 0;             // How many of those are told apart.
  bool stale_ticks = false;          // Precision::any_tick would change it.
  bool retests = false;              // Assumptions::steady would change it.
  bool overwrites = false;     // An append may write into an array that another slice shares, which the model misses.
  std::string gap;             // Why Go may have runs that the system lacks, whatever the search finds.
  bool waits_outside = false;  // It waits for something outside.
};

}  // namespace chanwatch::fragments
