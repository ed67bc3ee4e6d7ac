#pragma once

#include <fmt/format.h>

#include "static/checker/commands.hpp"

// How guarded commands lay objects out in words, and the expressions that read and write those.
namespace chanwatch::checker::heap {

using fmt::format;

// The heap starts with a word that stays 0, two counters, and the shared record.
enum Global : std::uint8_t { zero, words_used, channels_used, shared_record };

// An object's first word is its tag, which is no value that a program can hold.
enum Tag : std::int32_t { channel_tag = unknown_constant + 1, context_tag, timer_tag };
enum ChannelWord : std::uint8_t { capacity = 1, closed, length, head, meeting, buffer };
enum ContextWord : std::uint8_t { cancelled = 1, deadline, lineage };  // Addresses of `cancelled` words.
enum TimerWord : std::uint8_t { armed = 1, periodic };
enum MutexWord : std::uint8_t { writer, readers };  // A writer is 1 while it waits, and 2 once it holds.
inline constexpr int longest_list = 6;              // Of a context and those above it, and of a Cond's sleepers.

inline const Expression always = "true";
inline const Expression unknown = "UNKNOWN";

inline Expression address(const Expression& object, int offset) { return format("{} + {}", object, offset); }
inline Expression word(const Expression& object, int offset) { return format("word({})", address(object, offset)); }
inline Assignment set(const Expression& object, int offset, Expression value) {
  return {discard, address(object, offset), std::move(value)};
}
inline Assignment add(const Expression& object, int offset, const Expression& amount) {
  return set(object, offset, format("{} + {}", word(object, offset), amount));
}
inline Expression flag(const Expression& condition) { return format("ite({}, 1, 0)", condition); }
inline Expression both(const Expression& left, const Expression& right) { return format("{} && {}", left, right); }
inline Expression no(const Expression& condition) { return format("!({})", condition); }
inline Expression is(const Expression& object, Tag tag) {
  return format("{} >= REF && {} == {}", object, word(object, 0), static_cast<int>(tag));
}

template <typename Term>
Expression any_of_list(Term term) {
  std::vector<Expression> terms(longest_list);
  for (int i = 0; i < longest_list; ++i) {
    terms[i] = term(i);
  }
  return format("({})", fmt::join(terms, " || "));
}

inline Expression is_cancelled(const Expression& context) {
  return any_of_list([&](int i) { return format("word(REF + {}) != 0", word(context, lineage + i)); });
}

Expression text_of(Operand operand);
std::size_t words_for(const Step& step);           // That makes an object.
CommandProgram with_room_for(const System& flat);  // It has no procedures yet.

}  // namespace chanwatch::checker::heap
