#include "monitor/explain/event_describer.hpp"

#include <fmt/core.h>

#include <array>

namespace chanwatch {
namespace {

struct Wording {
  const char* operation;
  const char* action;
};

constexpr std::array<Wording, CW_GAP> wordings{{{"send", "sends"},
                                                {"receive", "receives"},
                                                {"select", "selects"},
                                                {"close", "closes"},
                                                {"make", "makes a channel"},
                                                {"go", "starts goroutine"},
                                                {"exit", "exits"},
                                                {"panic", "panics, or calls Goexit"},
                                                {"recover", "recovers"}}};

}  // namespace

const Position& EventDescriber::position_of(Pc return_address) {
  const auto [known, added] = positions_.try_emplace(return_address);
  if (added && return_address != 0) {
    known->second = code_.site(return_address);
  }
  return known->second;
}

TraceStep EventDescriber::gap(std::uint64_t time) {
  return {.action = "events are missing", .operation = "gap", .time = time};
}

TraceStep EventDescriber::describe(const Event& event) {
  if (event.kind == CW_GAP) {
    return gap(event.time);
  }
  const auto [operation, action] = wordings.at(event.kind);
  TraceStep step{event.goroutine, position_of(event.pc), action, operation};
  step.time = event.time;
  if (event.kind == CW_SPAWN) {
    step.peer = event.child();
    step.action += fmt::format(" {}", event.object);
  } else if (names_channel(event)) {
    step.objects = {event.channel()};
  } else if (event.kind < CW_MAKE && event.kind != CW_SELECT) {
    step.action += ", with a nil channel";
  }
  return step;
}

TraceStep EventDescriber::describe(const Fault& fault) const {
  constexpr std::array actions{"panics: send on a closed channel", "panics: close of a closed channel",
                               "panics: close of a nil channel", "is asleep, as all are"};
  return {.goroutine = fault.goroutine,
          .position = code_.site(fault),
          .action = actions.at(fault.kind),
          .operation = fault.kind == CW_ALL_ASLEEP ? "wait" : "fault",
          .objects = std::vector<Address>(fault.channel == 0 ? 0 : 1, fault.channel),
          .time = fault.time};
}

}  // namespace chanwatch
