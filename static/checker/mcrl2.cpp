#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <ostream>

#include "static/checker/commands.hpp"
#include "static/checker/export.hpp"

namespace chanwatch::checker {
namespace {

using fmt::format;

constexpr std::string_view mcrl2_prelude = R"(% A model written by chanwatch. To check a formula:
%
%   mcrl22lps FILE | lps2pbes --formula=FORMULA | pbesrewr --pbes-rewriter=quantifier-one-point | pbessolve
%
% Every formula is false if gave_up can happen: the model gave up, or ran out of room. To tell that from a failure,
% check [true* . gave_up] false. Raise HEAP, CHANNELS or GOROUTINES for more room.

map UNKNOWN, REF, HEAP, CHANNELS, GOROUTINES: Int;
    zeros, self: Int -> Int;
    ite: Bool # Int # Int -> Int;
    quot, rem: Int # Int -> Int;
var a, b: Int;
    p: Bool;
eqn UNKNOWN = {unknown};
    REF = {reference};
    HEAP = {heap};
    CHANNELS = {channels};
    GOROUTINES = 64;
    zeros(a) = 0;
    self(a) = a + 1;
    ite(p, a, b) = if(p, a, b);
    quot(a, b) = ite((a < 0) == (b < 0), 1, -1) * (abs(a) div max(abs(b), 1));
    rem(a, b) = a - b * quot(a, b);

act step: Int # Int # Int;  % Who moves, with whom, and the address of the buffer received from or 0.
    idle;                   % A step of a goroutine that can no longer communicate.
    panic, misuse, gave_up, exiting;
    waits, unread: Int;     % These change nothing. They show a goroutine that may block, and a buffer with messages.

% Goroutines are numbered as they start, from main's 0. `pc` is 1 at the start, 0 at the end and -1 while exiting.
)";

// One linear process, with a summand for each command and for each pair that can meet.
class Mcrl2Writer {
 public:
  explicit Mcrl2Writer(const System& system) : flat_(flatten(system, "mCRL2")), program_(to_commands(flat_.system)) {
    std::size_t next = 1;
    for (ProcedureId procedure = 0; procedure < program_.procedures.size(); ++procedure) {
      first_pc_.push_back(next);
      next += program_.procedures[procedure].size();
      locals_ = std::max(locals_, flat_.system.procedures[procedure].locals);
    }
  }

  void write(std::ostream& out) {
    summands_ = {"(sum g: Nat . (g < started && pc(g) == -1) -> exiting . Go())",
                 format("(sum n: Nat . (n < HEAP && {}) -> unread(REF + n) . Go())", holds_messages("REF + n"))};
    std::vector<Half> senders;
    std::vector<Half> receivers;
    for (ProcedureId procedure = 0; procedure < program_.procedures.size(); ++procedure) {
      for (std::uint32_t index = 0; index < program_.procedures[procedure].size(); ++index) {
        const Location& location = program_.procedures[procedure][index];
        if (location.waits) {
          summands_.push_back(
              format("(sum g: Nat . (g < started && pc(g) == {}) -> waits(g) . Go())", pc(procedure, index)));
        }
        for (const Command& command : location.commands) {
          const Half half{procedure, index, location.polls, command};
          command.kind == Command::Kind::Send      ? senders.push_back(half)
          : command.kind == Command::Kind::Receive ? receivers.push_back(half)
                                                   : add_command(half);
        }
      }
    }
    for (const Half& sender : senders) {
      for (const Half& receiver : receivers) {
        if (!sender.polls || !receiver.polls) {
          add_meeting(sender, receiver);
        }
      }
    }

    std::string maps = "word, pc";
    std::string zeros;
    for (Local local = 0; local < locals_; ++local) {
      maps += format(", v{}", local);
      zeros += ", zeros";
    }
    out << format(mcrl2_prelude, fmt::arg("unknown", unknown_constant), fmt::arg("reference", first_address),
                  fmt::arg("heap", program_.heap_words), fmt::arg("channels", program_.channels))
        << format("proc Go(started: Nat, {}: Int -> Int) =\n    {};\n\n", maps, fmt::join(summands_, "\n  + "))
        << format("init Go(1, zeros, zeros[0 -> 1]{});\n", zeros);
  }

 private:
  struct Half {
    ProcedureId procedure;
    std::uint32_t location;
    bool polls;
    const Command& command;
  };
  using Updates = std::map<std::string, std::string>;  // For each map that changes, its "[key -> value]"s.

  std::size_t pc(ProcedureId procedure, std::uint32_t location) const {
    return location == program_.procedures[procedure].size() ? 0 : first_pc_[procedure] + location;
  }

