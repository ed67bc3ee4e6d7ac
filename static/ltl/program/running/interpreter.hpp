#pragma once

#include <optional>

#include "static/ltl/program/running/locals.hpp"

namespace chanwatch::data {

// Runs a goroutine from one request to the next. The result depends only on where it stood and on the reply, so a
// search can remember it. Each thread has its own. Null is a goroutine that has ended.
class Interpreter {
 public:
  Interpreter(const ir::Program& program, const Code& code, Store& store, std::uint32_t depth)
      : program_(program), code_(code), store_(store), depth_(depth), stack_{code}, codec_(stack_, store) {}
  Interpreter(const Interpreter&) = delete;

  const Local* start(Word closure);
  const Local* resume(const Local& local, std::span<const Word> reply);
  const Local* park(const Local& local) { return codec_.park(local); }
  const Local* tear(const Local& local);

 private:
  const Local* run();
  const Local* run_until_request();

  bool asks_for_opaque_text(const Instruction& call);
  std::optional<std::uint32_t> resolve(const Instruction& call);
  Word bind(const Instruction& call);
  void enter(std::uint32_t routine, std::span<const Word> words);

  void return_to_caller(const Instruction& instruction);
  const Local* panic(Word value, std::string_view complaint, bool is_goexit = false);
  const Local* unwind(Word panic, std::size_t finished_frames = 0);
  void refuse_to_print(Word panic) const;
  Word recover();
  const Local* notice_endless_loop();

  const ir::Program& program_;
  const Code& code_;
  Store& store_;
  const std::uint32_t depth_;

  CallStack stack_;
  LocalCodec codec_;
  std::uint64_t rounds_ = 0;  // Of loops and calls, since the last request.
  std::vector<Frame> earlier_frames_;
  std::vector<Word> earlier_registers_;
};

}  // namespace chanwatch::data
