#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "static/ltl/program/code.hpp"

namespace chanwatch::data {

struct Frame {
  std::uint32_t routine = 0;
  std::uint32_t pc = 0;
  std::size_t base = 0;  // Of its registers.

  bool operator==(const Frame&) const = default;
};

// A goroutine while it runs. Between requests it is a Local.
struct CallStack {
  const Routine& routine() const { return code.routines[frames.back().routine]; }
  Word* registers() { return all_registers.data() + frames.back().base; }

  // The innermost in the user's code.
  Site site() const {
    const auto users = std::find_if(frames.rbegin(), frames.rend(),
                                    [&](const Frame& frame) { return code.routines[frame.routine].is_users; });
    const Frame& frame = users == frames.rend() ? frames.front() : *users;
    return {frame.routine, frame.pc};
  }

  void gather(std::span<const Range> ranges) {
    words.clear();
    cells.clear();
    const Word* r = registers();
    const Cell* held = routine().cells.data();
    for (const Range& range : ranges) {
      words.insert(words.end(), r + range.at, r + range.at + range.size);
      cells.insert(cells.end(), held + range.at, held + range.at + range.size);
    }
  }

  void leave() {
    all_registers.resize(frames.back().base);
    frames.pop_back();
  }

  const Code& code;
  std::vector<Frame> frames;
  std::vector<Word> all_registers;
  std::vector<Word> words;  // What was last gathered,
  std::vector<Cell> cells;  // and what those words hold.
};

}  // namespace chanwatch::data
