#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace chanwatch {

enum class Kind : std::uint8_t {
  PartialDeadlock,
  GlobalDeadlock,
  SendOnClosed,
  DoubleClose,
  CloseNil,
  ModelMismatch,
  Retracted,
};

enum class Certainty : std::uint8_t { Proven, Suspected };

std::string_view name_of(Kind kind);
std::string_view name_of(Certainty certainty);

// Its text may come from the target, and so be any bytes.
struct Position {
  std::string file;
  std::uint32_t line = 0;
  std::string function;

  bool operator==(const Position&) const = default;
};

struct Related {
  std::string role;  // made, closed, last-counterpart, counterpart, blocked or expected.
  Position position;
  std::string message;
};

struct Finding {
  std::string id;
  Kind kind = Kind::PartialDeadlock;
  Certainty certainty = Certainty::Proven;
  std::string proof;
  std::string operation;
  Position site;
  std::optional<Position> created_at;
  std::vector<std::uint64_t> goroutines;
  std::vector<Position> stack;  // Innermost first.
  std::vector<Related> related;
  std::string message;
  std::uint64_t time = 0;  // CLOCK_MONOTONIC nanoseconds.
  bool at_exit = false;
};

struct Summary {
  struct Entry {
    std::uint64_t goroutines = 0;
    std::uint64_t steps = 0;
  };

  std::uint64_t findings = 0;  // Those that are not merely suspected.
  std::uint64_t suspected = 0;
  std::uint64_t goroutines = 0;
  std::uint64_t events = 0;
  std::uint64_t dropped = 0;
  std::uint64_t steps = 0;
  std::uint64_t pauses = 0;
  double max_pause_ms = 0;
  std::string model = "none";  // Or matches, or differs.
  std::uint64_t differing_functions = 0;
  std::map<std::string, Entry> entries;  // By the function that a goroutine starts in.
  std::map<std::string, std::uint64_t> steps_by_function;
};

}  // namespace chanwatch
