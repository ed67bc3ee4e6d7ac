#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "static/checker/interpreter.hpp"

namespace chanwatch::checker {

enum class Kind : std::uint8_t { Goroutine, Record, Channel, Context, Timer, Mutex, WaitGroup, Cond, Ticket, Once };

// Where an object keeps what. A Record's words are its fields, and a Cond's are the tickets of its sleepers.
namespace word {
enum Channel : std::uint8_t { capacity, closed, made_in, made_at, messages };  // Only a buffer records its origin.
enum Context : std::uint8_t { cancelled, deadline, parent };
enum Timer : std::uint8_t { armed, periodic };
enum Mutex : std::uint8_t { writer, readers };
enum Counter : std::uint8_t { count };  // Of a WaitGroup, or a Once's progress.
}  // namespace word

struct Shape;

struct ChoiceMade {
  StepRef at;
  std::uint32_t way = 0;
};

// An entry of the transition table: where a goroutine gets to by itself after an operation or a choice.
struct Edge {
  const Shape* to = nullptr;  // If it has none, `stop` and `at` say why.
  Stop stop = Stop::End;
  StepRef at;
  // For each slot of `to`, the old slot that fills it. One past the last is the object that the operation yielded.
  std::vector<std::uint16_t> sources;
  std::vector<ChoiceMade> choices;

  // Its key in the list of an Offer.
  Value first = 0;
  Value second = 0;
  std::uint8_t phase = 0;
  const Edge* sibling = nullptr;
};

// One thing that a goroutine is ready to do. A Select has one for each case: Move stands for Outside, and Select for
// Default.
struct Offer {
  Op op = Op::Move;
  Values operands;
  bool wants_first = false;  // Whether these results are live.
  bool wants_second = false;
  mutable std::atomic<const Edge*> edges = nullptr;
};

// A goroutine or an object, with its references replaced by numbered slots. All that is known from it alone is worked
// out once, whichever objects fill the slots.
struct Shape {
  std::uint32_t id = 0;  // Depends on how threads race, so nothing may be ordered by it.
  std::uint32_t slots = 0;
  std::uint64_t hash = 0;  // Of the content.
  Kind kind = Kind::Goroutine;
  std::vector<Value> key;  // The kind, then the words.

  std::span<const Value> words() const { return std::span(key).subspan(1); }
  Value word(std::size_t index) const { return key[index + 1]; }
  bool holds_messages() const { return kind == Kind::Channel && words().size() > word::messages; }
  StepRef origin() const {
    return {static_cast<ProcedureId>(word(word::made_in)), static_cast<StepId>(word(word::made_at))};
  }

  // The rest is for goroutines.
  StepRef at;
  std::uint8_t phase = 0;
  bool is_main = false;
  bool may_rest = false;
  bool polls = false;  // At a Select with a Default.
  Value ticket = 0;
  std::vector<Use> uses;  // By slot.
  Use shared;
  std::vector<Offer> offers;  // None at a choice, nor at an empty Select.
  bool chooses = false;
  mutable std::atomic<const std::vector<Edge>*> outcomes = nullptr;  // Of a choice.
  mutable std::atomic<const Edge*> child = nullptr;                  // Of a Spawn.
};

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 29);
}

}  // namespace chanwatch::checker
