#pragma once

#include <optional>

#include "static/ltl/program/running/store.hpp"

namespace chanwatch::data {

// Runs a goroutine from one request to the next. The result depends only on where it stood and on the reply, so a
// search asks each question once. Each thread has its own. Null is a goroutine that has ended.
class Interpreter {
 public:
  Interpreter(const ir::Program& program, const Code& code, Store& store, std::uint32_t depth)
      : program_(program), code_(code), store_(store), depth_(depth) {}

  const Local* start(Word closure);
  const Local* resume(const Local& local, std::span<const Word> reply);
  const Local* park(const Local& local);
  const Local* tear(const Local& local);

 private:
  struct Frame {
    std::uint32_t routine = 0;
    std::uint32_t pc = 0;
    std::size_t base = 0;

    bool operator==(const Frame&) const = default;
  };

  const Routine& routine() const { return code_.routines[frames_.back().routine]; }
  Word* registers() { return registers_.data() + frames_.back().base; }
  Site site() const;

  // interpreter.cpp: control.
  const Local* run();
  const Local* run_until_request();
  void gather(std::span<const Range> ranges);
  bool asks_for_opaque_text(const Instruction& call);
  std::optional<std::uint32_t> resolve(const Instruction& call);
  Word bind(const Instruction& call);
  void enter(std::uint32_t routine, std::span<const Word> words);
  void leave();
  void return_to_caller(const Instruction& instruction);
  const Local* panic(Word value, std::string_view complaint, bool is_goexit = false);
  const Local* unwind(Word panic, std::size_t finished_frames = 0);
  void refuse_to_print(Word panic) const;
  Word recover();
  const Local* notice_endless_loop();

  // interpreter_values.cpp.
  void compute(const Instruction& instruction);
  Word compare(const Instruction& instruction);
  Word compare_empty_pointers(Word left, Word right) const;
  Word compare_boxes(Word left, Word right) const;
  void assert_type(const Instruction& instruction);

  // interpreter_locals.cpp: between the running form and the stored one.
  const Local* suspend(Op op);
  const Local* halt(Op op, std::string_view why, Site where);
  const Local* intern(Site where);
  bool keeps_array() const;
  std::uint64_t overtaken_writes() const;
  void restore(const Local& local);

  const ir::Program& program_;
  const Code& code_;
  Store& store_;
  const std::uint32_t depth_;

  std::vector<Frame> frames_;
  std::vector<Word> registers_;
  std::vector<Word> words_;  // What was last gathered,
  std::vector<Cell> cells_;  // and what those words hold.
  std::vector<Word> key_;

  std::uint64_t rounds_ = 0;  // Of loops and calls, since the last request.
  std::vector<Frame> earlier_frames_;
  std::vector<Word> earlier_registers_;
};

}  // namespace chanwatch::data
