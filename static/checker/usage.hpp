#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "static/checker/system.hpp"

namespace chanwatch::checker {

// What may be done to an object, as a set of bits.
using Access = std::uint32_t;

namespace access {
inline constexpr Access hold = 1 << 0;     // The value matters at all.
inline constexpr Access send = 1 << 1;     // Also Signal and Broadcast.
inline constexpr Access receive = 1 << 2;  // Also the waits of a WaitGroup and a Cond.
inline constexpr Access close = 1 << 3;    // Also Cancel, and stopping or resetting a timer.
inline constexpr Access observe = 1 << 4;  // Anything that sees readiness without waiting for it.
inline constexpr Access acquire = 1 << 5;  // Locks, OnceBegin, and adding to a WaitGroup.
inline constexpr Access release = 1 << 6;  // Their opposites.
inline constexpr Access any = ~Access{0};
inline constexpr Access any_operation = any & ~hold;

// Fields share twelve bits for each direction.
inline constexpr int field_bits = 12;
inline constexpr Access load_any = ((1 << field_bits) - 1) << 8;
inline constexpr Access store_any = load_any << field_bits;
constexpr Access load(std::uint32_t field) { return Access{1} << (8 + field % field_bits); }
constexpr Access store(std::uint32_t field) { return load(field) << field_bits; }
}  // namespace access

// What a goroutine, with all that it calls and spawns, may still do with a value.
struct Use {
  Access direct = 0;
  Access deep = 0;  // To whatever it takes out of the object, at any depth.

  Use& operator|=(Use other) {
    direct |= other.direct;
    deep |= other.deep;
    return *this;
  }
  bool dead() const { return direct == 0; }
  bool operator==(const Use&) const = default;
};

struct LocalUse {
  Local local = 0;
  Use use;

  bool operator==(const LocalUse&) const = default;
};

// The uses from one point in a procedure up to the procedure's end.
struct LiveUses {
  std::vector<LocalUse> locals;  // The live ones, in order.
  Use shared;
  bool communicates = false;

  Use of(Local local) const;
  bool operator==(const LiveUses&) const = default;
};

// A backward analysis of the whole system. It extends liveness of variables in two ways: a variable that only feeds
// dead ones is dead, and a live one carries the operations that it may meet. A value that is stored or sent may meet
// any.
class Usage {
 public:
  explicit Usage(const System& system);

  // `at.step` may be the procedure's end.
  const LiveUses& before(StepRef at) const { return procedures_[at.procedure].before[at.step]; }
  const LiveUses& during_call(StepRef at) const { return procedures_[at.procedure].during_call[at.step]; }
  const LiveUses& entry(ProcedureId procedure) const { return before({procedure, 0}); }
  std::span<const Use> results(ProcedureId procedure) const { return procedures_[procedure].results; }

  bool is_reachable(ProcedureId procedure) const { return !procedures_[procedure].before.empty(); }
  bool messages_matter() const { return messages_matter_; }

  // Whether a Call can take over its caller's frame, if that has deferred nothing.
  bool is_tail_call(StepRef at) const;

 private:
  struct Facts {
    std::vector<LiveUses> before;
    std::vector<LiveUses> during_call;
    std::vector<Use> results;
    std::vector<ProcedureId> callers;
    bool queued = false;
  };

  void enqueue(ProcedureId procedure);
  void solve(ProcedureId procedure);
  LiveUses transfer(StepRef at);
  LiveUses transfer_select(StepRef at);
  void transfer_call(StepRef at, std::span<const Use> results, LiveUses& later);
  Use received(Use message);

  const System& system_;
  std::vector<Facts> procedures_;
  std::vector<ProcedureId> reachable_;
  std::vector<ProcedureId> queue_;
  bool messages_matter_ = false;
};

}  // namespace chanwatch::checker
