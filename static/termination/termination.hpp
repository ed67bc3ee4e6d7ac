#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "static/go/ir.hpp"

// Whether a loop makes finitely many rounds. The loops inside it and the calls that it makes are judged on their own.
// docs/internals/checker.md has the method. Any number of threads may ask at once.
namespace chanwatch::termination {

enum class Verdict : std::uint8_t {
  Terminates,
  Diverges,    // Any run that finishes one round never ends, or ends only by overflowing a signed 64-bit integer.
  MayDiverge,  // It never ends for the witness's values, which perhaps no caller gives.
  Unknown,
};

struct Options {
  bool unbounded = false;  // As in the papers, signed 64-bit integers never overflow.
  // What is known of parameters, and of captured variables that are never assigned again.
  std::map<ir::ValueId, std::int64_t> known;
  // Whether the memory at this address, an operand of a Load in the function, never changes once it is shared.
  std::function<bool(ir::ValueId address)> is_constant;
};

struct Judgement {
  std::int32_t header = 0;  // The block that each round starts in.
  std::uint32_t line = 0;
  Verdict verdict = Verdict::Unknown;
  std::string reason;  // A clause, with the ranking function or the witness: "n - i falls in every round".
  bool used_solver = false;
};

// Unknown if the block heads no loop.
Judgement judge_loop(const ir::Program& program, ir::FunctionId function, std::int32_t header,
                     const Options& options = {});

}  // namespace chanwatch::termination