  std::string guard(const Half& half, const char* who) const {
    return format("{0} < started && pc({0}) == {1} && {2}", who, pc(half.procedure, half.location),
                  owned_by(half.command.guard, format("({})", who)));
  }

  void update(const Half& half, const char* who, const std::string& message, Updates& updates) const {
    const std::string owner = format("({})", who);
    for (const Assignment& each : half.command.assignments) {
      const bool is_word = each.local == discard;
      updates[is_word ? "word" : format("v{}", each.local)] +=
          format("[{} -> {}]", is_word ? owned_by(each.address, owner) : who,
                 each.value == "message@" ? message : owned_by(each.value, owner));
    }
    updates["pc"] += format("[{} -> {}]", who, pc(half.procedure, half.command.next));
  }

  void add(const char* movers, const std::string& condition, const std::string& action, const Updates& updates,
           bool spawns = false) {
    std::vector<std::string> changes(spawns ? 1 : 0, "started = started + 1");
    for (const auto& [name, change] : updates) {
      changes.push_back(format("{0} = {0}{1}", name, change));
    }
    summands_.push_back(
        format("(sum {}: Nat . ({}) -> {} . Go({}))", movers, condition, action, fmt::join(changes, ", ")));
  }

  void add_command(const Half& half) {
    const Command& command = half.command;
    const Updates stop{{"pc", "[g -> -1]"}};
    if (command.kind >= Command::Kind::Exit) {
      static constexpr std::array actions{"exiting", "panic", "misuse", "gave_up"};
      return add("g", guard(half, "g"), actions[static_cast<int>(command.kind) - static_cast<int>(Command::Kind::Exit)],
                 stop);
    }
    const StepId step = program_.procedures[half.procedure][half.location].step;
    const std::string action =
        flat_.silent[half.procedure][step]
            ? "idle"
            : format("step(g, g, {})", command.channel.empty() ? "0" : owned_by(command.channel, "(g)"));
    Updates updates;
    update(half, "g", "", updates);
    if (command.kind != Command::Kind::Spawn) {
      return add("g", guard(half, "g"), action, updates);
    }
    for (std::size_t i = 0; i < command.arguments.size(); ++i) {
      updates[format("v{}", i)] += format("[started -> {}]", owned_by(command.arguments[i], "(g)"));
    }
    updates["pc"] += format("[started -> {}]", pc(flat_.system.procedures[half.procedure].steps[step].callee, 0));
    add("g", guard(half, "g") + " && started < GOROUTINES", action, updates, true);
    add("g", guard(half, "g") + " && started >= GOROUTINES", "gave_up", stop);
  }

  void add_meeting(const Half& sender, const Half& receiver) {
    Updates updates;
    update(sender, "g", "", updates);
    update(receiver, "h", owned_by(sender.command.arguments[0], "(g)"), updates);
    add("g, h",
        format("{} && {} && g != h && {} == {}", guard(sender, "g"), guard(receiver, "h"),
               owned_by(sender.command.channel, "(g)"), owned_by(receiver.command.channel, "(h)")),
        "step(g, h, 0)", updates);
  }

  const FlatSystem flat_;
  const CommandProgram program_;
  std::vector<std::size_t> first_pc_;
  std::uint32_t locals_ = 0;
  std::vector<std::string> summands_;
};

std::string formula_of(Property property, bool classic) {
  constexpr std::string_view any_move = "!(exists m: Int . (waits(m) || unread(m)))";
  // That an exit is merely possible excuses no wait.
  const std::string bound_to_exit = format("(mu X . (<exiting> true || (<{0}> true && [{0}] X)))", any_move);
  switch (property) {
    case Property::DeadlockFreedom:
      return format("[true* . ({})] <{}{}> true\n", classic ? "exists g: Int . waits(g)" : "waits(0)", any_move,
                    classic ? " && !idle" : "");
    case Property::Liveness:
      return format(
          "[true*] (forall g: Nat . (val(g < GOROUTINES) => [waits(g)] (\n"
          "  <true* . (exists h, c: Int . (step(g, h, c) || step(h, g, c)))> true ||\n  {})))\n",
          bound_to_exit);
    case Property::Safety:
      return "[true* . (panic || misuse)] false\n";
    case Property::EventualReception:
      break;
  }
  return format(
      "[true*] (forall n: Nat . (val(n < HEAP) => [unread(REF + n)] (\n"
      "  <true* . (exists g: Int . step(g, g, REF + n))> true ||\n  {})))\n",
      bound_to_exit);
}

}  // namespace

void write_mcrl2(std::ostream& out, const System& system) { Mcrl2Writer(system).write(out); }

std::string mcrl2_formula(Property property, bool classic) {
  return "[true* . gave_up] false &&\n" + formula_of(property, classic);
}

}  // namespace chanwatch::checker
