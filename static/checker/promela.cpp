#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "static/checker/commands.hpp"
#include "static/checker/export.hpp"

namespace chanwatch::checker {
namespace {

using fmt::format;

constexpr std::size_t most_channels = 250;  // SPIN allows 255.

constexpr std::string_view promela_prelude = R"(/* A model written by chanwatch, in the {meaning} meaning. To check it:
 *
 *   spin -a FILE && cc -O2 -DSAFETY -DVECTORSZ={vector} -o pan pan.c
 *   ./pan -A    global deadlock freedom: there is no invalid end state
 *   ./pan -E    channel safety: assert(safe) never fails
 *
 * If assert(modelled) fails, the model gave up or ran out of room, and neither verdict counts. Give spin -DHEAP=N or
 * -DCHANNELS=N for more room.
 */
#ifndef HEAP
#define HEAP {heap}
#endif
#ifndef CHANNELS
#define CHANNELS {channels}
#endif
#define UNKNOWN {unknown}
#define REF {reference}
#define word(a) heap[(a) - REF]
#define ite(c, a, b) ((c) -> (a) : (b))
#define quot(a, b) ((a) / (b))
#define rem(a, b) ((a) % (b))
#define self (_pid + 1)

int heap[HEAP];
/* A message, and whether its sender has a default. The last two have only senders, and only receivers. */
chan meeting[CHANNELS + 2] = [0] of {{ int, bit }};
bit safe, modelled; /* Always 0: they name the two assertions. */
hidden int staged[{staged}];
)";

class PromelaWriter {
 public:
  PromelaWriter(const System& system, bool classic)
      : flat_(flatten(system, "Promela")), program_(to_commands(flat_.system)), classic_(classic) {}

  void write(std::ostream& out) {
    std::string body;
    std::size_t locals = 0;
    for (procedure_ = 0; procedure_ < program_.procedures.size(); ++procedure_) {
      body += proctype();
      locals = std::max<std::size_t>(locals, flat_.system.procedures[procedure_].locals);
    }
    const std::size_t channels = std::min(program_.channels, most_channels);
    out << format(promela_prelude, fmt::arg("meaning", classic_ ? "classic" : "default"),
                  fmt::arg("vector", 4 * program_.heap_words + 32 * (channels + 2) + 64 * (4 * locals + 16)),
                  fmt::arg("heap", program_.heap_words), fmt::arg("channels", channels),
                  fmt::arg("unknown", unknown_constant), fmt::arg("reference", first_address),
                  fmt::arg("staged", most_staged_))
        << owned_by(body, "");
  }

 private:
  const std::vector<Location>& locations() const { return program_.procedures[procedure_]; }

  std::string name_of(ProcedureId procedure) const {
    return format("p{}_{}", procedure, identifier_from(flat_.system.procedures[procedure].name, "").substr(0, 40));
  }

  bool is_erased(std::uint32_t location) const {
    return location == locations().size() || (classic_ && flat_.silent[procedure_][locations()[location].step]);
  }

  // SPIN lets a process rest at a label that starts with "end".
  std::string label(std::uint32_t location) const {
    if (is_erased(location)) {
      return "finish";
    }
    const bool counts = locations()[location].waits && (classic_ || procedure_ == flat_.system.entry);
    return format("{}{}", counts ? "wait" : "end", location);
  }

  std::string proctype() {
    const Procedure& procedure = flat_.system.procedures[procedure_];
    std::vector<std::string> parameters;
    std::string locals = "message";
    for (Local local = 0; local < procedure.locals; ++local) {
      local < procedure.parameters ? parameters.emplace_back(format("int v{}", local))
                                   : locals += format(", v{}", local);
    }
    std::string text = format("\n{}proctype {}({}) {{\n  int {};\n", procedure_ == flat_.system.entry ? "active " : "",
                              name_of(procedure_), fmt::join(parameters, "; "), locals);
    for (std::uint32_t index = 0; index < locations().size() && !is_erased(0); ++index) {
      const Location& location = locations()[index];
      const Step& step = procedure.steps[location.step];
      if (!is_erased(index)) {
        text += format("{}: /* {}, line {} */\n  if\n", label(index), checker::name_of(step.op), step.position.line);
        for (const Command& command : location.commands) {
          text += format("  :: {}\n", option(command, step, location.polls));
        }
        text += location.commands.empty() ? "  :: false\n  fi;\n" : "  fi;\n";
      }
    }
    if (is_erased(0)) {
      return text + "  skip\n}\n";
    }
    return text +
           "exiting: /* The others go on meanwhile, but are in no deadlock. */\n  do :: message = 0 od;\nfinish:\n  "
           "skip\n}\n";
  }

  // Promela assigns in turn, so all values and addresses are worked out first.
  std::string assign(const std::vector<Assignment>& assignments) {
    std::string reads;
    std::string writes;
    std::size_t staged = 0;
    const auto stage = [&](const Expression& value) {
      if (assignments.size() == 1) {
        return value;
      }
      reads += format("staged[{}] = {}; ", staged, value);
      return format("staged[{}]", staged++);
    };
    for (const Assignment& each : assignments) {
      const std::string target =
          each.local != discard ? format("v{}", each.local) : format("word({})", stage(each.address));
      writes += format("{} = {}; ", target, stage(each.value));
    }
    most_staged_ = std::max(most_staged_, staged);
    return assignments.empty() ? "message = 0 " : reads + writes;
  }

  std::string option(const Command& command, const Step& step, bool polls) {
    const auto stop = [&](const char* assertion) {
      return format("atomic {{ ({}) -> {} }}; goto exiting", command.guard, assertion);
    };
    const std::string onward = "goto " + label(command.next);
    switch (command.kind) {
      case Command::Kind::Plain:
        return format("d_step {{ ({}) -> {}}}; {}", command.guard, assign(command.assignments), onward);
      case Command::Kind::Spawn:
        return format("run {}({}); {}", name_of(step.callee), fmt::join(command.arguments, ", "), onward);
      case Command::Kind::Send:
        return format("meeting[ite({}, {}, CHANNELS)] ! {}, {:d}; {}", command.guard, command.channel,
                      command.arguments[0], polls, onward);
      case Command::Kind::Receive: {
        std::string writes;
        for (const Assignment& each : command.assignments) {
          writes += format("v{} = {}; ", each.local, each.value);
        }
        return format("atomic {{ meeting[ite({}, {}, CHANNELS + 1)] ? message, {}; {}message = 0 }}; {}", command.guard,
                      command.channel, polls ? "0" : "_", writes, onward);
      }
      case Command::Kind::Exit:
        return stop("skip");
      case Command::Kind::Panic:
      case Command::Kind::Misuse:
        return stop("assert(safe)");
      case Command::Kind::GiveUp:
        break;
    }
    return stop("assert(modelled)");
  }

  const FlatSystem flat_;
  const CommandProgram program_;
  bool classic_;
  ProcedureId procedure_ = 0;
  std::size_t most_staged_ = 1;
};

}  // namespace

void write_promela(std::ostream& out, const System& system, bool classic) { PromelaWriter(system, classic).write(out); }

}  // namespace chanwatch::checker
